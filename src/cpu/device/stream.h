/* How a call finds its stream, and gives it work. */
#pragma once

#include "cpu/device/context.h"

enum { LEAST_URGENT_PRIORITY = 0, MOST_URGENT_PRIORITY = -5 };

/* Checks a stream's handle against the context, and turns a special one into its stream. */
CUresult cpu_resolve_stream(CUcontext context, CUstream *stream);

/* That, after cpu_likely_context and after cpu_healthy_context. */
CUresult cpu_find_stream(CUcontext *context, CUstream *stream);
CUresult cpu_healthy_stream(CUcontext *context, CUstream *stream);

/* Queues or captures an operation, and takes it over whatever the result. */
CUresult cpu_enqueue(CUstream stream, operation *work);

/* Holds back the stream's later work until a milestone, of any context, is reached. */
CUresult cpu_enqueue_wait(CUstream stream, milestone point);

/* Ends the context's waits for other contexts. Its lock is held. */
void cpu_end_foreign_waits(CUcontext context);

/* What a query and a wait give: the context's fault, or else whether the work is done. */
CUresult cpu_poll(CUcontext context, milestone point);
CUresult cpu_wait(CUcontext context, milestone point);
