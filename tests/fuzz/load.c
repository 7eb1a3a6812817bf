/* Any bytes load, or are refused with a message. */
#include "fuzz/target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    with_kernels(data, size, NULL);
    return 0;
}
