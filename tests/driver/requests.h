/* Stands between the library and all that it asks for, to refuse requests and to count what it
 * holds. The linker sends its allocations, its threads and the CPU device's table here. */
#pragma once

#include "driver/table.h"

typedef enum { REQUEST_HOST, REQUEST_DRIVER } request_kind; /* the host has memory and threads */

typedef struct {
    request_kind kind;
    CUresult result; /* of a driver call that is refused */
    bool from_then_on;
} refusal;

/* Puts itself into the table of the CPU device or of the stand-in, once in a process. */
void watch_device(int32_t device);

/* Grants so many requests of the refusal's kind, and refuses the next. */
void start_refusing(refusal how, long granted);

/* Lets contexts be made current from now on. Without that, nothing in one can be freed. */
void allow_letting_go(void);

/* Returns whether a request was refused. */
bool stop_refusing(void);

/* Takes what is held now for the process's own, such as the table of handles. */
void forgive_holdings(void);

/* The name of something that has been made and not freed, or the reverse; or NULL. */
const char *find_leak(void);
