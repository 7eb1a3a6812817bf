/* Captured work that can be queued again and again. */
#pragma once

#include "api/call.h"
#include "api/capture.h"

/* Makes a graph of its own from what the driver has captured. The call has entered. */
void graph_make(api_call *call, CUgraph captured, const capture *ended, cudrv_graph *out);
