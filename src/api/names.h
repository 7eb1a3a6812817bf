/* A module's kernels, or its globals, by name. */
#pragma once

#include "base/error.h"

typedef struct {
    const char *name;
    uint32_t position; /* in the module's outline */
    uint64_t id;       /* its handle once it has one; under the context's lock */
} name_entry;

typedef struct {
    const char *noun; /* "kernel" or "global" */
    name_entry *entries;
    uint32_t count;
} name_index;

/* Sorts the entries, once they are filled in. */
void names_sort(name_index *names);

/* Returns NULL after failing with CUDRV_ERR_NOT_FOUND and the names that exist. */
name_entry *names_find(const name_index *names, const char *name, cudrv_error *error);
