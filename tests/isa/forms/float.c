/* Float arithmetic whose result the manual gives to the bit, in every width. */
#include "isa/harness/family.h"
#include "isa/harness/rounded.h"

#include <math.h>

static double operation(const trial *t) {
    if (HAS(t, add)) return t->x + t->y;
    if (HAS(t, sub)) return t->x - t->y;
    if (HAS(t, mul)) return t->x * t->y;
    if (HAS(t, div)) return t->x / t->y;
    if (HAS(t, rcp)) return 1 / t->x;
    if (HAS(t, sqrt)) return sqrt(t->x);
    return fma(t->x, t->y, t->z);
}

static wide arithmetic(trial *t) {
    return rounded_once(t, operation);
}

static wide change_sign(trial *t) {
    return finished(t, HAS(t, abs) ? fabs(t->x) : -t->x);
}

static wide copy_sign(trial *t) {
    wide sign = (wide)1 << (t->type->bits - 1);
    t->exact_nan = true;
    return (t->a & sign) | (t->b & ~sign);
}

static wide extreme(trial *t) {
    if (!HAS(t, xorsign)) return finished(t, float_extreme(t, t->x, t->y, HAS(t, NaN)));
    double size = float_extreme(t, fabs(t->x), fabs(t->y), HAS(t, NaN));
    return finished(t, (t->a ^ t->b) >> (t->type->bits - 1) ? -size : size);
}

#define ROUND "(.rn|.rz|.rm|.rp)"
#define MAY_ROUND "(|.rn|.rz|.rm|.rp)"

static const form_row rows[] = {
    {"(add|sub|mul)" MAY_ROUND "(|.ftz)(|.sat).f32", "0 = 0 0", arithmetic},
    {"(add|sub|mul)" MAY_ROUND ".f64", "0 = 0 0", arithmetic},
    {"(add|sub|mul)(|.rn)(|.ftz)(|.sat).f16(|x2)", "0 = 0 0", arithmetic},
    {"(add|sub|mul)(|.rn).bf16(|x2)", "0 = 0 0", arithmetic},
    {"(fma|mad)" ROUND "(|.ftz)(|.sat).f32", "0 = 0 0 0", arithmetic},
    {"(fma|mad)" ROUND ".f64", "0 = 0 0 0", arithmetic},
    {"fma.rn(|.ftz)(|.sat|.relu).f16(|x2)", "0 = 0 0 0", arithmetic},
    {"fma.rn(|.relu).bf16(|x2)", "0 = 0 0 0", arithmetic},
    {"div" ROUND ".(f32|ftz.f32|f64)", "0 = 0 0", arithmetic},
    {"(rcp|sqrt)" ROUND ".(f32|ftz.f32|f64)", "0 = 0", arithmetic},
    {"(abs|neg)(|.ftz).(f32|f16|f16x2)", "0 = 0", change_sign},
    {"(abs|neg).(f64|bf16|bf16x2)", "0 = 0", change_sign},
    {"copysign.f(32|64)", "0 = 0 0", copy_sign},
    {"(min|max)(|.ftz)(|.NaN)(|.xorsign.abs).(f32|f16|f16x2)", "0 = 0 0", extreme},
    {"(min|max)(|.NaN)(|.xorsign.abs).bf16(|x2)", "0 = 0 0", extreme},
    {"(min|max).f64", "0 = 0 0", extreme},
};

int main(int argc, char **argv) {
    return RUN_FAMILY(rows, 1, argc, argv);
}
