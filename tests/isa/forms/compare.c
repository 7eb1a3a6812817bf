/* Comparisons and selections, of integers and floats. */
#include "isa/harness/family.h"

#include <math.h>

static bool holds(const trial *t, bool less, bool equal, bool greater) {
    if (less)
        return HAS(t, lt) || HAS(t, le) || HAS(t, ne) || HAS(t, lo) || HAS(t, ls) || HAS(t, ltu) ||
               HAS(t, leu) || HAS(t, neu) || HAS(t, num);
    if (equal)
        return HAS(t, eq) || HAS(t, le) || HAS(t, ge) || HAS(t, ls) || HAS(t, hs) || HAS(t, equ) ||
               HAS(t, leu) || HAS(t, geu) || HAS(t, num);
    if (greater)
        return HAS(t, gt) || HAS(t, ge) || HAS(t, ne) || HAS(t, hi) || HAS(t, hs) || HAS(t, gtu) ||
               HAS(t, geu) || HAS(t, neu) || HAS(t, num);
    return HAS(t, equ) || HAS(t, neu) || HAS(t, ltu) || HAS(t, leu) || HAS(t, gtu) || HAS(t, geu) ||
           HAS(t, nan);
}

static bool compare_floats(const trial *t, double x, double y) {
    return holds(t, isless(x, y), x == y, isgreater(x, y));
}

static bool compare(const trial *t) {
    if (t->form->operands[0].type->kind == KIND_FLOAT) return compare_floats(t, t->x, t->y);
    return holds(t, t->a < t->b, t->a == t->b, t->b < t->a);
}

static bool combine(const trial *t, bool outcome) {
    if (HAS(t, and)) return outcome && t->c;
    if (HAS(t, or)) return outcome || t->c;
    return HAS(t, xor) ? outcome != t->c : outcome;
}

static wide set_predicates(trial *t) {
    t->second = combine(t, !compare(t));
    return combine(t, compare(t));
}

/* ptxas loses .ftz where it merges the comparison with the branch around it. */
static wide set_flushing(trial *t) {
    bool flushed = t->x != decode_float(t->form->types[0], (uint64_t)t->a) ||
                   t->y != decode_float(t->form->types[0], (uint64_t)t->b);
    t->unspecified = flushed && t->active != UINT32_MAX;
    return compare(t);
}

static wide set_opposite(trial *t) {
    return combine(t, !compare(t));
}

static double half_of(const trial *t, wide bits, int element) {
    double value = decode_float(t->form->types[0], low_bits(bits >> 16 * element, 16));
    return HAS(t, ftz) ? flush_subnormal(t->form->types[0], value) : value;
}

/* With packed operands, each predicate is about one element. */
static wide set_predicate_pair(trial *t) {
    t->second = combine(t, compare_floats(t, half_of(t, t->a, 1), half_of(t, t->b, 1)));
    return combine(t, compare_floats(t, half_of(t, t->a, 0), half_of(t, t->b, 0)));
}

static wide set_number(trial *t) {
    if (!combine(t, compare(t))) return 0;
    return t->type->kind == KIND_FLOAT ? (wide)encode_float(t->type, 1, NEAREST_EVEN) : -1;
}

static wide select_by_predicate(trial *t) {
    t->exact_nan = true;
    return t->c ? t->a : t->b;
}

static wide select_by_sign(trial *t) {
    t->exact_nan = true;
    return (is_signed(t, 1) ? t->c >= 0 : t->z >= 0) ? t->a : t->b;
}

static wide classify(trial *t) {
    bool subnormal = t->x != 0 && fabs(t->x) < smallest_normal(t->form->types[0]);
    if (HAS(t, finite)) return isfinite(t->x) != 0;
    if (HAS(t, infinite)) return isinf(t->x) != 0;
    if (HAS(t, number)) return !isnan(t->x);
    if (HAS(t, notanumber)) return isnan(t->x) != 0;
    return HAS(t, normal) ? isfinite(t->x) && !subnormal : subnormal;
}

#define ORDER ".(eq|ne|lt|le|gt|ge)"
#define UNSIGNED_ORDER ".(eq|ne|lt|le|gt|ge|lo|ls|hi|hs)"
#define FLOAT_ORDER ".(eq|ne|lt|le|gt|ge|equ|neu|ltu|leu|gtu|geu|num|nan)"
#define LOGIC ".(and|or|xor)"
#define SELECTED "(b16|b32|b64|u16|u32|u64|s16|s32|s64|f32|f64)"

/* set gets every comparison and every pair of types, though not every product of the two. */
static const form_row rows[] = {
    {"setp.(eq|ne).b(16|32|64)", "pred pred = 0 0", set_predicates},
    {"setp" ORDER ".s(16|32|64)", "pred pred = 0 0", set_predicates},
    {"setp" UNSIGNED_ORDER ".u(16|32|64)", "pred pred = 0 0", set_predicates},
    {"setp" FLOAT_ORDER ".(f32|f64)", "pred pred = 0 0", set_predicates},
    {"setp" FLOAT_ORDER ".ftz.f32", "pred = 0 0", set_flushing},
    {"setp" FLOAT_ORDER ".(f16|ftz.f16|bf16)", "pred = 0 0", set_predicates},
    {"setp" FLOAT_ORDER ".(f16x2|ftz.f16x2|bf16x2)", "pred pred = 0 0", set_predicate_pair},
    {"setp.lt" LOGIC ".(s32|u64|f32|f64) $r|$s, $a, $b, (|!)$c", "pred pred = 0 0 pred",
     set_predicates},
    {"setp.geu" LOGIC ".(f16|bf16) $r, $a, $b, (|!)$c", "pred = 0 0 pred", set_predicates},
    {"setp.le" LOGIC ".(f16x2|bf16x2) $r|$s, $a, $b, (|!)$c", "pred pred = 0 0 pred",
     set_predicate_pair},
    {"setp.gt.(s32|f32) $r, $a, $b", "pred = 0 0", set_predicates},
    {"setp.gt.(s32|f32) _|$r, $a, $b", "pred = 0 0", set_opposite},

    {"set" UNSIGNED_ORDER ".u32.u32", "0 = 1 1", set_number},
    {"set" FLOAT_ORDER "(|.ftz).(u32|f32).f32", "0 = 1 1", set_number},
    {"set" FLOAT_ORDER ".<f16|f16x2|bf16x2>.<f16|f16x2|bf16x2>", "0 = 1 1", set_number},
    {"set.ne.(u32|s32|f32|f16|bf16).b(16|32|64)", "0 = 1 1", set_number},
    {"set.lt.(u32|s32|f32|f16|bf16).(u16|u32|u64|s16|s32|s64|f32|f64)", "0 = 1 1", set_number},
    {"set.gtu.(u16|s16|u32|s32).(f16|bf16)", "0 = 1 1", set_number},
    {"set.gt.bf16.f16", "0 = 1 1", set_number},
    {"set.eq.ftz.<f16|f16|u16|s32|f16x2>.<f16|f32|f16|f16|f16x2>", "0 = 1 1", set_number},
    {"set.le<|.ftz|>.(u32|s32).<f16x2|f16x2|bf16x2>", "u16x2 = 1 1", set_number},
    {"set.ge" LOGIC ".<u32|f32|s32|f16|f16x2>.<s64|f32|f64|f16|f16x2> $r, $a, $b, (|!)$c",
     "0 = 1 1 pred", set_number},

    {"selp." SELECTED, "0 = 0 0 pred", select_by_predicate},
    {"slct." SELECTED ".s32", "0 = 0 0 1", select_by_sign},
    {"slct(|.ftz)." SELECTED ".f32", "0 = 0 0 1", select_by_sign},
    {"testp.(finite|infinite|number|notanumber|normal|subnormal).f(32|64)", "pred = 0", classify},
};

int main(int argc, char **argv) {
    return RUN_FAMILY(rows, 1, argc, argv);
}
