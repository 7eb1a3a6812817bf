/* A doubly linked list whose links are inside its items. Zeroed, it is empty. */
#pragma once

#include <stddef.h>

/* The first member of an item, so that a pointer to either is one to the other. */
typedef struct chain_link {
    struct chain_link *previous, *next;
} chain_link;

typedef struct {
    chain_link *first, *last;
} chain;

/* Visits each item in order. The body must not remove it. */
#define CHAIN_EACH(type, item, list)                                                               \
    for (type *item = (type *)(list).first; item; item = (type *)item->link.next)

static inline void chain_append(chain *list, chain_link *link) {
    *link = (chain_link){.previous = list->last};
    *(list->last ? &list->last->next : &list->first) = link;
    list->last = link;
}

static inline void chain_remove(chain *list, chain_link *link) {
    *(link->previous ? &link->previous->next : &list->first) = link->next;
    *(link->next ? &link->next->previous : &list->last) = link->previous;
}

/* Removes and returns the first item, or NULL. */
static inline void *chain_take(chain *list) {
    chain_link *link = list->first;
    if (!link) return NULL;
    list->first = link->next;
    *(link->next ? &link->next->previous : &list->last) = NULL;
    return link;
}
