#include "rounded.h"

#include <fenv.h>
#include <math.h>
#include <string.h>

rounding rounding_of(const trial *t) {
    if (HAS(t, rz) || HAS(t, rzi)) return TOWARD_ZERO;
    if (HAS(t, rm) || HAS(t, rmi)) return DOWNWARD;
    if (HAS(t, rp) || HAS(t, rpi)) return UPWARD;
    return HAS(t, rna) ? NEAREST_AWAY : NEAREST_EVEN;
}

/* Whether the value is below the normal range even once rounded to the type's full precision,
 * which is how IEEE 754 detects tininess after rounding. */
static bool is_tiny(const type *t, double value, rounding mode) {
    return fabs(decode_float(t, encode_float(t, 2 * value, mode))) < 2 * smallest_normal(t);
}

wide finished(const trial *t, double value) {
    if (HAS(t, sat)) value = value > 0 ? fmin(value, 1) : 0;
    if (HAS(t, relu) && value <= 0) value = 0;
    if (HAS(t, satfinite) && fabs(value) > largest_finite(t->type))
        value = copysign(largest_finite(t->type), value);
    bool flushes = HAS(t, ftz) && (!HAS(t, cvt) || t->type->bits == 32);
    if (flushes && is_tiny(t->type, value, rounding_of(t))) value = copysign(0, value);
    return encode_float(t->type, value, rounding_of(t));
}

static double compute(const trial *t, double (*operation)(const trial *), rounding mode) {
    static const int host_modes[] = {[NEAREST_EVEN] = FE_TONEAREST,
                                     [TOWARD_ZERO] = FE_TOWARDZERO,
                                     [DOWNWARD] = FE_DOWNWARD,
                                     [UPWARD] = FE_UPWARD};
    fesetround(host_modes[mode]);
    volatile double value = operation(t);
    fesetround(FE_TONEAREST);
    return value;
}

static bool is_odd(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits & 1;
}

/* For a narrower type, an inexact value goes to its odd neighbour among the doubles, which
 * then rounds as the value itself would. */
wide rounded_once(const trial *t, double (*operation)(const trial *)) {
    double value = compute(t, operation, rounding_of(t));
    if (t->type->bits < 64 && !is_odd(value)) {
        double below = compute(t, operation, DOWNWARD);
        double above = compute(t, operation, UPWARD);
        if (below < above) value = is_odd(below) ? below : above;
    }
    return finished(t, value);
}

double float_extreme(const trial *t, double x, double y, bool nan_wins) {
    if (isnan(x)) return nan_wins ? x : y;
    if (isnan(y)) return nan_wins ? y : x;
    bool x_is_less = x < y || (x == y && signbit(x));
    return x_is_less == HAS(t, min) ? x : y;
}
