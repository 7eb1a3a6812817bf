/* Fills a caller's cudrv_log. Both functions accept a NULL one. */
#pragma once

#include "cudrv.h"

void compiler_log_clear(cudrv_log *log);

/* Adds a compiler's text, and ends its last line. */
void compiler_log_add(cudrv_log *log, const char *text);
