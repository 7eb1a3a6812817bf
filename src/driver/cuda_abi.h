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

/* Enums in cuda.h. A newer driver may use values that are not listed here. */
typedef unsigned CUresult;
typedef unsigned CUdevice_attribute;
typedef unsigned CUfunction_attribute;
typedef unsigned CUjit_option;

#include "driver/cuda_constants.h"

#define X(name, value, ...) name = (value),
enum { CUDA_RESULTS(X) };
#undef X
#define X(name, value) name = (value),
enum { CUDA_CONSTANTS(X) };
#undef X
