#include "cpu/ir/helpers.h"

uint64_t find_nth_set_bit(uint64_t a, uint64_t b, uint64_t c, uint32_t mode) {
    (void)mode;
    int64_t offset = sign_extend(c, 32);
    if (offset == INT32_MIN) return 0; /* as a GPU does */
    if (offset == 0) return b < 32 && (a >> b & 1) ? b : UINT32_MAX;
    int64_t left = offset < 0 ? -offset : offset;
    for (uint64_t position = b; position < 32; position += offset < 0 ? UINT64_MAX : 1) {
        if ((a >> position & 1) && --left == 0) return position;
    }
    return UINT32_MAX;
}
