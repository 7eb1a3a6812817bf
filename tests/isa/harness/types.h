/* PTX's types, and conversion between their bits and the numbers that they mean. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Holds any integer operand as the number that it means, with room to compute. */
__extension__ typedef __int128 wide;
__extension__ typedef unsigned __int128 unsigned_wide;

typedef enum { KIND_UNSIGNED, KIND_SIGNED, KIND_FLOAT, KIND_PREDICATE, KIND_COUNT } type_kind;

typedef struct {
    const char *name;
    const char *register_type;
    type_kind kind;    /* KIND_COUNT is a .u32 whose samples suit shifts and bit positions */
    int bits;          /* of one element */
    int elements;      /* 2 in a packed type */
    int exponent_bits; /* these two describe floats alone */
    int fraction_bits;
} type;

typedef enum { NEAREST_EVEN, NEAREST_AWAY, TOWARD_ZERO, DOWNWARD, UPWARD } rounding;

/* NULL where the word is no type's name. */
const type *type_named(const char *word, size_t length);

int type_width(const type *t);
uint64_t low_bits(wide value, int count);
wide extend(wide value, int bits, bool is_signed);
wide clamp(wide value, wide low, wide high);
wide saturate(wide value, int bits, bool is_signed);

double smallest_normal(const type *t);
double largest_finite(const type *t);
/* The distance between the type's numbers around `value`. */
double unit_in_last_place(const type *t, double value);
double flush_subnormal(const type *t, double value);
double round_to_integer(double value, rounding mode);

double decode_float(const type *t, uint64_t bits);
uint64_t encode_float(const type *t, double value, rounding mode);
