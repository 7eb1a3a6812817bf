/* An NVRTC that takes its source, past the first line, for the PTX. ECHO_NVRTC_FAIL in the
 * environment names a function that fails, and its result: nvrtcGetPTX=1. */
#include "driver/nvrtc_search.h"

#include <stdlib.h>

#ifdef _WIN32
#define X(result, name, parameters) __declspec(dllexport) result name parameters;
#else
#define X(result, name, parameters) result name parameters;
#endif
NVRTC_SYMBOLS(X)
#undef X

static const char log_text[] = "nothing was compiled\n";

static nvrtcResult result_of(const char *function) {
    const char *setting = getenv("ECHO_NVRTC_FAIL");
    size_t length = strlen(function);
    bool fails = setting && strncmp(setting, function, length) == 0 && setting[length] == '=';
    return fails ? (nvrtcResult)strtoul(setting + length + 1, NULL, 10) : NVRTC_SUCCESS;
}

const char *nvrtcGetErrorString(nvrtcResult result) {
    return result == NVRTC_SUCCESS ? "NVRTC_SUCCESS" : "NVRTC_ERROR";
}

nvrtcResult nvrtcVersion(int *major, int *minor) {
    *major = 12;
    *minor = 0;
    return result_of(__func__);
}

nvrtcResult nvrtcGetNumSupportedArchs(int *count) {
    *count = 1;
    return result_of(__func__);
}

nvrtcResult nvrtcGetSupportedArchs(int *architectures) {
    *architectures = 52;
    return result_of(__func__);
}

/* The program is its source, which the library keeps until it has destroyed the program. */
nvrtcResult nvrtcCreateProgram(nvrtcProgram *program, const char *source, const char *name,
                               int header_count, const char *const *headers,
                               const char *const *header_names) {
    (void)name, (void)header_count, (void)headers, (void)header_names;
    *program = (nvrtcProgram)(source + strcspn(source, "\n"));
    return result_of(__func__);
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram *program) {
    *program = NULL;
    return result_of(__func__);
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int count, const char *const *options) {
    (void)program, (void)count, (void)options;
    return result_of(__func__);
}

nvrtcResult nvrtcGetPTXSize(nvrtcProgram program, size_t *size) {
    *size = strlen((const char *)program) + 1;
    return result_of(__func__);
}

nvrtcResult nvrtcGetPTX(nvrtcProgram program, char *text) {
    memcpy(text, program, strlen((const char *)program) + 1);
    return result_of(__func__);
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t *size) {
    (void)program;
    *size = sizeof log_text;
    return result_of(__func__);
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char *text) {
    (void)program;
    memcpy(text, log_text, sizeof log_text);
    return result_of(__func__);
}
