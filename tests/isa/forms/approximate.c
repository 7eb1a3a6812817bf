/* Float instructions for which the manual gives an error bound. */
#include "isa/harness/family.h"
#include "isa/harness/rounded.h"

#include <math.h>

/* The bound is about the true value, which is up to half a unit from its rounded form. */
static wide within(trial *t, double value, double bound) {
    if (isfinite(value)) t->tolerance = bound + unit_in_last_place(t->type, value) / 2;
    return finished(t, value);
}

static wide within_units(trial *t, double value, double units) {
    return within(t, value, units * unit_in_last_place(t->type, value));
}

static wide within_relative(trial *t, double value, double log2_of_bound) {
    return within(t, value, fabs(value) * exp2(log2_of_bound));
}

static wide reciprocal(trial *t) {
    return within_units(t, 1 / t->x, 1);
}

static wide full_quotient(trial *t) {
    return within_units(t, t->x / t->y, 2);
}

/* a * (1 / b), where the reciprocal of a huge b is flushed to zero. */
static wide fast_quotient(trial *t) {
    if (fabs(t->y) > 0x1p126) return finished(t, t->x * copysign(0, t->y));
    return full_quotient(t);
}

static wide root(trial *t) {
    return within_relative(t, sqrt(t->x), -23);
}

static wide reciprocal_root(trial *t) {
    return within_relative(t, 1 / sqrt(t->x), t->type->bits == 64 ? -51 : -22.9);
}

/* These read the upper 32 bits of the operand, and give 20 bits of fraction. */
static wide coarse_reciprocal(trial *t) {
    return within_relative(t, HAS(t, rcp) ? 1 / t->x : 1 / sqrt(t->x), -19);
}

static wide sine_or_cosine(trial *t) {
    double pi = acos(-1);
    t->unspecified = isfinite(t->x) && fabs(t->x) > 100 * pi;
    double bound = exp2(fabs(t->x) <= 2 * pi ? -20.5 : -14.7);
    return within(t, HAS(t, sin) ? sin(t->x) : cos(t->x), bound);
}

static wide logarithm(trial *t) {
    bool near_one = t->x > 0.5 && t->x < 2;
    return near_one ? within(t, log2(t->x), 0x1p-22) : within_relative(t, log2(t->x), -22);
}

static wide power(trial *t) {
    if (t->type->bits == 32) return within_units(t, exp2(t->x), 2);
    double bound = exp2(t->x + (t->type->fraction_bits == 10 ? -9.9 : -7));
    return within(t, exp2(t->x), fmax(bound, unit_in_last_place(t->type, 0)));
}

static wide hyperbolic_tangent(trial *t) {
    if (t->type->bits == 32) return within_relative(t, tanh(t->x), -11);
    return within(t, tanh(t->x), exp2(t->type->fraction_bits == 10 ? -10.987 : -8));
}

static const form_row rows[] = {
    {"rcp.approx(|.ftz).f32", "0 = 0", reciprocal},
    {"div.full(|.ftz).f32", "0 = 0 0", full_quotient},
    {"div.approx(|.ftz).f32", "0 = 0 0", fast_quotient},
    {"sqrt.approx(|.ftz).f32", "0 = 0", root},
    {"rsqrt.approx.(f32|ftz.f32|f64)", "0 = 0", reciprocal_root},
    {"(rcp|rsqrt).approx.ftz.f64", "0 = 0", coarse_reciprocal},
    {"(sin|cos).approx(|.ftz).f32", "0 = 0", sine_or_cosine},
    {"lg2.approx(|.ftz).f32", "0 = 0", logarithm},
    {"ex2.approx.(f32|ftz.f32|f16|f16x2|ftz.bf16|ftz.bf16x2)", "0 = 0", power},
    {"tanh.approx.(f32|f16|f16x2|bf16|bf16x2)", "0 = 0", hyperbolic_tangent},
};

int main(int argc, char **argv) {
    return RUN_FAMILY(rows, 4, argc, argv);
}
