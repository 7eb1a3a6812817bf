/* What the processor says of itself, which is the same under every operating system. */
#include "base/os.h"

#include <string.h>

#if defined(__x86_64__) || defined(_M_X64)

#ifdef _MSC_VER
#include <intrin.h>
#else
#include <cpuid.h>
#endif

typedef struct {
    uint32_t eax, ebx, ecx, edx;
} cpuid_leaf;

static cpuid_leaf read_leaf(uint32_t number) {
    cpuid_leaf leaf;
#ifdef _MSC_VER
    __cpuidex((int *)&leaf, (int)number, 0);
#else
    __cpuid_count(number, 0, leaf.eax, leaf.ebx, leaf.ecx, leaf.edx);
#endif
    return leaf;
}

/* The register files that the operating system saves when it switches threads. */
static uint32_t saved_register_files(void) {
#ifdef _MSC_VER
    return (uint32_t)_xgetbv(0);
#else
    uint32_t low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
#endif
}

bool os_has_avx2_fma(void) {
    const uint32_t fma_xgetbv_avx = 1U << 12 | 1U << 27 | 1U << 28;
    const uint32_t xmm_ymm = 1U << 1 | 1U << 2;
    const uint32_t avx2 = 1U << 5;
    return read_leaf(0).eax >= 7 && (read_leaf(1).ecx & fma_xgetbv_avx) == fma_xgetbv_avx &&
           (saved_register_files() & xmm_ymm) == xmm_ymm && (read_leaf(7).ebx & avx2);
}

void os_processor_name(text_buffer *out) {
    const uint32_t first_name_leaf = 0x80000002;
    cpuid_leaf leaves[4] = {{0}}; /* the last one ends the text */
    for (uint32_t i = 0; i < 3; i++) leaves[i] = read_leaf(first_name_leaf + i);

    const char *name = (const char *)leaves;
    name += strspn(name, " ");
    int length = (int)strlen(name);
    while (length > 0 && name[length - 1] == ' ') length--;
    text_add(out, "%.*s", length, name);
}

#else

bool os_has_avx2_fma(void) {
    return false;
}

void os_processor_name(text_buffer *out) {
#if defined(__aarch64__) || defined(_M_ARM64)
    text_add(out, "AArch64");
#else
    text_add(out, "%d-bit processor", (int)sizeof(void *) * 8);
#endif
}

#endif
