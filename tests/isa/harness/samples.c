#include "samples.h"

#include <math.h>

/* SplitMix64. */
uint64_t next_random(uint64_t *seed) {
    uint64_t z = *seed += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

static int random_below(uint64_t *seed, int limit) {
    return (int)(next_random(seed) % (uint64_t)limit);
}

static uint64_t integer_edge(int bits, size_t index) {
    wide top = (wide)1 << (bits - 1);
    wide half = (wide)1 << (bits / 2);
    wide bytes = 0x0101010101010101;
    const wide edges[EDGE_COUNT] = {0,
                                    1,
                                    -1,
                                    2,
                                    -2,
                                    3,
                                    7,
                                    -10,
                                    top,
                                    top - 1,
                                    top + 1,
                                    top / 2,
                                    half,
                                    half - 1,
                                    half / 2,
                                    -half / 2,
                                    0x800000,
                                    0xffffff,
                                    128,
                                    255,
                                    bytes * 0x80,
                                    bytes * 0x7f,
                                    -half,
                                    half / 2 - 1};
    return low_bits(edges[index], bits);
}

static uint64_t count_edge(size_t index) {
    static const int32_t edges[EDGE_COUNT] = {0,  1,  2,  5,   8,   15,  16,      17,
                                              24, 31, 32, 33,  63,  64,  65,      255,
                                              -1, -2, -5, -32, 256, 260, 0x10001, INT32_MIN};
    return (uint32_t)edges[index];
}

static uint64_t float_edge(const type *t, size_t index) {
    double epsilon = unit_in_last_place(t, 1);
    double tiny = unit_in_last_place(t, 0);
    double normal = smallest_normal(t);
    const double edges[EDGE_COUNT / 2] = {0,
                                          1,
                                          tiny,
                                          normal - tiny,
                                          0.5,
                                          normal,
                                          1 - epsilon / 2,
                                          1 + epsilon,
                                          2.5,
                                          largest_finite(t),
                                          INFINITY,
                                          NAN};
    uint64_t sign = (uint64_t)(index % 2) << (t->bits - 1);
    return sign | low_bits(encode_float(t, edges[index / 2], NEAREST_EVEN), t->bits - 1);
}

static uint64_t element_edge(const type *t, size_t index) {
    if (t->kind == KIND_PREDICATE) return index % 2;
    if (t->kind == KIND_COUNT) return count_edge(index);
    return t->kind == KIND_FLOAT ? float_edge(t, index) : integer_edge(t->bits, index);
}

uint64_t edge_sample(const type *t, size_t index) {
    uint64_t bits = element_edge(t, index);
    if (t->elements == 2) bits |= element_edge(t, (7 * index + 5) % EDGE_COUNT) << t->bits;
    return bits;
}

/* Few leading bits, give or take one in the last place: ties and near ties, for a
 * conversion to any narrower type. */
static wide near_tie(int bits, uint64_t *seed) {
    int dropped = random_below(seed, bits + 1);
    wide leading = low_bits(random_below(seed, 4) ? next_random(seed) : UINT64_MAX, bits);
    return (leading >> dropped << dropped) + random_below(seed, 3) - 1;
}

static wide random_integer(int bits, uint64_t *seed) {
    if (random_below(seed, 2)) return next_random(seed);
    wide size = near_tie(1 + random_below(seed, bits), seed);
    return random_below(seed, 2) ? size : -size;
}

static wide random_float(const type *t, uint64_t *seed) {
    /* Where an integer type or a narrower float type ends. */
    static const int limits[] = {-149, -133, -126, -24, -16, -14, -9, -6, 7,  8,
                                 15,   16,   23,   31,  32,  52,  63, 64, 127};
    int style = random_below(seed, 4);
    if (style == 0) return next_random(seed);
    int exponent = style == 1 ? limits[random_below(seed, sizeof limits / sizeof *limits)]
                              : random_below(seed, 10) - 3;
    exponent -= random_below(seed, 2);
    wide fraction = random_below(seed, 2) ? near_tie(t->fraction_bits, seed) : next_random(seed);
    double size = 1 + ldexp((double)low_bits(fraction, t->fraction_bits), -t->fraction_bits);
    return encode_float(t, ldexp(random_below(seed, 2) ? size : -size, exponent), TOWARD_ZERO);
}

static wide random_element(const type *t, uint64_t *seed) {
    if (t->kind == KIND_PREDICATE) return random_below(seed, 2);
    if (t->kind == KIND_COUNT) return random_below(seed, random_below(seed, 2) ? 33 : 80) - 4;
    return t->kind == KIND_FLOAT ? random_float(t, seed) : random_integer(t->bits, seed);
}

uint64_t random_sample(const type *t, uint64_t *seed) {
    uint64_t bits = low_bits(random_element(t, seed), t->bits);
    if (t->elements == 2) bits |= low_bits(random_element(t, seed), t->bits) << t->bits;
    return bits;
}
