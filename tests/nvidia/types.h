/* The Driver API's types. Included once after NVIDIA's cuda.h and once after our cuda_abi.h,
 * so that the two agree in size, sign and pointee. */
#pragma once

#define TYPE_IS(name, type)                                                                        \
    _Static_assert(__builtin_types_compatible_p(name, type), #name " is not " #type)

TYPE_IS(CUdevice, int);
TYPE_IS(CUdeviceptr, unsigned long long);
TYPE_IS(CUcontext, struct CUctx_st *);
TYPE_IS(CUmodule, struct CUmod_st *);
TYPE_IS(CUfunction, struct CUfunc_st *);
TYPE_IS(CUstream, struct CUstream_st *);
TYPE_IS(CUevent, struct CUevent_st *);
TYPE_IS(CUresult, unsigned);
TYPE_IS(CUdevice_attribute, unsigned);
TYPE_IS(CUfunction_attribute, unsigned);
TYPE_IS(CUjit_option, unsigned);
