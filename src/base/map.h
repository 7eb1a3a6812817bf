/* A hash table in an arena, from byte strings to pointers. Zeroed, it is empty. */
#pragma once

#include "base/arena.h"

typedef struct map_entry map_entry;

typedef struct {
    map_entry *entries;
    uint32_t count, capacity;
} map;

/* The value under `key`, or NULL. */
void *map_get(const map *table, const void *key, size_t length);

/* Sets or replaces a value. The key's bytes must outlive the table. */
void map_put(arena *memory, map *table, const void *key, size_t length, void *value);
