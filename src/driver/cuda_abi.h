/* The Driver API's types and constants, declared here so that no toolkit is needed
 * to build. The tests compare each of them with NVIDIA's cuda.h. */
#pragma once

#include <stddef.h>

typedef int CUdevice;
typedef unsigned long long CUdeviceptr;
typedef struct CUctx_st *CUcontext;
typedef struct CUmod_st *CUmodule;
typedef struct CUfunc_st *CUfunction;
typedef struct CUstream_st *CUstream;
typedef struct CUevent_st *CUevent;
typedef struct CUgraph_st *CUgraph;
typedef struct CUgraphExec_st *CUgraphExec;
typedef struct CUmemPoolHandle_st *CUmemoryPool;
typedef size_t (*CUoccupancyB2DSize)(int block_threads);

/* Enums in cuda.h. A newer driver may use values that are not listed here. */
typedef unsigned CUresult;
typedef unsigned CUdevice_attribute;
typedef unsigned CUfunction_attribute;
typedef unsigned CUjit_option;
typedef unsigned CUmemorytype;
typedef unsigned CUmemPool_attribute;
typedef unsigned CUstreamCaptureMode;
typedef unsigned CUstreamCaptureStatus;

typedef struct CUDA_MEMCPY2D_st {
    size_t srcXInBytes, srcY;
    CUmemorytype srcMemoryType;
    const void *srcHost;
    CUdeviceptr srcDevice;
    struct CUarray_st *srcArray;
    size_t srcPitch;
    size_t dstXInBytes, dstY;
    CUmemorytype dstMemoryType;
    void *dstHost;
    CUdeviceptr dstDevice;
    struct CUarray_st *dstArray;
    size_t dstPitch;
    size_t WidthInBytes, Height;
} CUDA_MEMCPY2D;

typedef struct CUmemPoolProps_st {
    unsigned allocType, handleTypes;
    struct {
        unsigned type;
        int id;
    } location;
    void *win32SecurityAttributes;
    size_t maxSize;
    unsigned short usage;
    unsigned char reserved[54];
} CUmemPoolProps;

#include "driver/cuda_constants.h"

#define X(name, value, ...) name = (value),
enum { CUDA_RESULTS(X) };
#undef X
#define X(name, value) name = (value),
enum { CUDA_CONSTANTS(X) };
#undef X
