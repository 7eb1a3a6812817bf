/* The subcommands of `cudrv`, which use the library through cudrv.h alone. */
#pragma once

#include <stdbool.h>

/* Exit statuses. Of several, the highest stands. */
typedef enum {
    OUTCOME_GOOD = 0,
    OUTCOME_REFUSED = 1, /* bad PTX, or a kernel that the CPU cannot run */
    OUTCOME_TROUBLE = 2  /* the command could not do its job */
} outcome;

outcome run_info(bool json);
outcome run_check(char *const *paths, int count);
