/* Memory for generated code. It is never writable and executable at once. */
#pragma once

#include <stddef.h>

/* An executable copy of the bytes, or NULL where memory is short or the system forbids it. */
void *os_code_create(const void *bytes, size_t size);
void os_code_destroy(void *code, size_t size);

/* The number by which profilers know this process. */
unsigned long os_process_number(void);
