/* The limits that Linux control groups, version 1 or 2, put on this process. */
#pragma once

#include <stdint.h>

/* Each returns the tightest limit of the process's group and its parents, or UINT64_MAX
 * where there is none. `root` goes before every path: "" reads the real system. */
uint64_t cgroup_processor_limit(const char *root); /* rounded up to whole processors */
uint64_t cgroup_memory_limit(const char *root);    /* in bytes */

/* The bytes that are not yet used, under those limits and in the machine itself. */
uint64_t cgroup_memory_room(const char *root);
