/* The trace that CUDRV_LOG asks for, on stderr. */
#pragma once

#include "base/text.h"

#include <stdatomic.h>

enum { LOG_UNDECIDED, LOG_OFF, LOG_ON };
extern atomic_int log_state;

/* Reads the environment, for log_enabled. */
bool log_decide(void);

inline bool log_enabled(void) {
    return atomic_load_explicit(&log_state, memory_order_relaxed) != LOG_OFF && log_decide();
}

/* Writes one line if the trace is on. No name or message can start another, or command a
 * terminal: control characters are escaped. */
void log_line(const char *format, ...) PRINTF_LIKE(1, 2);
