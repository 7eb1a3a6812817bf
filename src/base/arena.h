/* Memory that is freed all at once, for the parser's and the compiler's data.
 *
 * Those stages run under arena_run, where a failure of any kind jumps straight
 * back out. As all they own is in arenas, nothing leaks, and their code need not
 * check each step. */
#pragma once

#include "base/error.h"

#include <setjmp.h>
#include <stdint.h>

/* Where a failing stage jumps to, and what it reports. */
typedef struct {
    jmp_buf target;
    cudrv_error error;
} escape_route;

typedef struct arena_chunk arena_chunk;

/* Zeroed, it is empty. `escape` must be set while anything is allocated. */
typedef struct {
    arena_chunk *chunks;
    char *next;
    size_t left;
    size_t chunk_size;
    escape_route *escape;
} arena;

/* Calls stage(state), in the default floating-point mode so that constants do not depend
 * on the caller's. Returns CUDRV_OK, or the failure that the stage escaped with. */
cudrv_status arena_run(escape_route *escape, void (*stage)(void *), void *state,
                       cudrv_error *error);

/* Leaves the running stage with the failure already written to escape->error. */
_Noreturn void escape_now(escape_route *escape);
_Noreturn void arena_out_of_memory(arena *memory);

/* Zeroed room for `count` items, aligned for any scalar. Escapes when out of memory. */
void *arena_allocate(arena *memory, size_t count, size_t size);
void *arena_copy(arena *memory, const void *items, size_t count, size_t size);
char *arena_string(arena *memory, const char *start, size_t length);
void arena_free(arena *memory);

#define ARENA_NEW(memory, type, count) ((type *)arena_allocate(memory, count, sizeof(type)))

/* A growing array in an arena. Growth moves the items. Zeroed, it is empty. */
#define LIST(type)                                                                                 \
    struct {                                                                                       \
        type *items;                                                                               \
        uint32_t count, capacity;                                                                  \
    }

#define LIST_ADD(memory, list, item)                                                               \
    do {                                                                                           \
        if ((list).count == (list).capacity)                                                       \
            (list).items =                                                                         \
                arena_grow(memory, (list).items, &(list).capacity, sizeof *(list).items);          \
        (list).items[(list).count] = (item);                                                       \
        (list).count++;                                                                            \
    } while (0)

/* Doubles a list's storage, for LIST_ADD. */
void *arena_grow(arena *memory, void *items, uint32_t *capacity, size_t size);
