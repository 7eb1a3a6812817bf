/* Compiles only if the stand-in's further exports have the types of NVIDIA's own headers. */

/* NOLINTNEXTLINE(bugprone-reserved-identifier): NVIDIA's switch for the superseded versions */
#define __CUDA_API_VERSION_INTERNAL
#include <cuda.h>
#include <cudaTypedefs.h>

#include "client_types.h"
#include "cpu/device/stand_in/client_constants.h"
#include "cpu/device/stand_in/client_symbols.h"

/* Their header comes in a package of its own. */
typedef CUresult (*PFN_cuProfilerStart_v4000)(void);
typedef CUresult (*PFN_cuProfilerStop_v4000)(void);

#define X(form, name, suffix, abi, parameters, call)                                               \
    TYPE_IS(PFN_##name##_v##abi, CUresult(*) parameters);
CLIENT_SYMBOLS(X)
#undef X

#define X(name, value) _Static_assert((name) == (value), #name " is not " #value);
CLIENT_CONSTANTS(X)
#undef X
