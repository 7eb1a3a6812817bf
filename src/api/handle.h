/* The table that turns a caller's ids into objects, without a lock.
 *
 * A slot counts references to its object. Being live is one of them, and no new one can be
 * had through the id of a slot that is no longer live. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum {
    HANDLE_CONTEXT = 1,
    HANDLE_BUFFER,
    HANDLE_MODULE,
    HANDLE_KERNEL,
    HANDLE_STREAM,
    HANDLE_EVENT,
    HANDLE_GRAPH,
    HANDLE_TYPE_END
} handle_type;

typedef struct handle_slot handle_slot;
typedef struct object object;

/* A slot that no id reaches yet, or NULL for lack of memory. */
handle_slot *handle_reserve(void);

/* Makes a reserved slot live, and returns an id that has never been used. */
uint64_t handle_open(handle_slot *slot, handle_type type, object *target);

/* The id of a slot that the caller has a reference to. */
uint64_t handle_id(handle_slot *slot);

/* Takes a reference to a live object of this type, or returns NULL. */
object *handle_acquire(uint64_t id, handle_type type);

/* The same for each live object of a type in turn. *cursor starts at 0. */
object *handle_acquire_next(handle_type type, uint32_t *cursor);

/* Takes one more reference, for a caller that has one. */
void handle_retain(handle_slot *slot);

/* True for the last reference, after which the slot may be reused at once. */
bool handle_release(handle_slot *slot);

bool handle_is_live(handle_slot *slot);

/* The caller takes over the reference that stood for being live. */
void handle_kill(handle_slot *slot);

/* For messages: the type that an id was issued for, or 0 if it cannot have been issued. */
handle_type handle_issued_type(uint64_t id);
