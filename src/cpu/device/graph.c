#include "cpu/device/graph.h"

#include "cpu/device/capture.h"
#include "cpu/device/stream.h"

/* cuda.h's AUTO_FREE_ON_LAUNCH and USE_NODE_PRIORITY. The first has nothing to free here, and
 * the second is a hint. */
enum { HARMLESS_INSTANTIATE_FLAGS = 1 | 8 };

struct CUgraphExec_st {
    chain_link link;
    CUgraph graph;
    milestone last_launch; /* under the scheduler's lock */
};

typedef struct {
    operation base;
    CUgraph graph;
} queued_graph;

CUgraph cpu_graph_create(CUcontext context) {
    CUgraph graph = calloc(1, sizeof *graph);
    if (!graph) return NULL;
    graph->context = context;
    atomic_init(&graph->references, 1);
    return graph;
}

static CUgraph hold_graph(CUgraph graph) {
    atomic_fetch_add(&graph->references, 1);
    return graph;
}

void cpu_graph_release(CUgraph graph) {
    if (!graph || atomic_fetch_sub(&graph->references, 1) > 1) return;
    operation *work;
    while ((work = chain_take(&graph->operations))) operation_destroy(work);
    free(graph);
}

/* The handle is looked at last, as programs tend to destroy a graph after its context. */
static CUresult check_graph(CUgraph graph) {
    CUcontext context;
    CUresult result = cpu_likely_context(&context);
    if (result) return result;
    return graph ? cpu_context_check(graph->context) : CUDA_ERROR_INVALID_VALUE;
}

CUresult cpu_cuGraphDestroy(CUgraph graph) {
    CUresult result = check_graph(graph);
    if (result) return result;
    cpu_context_disown(graph->context, &graph->context->graphs, &graph->link);
    cpu_graph_release(graph);
    return CUDA_SUCCESS;
}

CUresult cpu_cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph,
                                         unsigned long long flags) {
    CUresult result = check_graph(graph);
    if (!result) result = cpu_fault(graph->context);
    if (result) return result;
    if (!executable || (flags | HARMLESS_INSTANTIATE_FLAGS) != HARMLESS_INSTANTIATE_FLAGS)
        return CUDA_ERROR_INVALID_VALUE;
    CUgraphExec made = malloc(sizeof *made);
    if (!made) return CUDA_ERROR_OUT_OF_MEMORY;
    *made = (struct CUgraphExec_st){.graph = hold_graph(graph)};
    cpu_context_adopt(graph->context, &graph->context->executables, &made->link);
    *executable = made;
    return CUDA_SUCCESS;
}

void cpu_executable_free(CUgraphExec executable) {
    cpu_graph_release(executable->graph);
    free(executable);
}

CUresult cpu_cuGraphExecDestroy(CUgraphExec executable) {
    CUcontext context;
    CUresult result = cpu_likely_context(&context);
    if (result) return result;
    if (!executable) return CUDA_ERROR_INVALID_VALUE;
    context = executable->graph->context;
    cpu_context_disown(context, &context->executables, &executable->link);
    cpu_executable_free(executable);
    return CUDA_SUCCESS;
}

static void run_graph(const operation *self, const executor *on) {
    CHAIN_EACH(const operation, work, ((const queued_graph *)self)->graph->operations) {
        work->run(work, on);
    }
}

static void release_queued(operation *self) {
    cpu_graph_release(((queued_graph *)self)->graph);
}

CUresult cpu_cuGraphLaunch(CUgraphExec executable, CUstream stream) {
    CUcontext context;
    CUresult result = cpu_healthy_stream(&context, &stream);
    if (!result) result = capture_forbid(stream);
    if (result) return result;
    if (!executable || executable->graph->context != context) return CUDA_ERROR_INVALID_VALUE;
    queued_graph *queued = malloc(sizeof *queued);
    if (!queued) return CUDA_ERROR_OUT_OF_MEMORY;
    *queued = (queued_graph){{.time_limit_ms = atomic_load(&context->time_limit_ms),
                              .run = run_graph,
                              .release = release_queued},
                             hold_graph(executable->graph)};
    return scheduler_submit(stream, &queued->base, &executable->last_launch);
}
