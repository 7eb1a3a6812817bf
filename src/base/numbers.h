/* Small arithmetic that every layer needs. */
#pragma once

#include <stdint.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

/* `alignment` is a power of two. */
static inline uint64_t align_up(uint64_t value, uint64_t alignment) {
    return (value + alignment - 1) & ~(alignment - 1);
}

/* The lowest `count` bits, for counts from 0 to 64. */
static inline uint64_t low_bits(uint32_t count) {
    return count >= 64 ? UINT64_MAX : ((uint64_t)1 << count) - 1;
}

/* The lowest `bits` bits as a signed number, for widths from 1 to 64. */
static inline int64_t sign_extend(uint64_t value, uint32_t bits) {
    uint64_t sign = (uint64_t)1 << (bits - 1);
    return (int64_t)(((value & low_bits(bits)) ^ sign) - sign);
}

static inline uint32_t count_bits(uint64_t value) {
    value -= value >> 1 & 0x5555555555555555U;
    value = (value & 0x3333333333333333U) + (value >> 2 & 0x3333333333333333U);
    return (uint32_t)(((value + (value >> 4)) & 0x0F0F0F0F0F0F0F0FU) * 0x0101010101010101U >> 56);
}

/* The position of the lowest set bit of a value that is not 0. */
static inline uint32_t lowest_bit(uint64_t value) {
#ifdef __GNUC__
    return (uint32_t)__builtin_ctzll(value);
#else
    return count_bits(~value & (value - 1));
#endif
}

/* The number of bits up to and including the highest set one. */
static inline uint32_t bit_length(uint64_t value) {
#ifdef __GNUC__
    return value ? 64 - (uint32_t)__builtin_clzll(value) : 0;
#else
    for (uint32_t shift = 1; shift < 64; shift *= 2) value |= value >> shift;
    return count_bits(value);
#endif
}

static inline float f32_from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint32_t f32_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline double f64_from_bits(uint64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint64_t f64_bits(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}
