/* cvt to integer types. A register may be wider than its type: the result is then extended
 * by the type's sign, and only the low bits of an operand count. */
#include "isa/harness/family.h"
#include "isa/harness/rounded.h"

#include <math.h>

static wide from_integer(trial *t) {
    wide value = extend(t->a, bits_of(t, 1), is_signed(t, 1));
    return (HAS(t, sat) ? saturate : extend)(value, bits_of(t, 0), is_signed(t, 0));
}

static wide from_float(trial *t) {
    int bits = bits_of(t, 0);
    if (isnan(t->x)) {
        bool top_bit = bits == 64 || bits_of(t, 1) == 64;
        return top_bit ? extend((wide)1 << (bits - 1), bits, is_signed(t, 0)) : 0;
    }
    double whole = round_to_integer(fmax(fmin(t->x, 0x1p65), -0x1p65), rounding_of(t));
    return saturate((wide)whole, bits, is_signed(t, 0));
}

static wide pack_fields(const trial *t, int bits, bool to_signed) {
    wide high = low_bits(saturate(t->a, bits, to_signed), bits);
    return (t->c << bits | high) << bits | low_bits(saturate(t->b, bits, to_signed), bits);
}

static wide pack(trial *t) {
    if (HAS(t, u4) || HAS(t, s4)) return pack_fields(t, 4, HAS(t, s4));
    if (HAS(t, u2) || HAS(t, s2)) return pack_fields(t, 2, HAS(t, s2));
    return pack_fields(t, bits_of(t, 0), is_signed(t, 0));
}

#define INTEGER ".(u|s)(8|16|32|64)"
#define TO_WHOLE "(.rni|.rzi|.rmi|.rpi)"

static const form_row rows[] = {
    {"cvt" INTEGER INTEGER, "0 = 1", from_integer},
    /* .sat is legal only where the destination cannot hold every value of the source. */
    {"cvt.sat.u(8|16|32|64).s(8|16|32|64)", "0 = 1", from_integer},
    {"cvt.sat.s<8|16|32|64>.u<8|16|32|64>", "0 = 1", from_integer},
    {"cvt.sat.<u|s|s>8.<u|s|u>(16|32|64)", "0 = 1", from_integer},
    {"cvt.sat.<u|s|s>16.<u|s|u>(32|64)", "0 = 1", from_integer},
    {"cvt.sat.<u|s|s>32.<u|s|u>64", "0 = 1", from_integer},
    {"cvt.(u|s)(8|16).(u|s)(8|16|32)", "b32 = b32", from_integer},
    {"cvt.(u|s)(8|32).(u|s)(8|16|32)", "b64 = b64", from_integer},
    {"cvt(|.sat).(u|s)8.s16", "b16 = 1", from_integer},

    {"cvt" TO_WHOLE INTEGER ".(f16|bf16|f32|f64)", "0 = 1", from_float},
    {"cvt(.rmi|.rpi).ftz" INTEGER ".f32", "0 = 1", from_float},
    {"cvt.rni.sat" INTEGER ".(f16|f32|f64)", "0 = 1", from_float},
    {"cvt.rzi.(u|s)(8|16).(f16|f32|f64)", "b32 = 1", from_float},
    {"cvt.rzi.(u|s)(8|32).f32", "b64 = 1", from_float},

    {"cvt.pack.sat.(u|s)16.s32", "b32 = s32 s32", pack},
    {"cvt.pack.sat.(u|s)(8|4|2).s32.b32", "b32 = s32 s32 b32", pack},
};

int main(int argc, char **argv) {
    return RUN_FAMILY(rows, 1, argc, argv);
}
