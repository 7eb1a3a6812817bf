/* The paths by which users name libraries. */
#pragma once

#include <stdbool.h>

enum { LIBRARY_PATH_BYTES = 4096 };

/* Whether the system will look for this name, as it has no folder. */
bool is_bare_name(const char *name);

/* Sets `path` to the file that an environment variable names, in a form for which the system
 * does not search. Returns false when the variable is not set. */
bool library_path_from(const char *variable, char path[LIBRARY_PATH_BYTES]);
