/* The one copy of each SHARED_INLINE function. */
#define SHARED_INLINE extern inline

#include "api/call.h"
