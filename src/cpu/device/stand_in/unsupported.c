/* The rest of the Driver API. A program that merely mentions one of these functions must still
 * start, and some bindings look up every one of them first. A call is refused, and says so. */
#include "base/numbers.h"
#include "cpu/device/device.h"
#include "cpu/device/stand_in/calls.h"
#include "cpu/device/stand_in/exported.h"

#include <stdatomic.h>

static CUresult refuse(const char *words, atomic_flag *was_said) {
    if (!atomic_flag_test_and_set(was_said)) cpu_tell_user(words);
    return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult stand_in_refuse_runtime(const void **functions) {
    static atomic_flag was_said = ATOMIC_FLAG_INIT;
    if (functions) *functions = NULL;
    return refuse("this program uses the CUDA runtime library, or one that is built on it; only "
                  "Driver API programs run on the CPU",
                  &was_said);
}

/* The caller clears its own arguments away in every 64-bit calling convention. */
#define X(name)                                                                                    \
    EXPORTED CUresult name(void);                                                                  \
    CUresult name(void) {                                                                          \
        static atomic_flag was_said = ATOMIC_FLAG_INIT;                                            \
        return refuse(#name " is not supported on the CPU", &was_said);                            \
    }
#include "cpu/device/stand_in/unsupported_symbols.h"
#undef X

os_function stand_in_find_refusal(const char *name) {
    static const struct {
        const char *name;
        CUresult (*function)(void);
    } refusals[] = {
#define X(name) {#name, name},
#include "cpu/device/stand_in/unsupported_symbols.h"
#undef X
    };
    for (size_t i = 0; i < COUNT_OF(refusals); i++)
        if (strcmp(refusals[i].name, name) == 0) return (os_function)refusals[i].function;
    return NULL;
}
