/* Integer arithmetic. The harness cuts a result to its type's width. */
#include "isa/harness/family.h"

static wide saturated(const trial *t, wide value) {
    return HAS(t, sat) ? saturate(value, 32, true) : value;
}

static wide sum(trial *t) {
    return saturated(t, t->a + t->b);
}

static wide difference(trial *t) {
    return saturated(t, t->a - t->b);
}

static wide product(const trial *t) {
    wide whole = (wide)((unsigned_wide)t->a * (unsigned_wide)t->b);
    return HAS(t, hi) ? whole >> bits_of(t, 0) : low_bits(whole, 64);
}

/* Also mul, where c is 0. */
static wide multiply_add(trial *t) {
    return saturated(t, product(t) + t->c);
}

static wide multiply_add_24(trial *t) {
    wide whole = extend(t->a, 24, is_signed(t, 0)) * extend(t->b, 24, is_signed(t, 0));
    return saturated(t, (HAS(t, hi) ? whole >> 16 : whole) + t->c);
}

/* The manual leaves division by zero open; these are a GPU's answers. */
static wide quotient(trial *t) {
    return t->b == 0 ? -1 : t->a / t->b;
}

static wide remainder_of(trial *t) {
    return t->b == 0 ? -1 : t->a % t->b;
}

static wide absolute(trial *t) {
    return t->a < 0 ? -t->a : t->a;
}

static wide negative(trial *t) {
    return -t->a;
}

static wide extreme(trial *t) {
    wide chosen = (t->a < t->b) == HAS(t, min) ? t->a : t->b;
    return HAS(t, relu) && chosen < 0 ? 0 : chosen;
}

static wide absolute_difference(trial *t) {
    return t->c + (t->a < t->b ? t->b - t->a : t->a - t->b);
}

static wide dot_product(const trial *t, int a_bits, int first_byte) {
    wide total = t->c;
    for (int i = 0; i < 32 / a_bits; i++)
        total += extend(t->a >> a_bits * i, a_bits, is_signed(t, 0)) *
                 extend(t->b >> 8 * (first_byte + i), 8, is_signed(t, 1));
    return total;
}

static wide dot_product_4(trial *t) {
    return dot_product(t, 8, 0);
}

static wide dot_product_2(trial *t) {
    return dot_product(t, 16, HAS(t, hi) ? 2 : 0);
}

/* Carries work on the bits, whatever the type's sign. `flag` is the one coming in. */
static wide with_carry(trial *t, wide left, wide right, wide flag) {
    int bits = t->type->bits;
    wide total = (wide)low_bits(left, bits) + low_bits(right, bits) + flag;
    t->second = total >> bits;
    return total;
}

static wide add_carry(trial *t) {
    return with_carry(t, t->a, t->b, t->c);
}

static wide subtract_borrow(trial *t) {
    wide total = (wide)low_bits(t->a, t->type->bits) - low_bits(t->b, t->type->bits) - t->c;
    t->second = total < 0 ? -1 : 0;
    return total;
}

static wide multiply_add_carry(trial *t) {
    return with_carry(t, product(t), t->c, t->d);
}

/* An instruction without .cc leaves the flag as it was. */
static wide add_keeping_carry(trial *t) {
    t->second = t->c;
    return t->a + t->b + t->c;
}

#define ANY ".(u|s)(16|32|64)"
#define CARRIED ".(u|s)(32|64)"
#define SET_CARRY(flag) "selp.b$w $r, -1, 0, " flag "; add.cc.u$w $r, $r, 1; "
#define SET_BORROW(flag) "selp.b$w $r, 1, 0, " flag "; sub.cc.u$w $r, 0, $r; "
#define GET_CARRY "; addc.u$w $s, 0, 0"
#define GET_BORROW "; subc.u$w $s, 0, 0"

static const form_row rows[] = {
    {"add" ANY, "0 = 0 0", sum},
    {"add.(sat.s32|u16x2|s16x2)", "0 = 0 0", sum},
    {"sub" ANY, "0 = 0 0", difference},
    {"sub.sat.s32", "0 = 0 0", difference},
    {"mul.(lo|hi)" ANY, "0 = 0 0", multiply_add},
    {"mul.wide.(u|s)(16|32)", "wide = 0 0", multiply_add},
    {"mad.(lo|hi)" ANY, "0 = 0 0 0", multiply_add},
    {"mad.hi.sat.s32", "0 = 0 0 0", multiply_add},
    {"mad.wide.(u|s)(16|32)", "wide = 0 0 wide", multiply_add},
    {"mul24.(lo|hi).(u|s)32", "0 = 0 0", multiply_add_24},
    {"mad24.(lo.u|lo.s|hi.u|hi.s|hi.sat.s)32", "0 = 0 0 0", multiply_add_24},
    {"div" ANY, "0 = 0 0", quotient},
    {"rem" ANY, "0 = 0 0", remainder_of},
    {"abs.s(16|32|64)", "0 = 0", absolute},
    {"neg.s(16|32|64)", "0 = 0", negative},
    {"(min|max).(u|s)(16|32|64|16x2)", "0 = 0 0", extreme},
    {"(min|max).relu.s(32|16x2)", "0 = 0 0", extreme},
    {"sad" ANY, "0 = 0 0 0", absolute_difference},
    {"dp4a.(u|s)32.(u|s)32", "b32 = b32 b32 b32", dot_product_4},
    {"dp2a.(lo|hi).(u|s)32.(u|s)32", "b32 = b32 b32 b32", dot_product_2},

    {"add.cc" CARRIED " $r, $a, $b" GET_CARRY, "0 0 = 0 0", add_carry},
    {SET_CARRY("$c") "addc.cc" CARRIED " $r, $a, $b" GET_CARRY, "0 0 = 0 0 pred", add_carry},
    {SET_CARRY("$c") "addc" CARRIED " $r, $a, $b" GET_CARRY, "0 0 = 0 0 pred", add_keeping_carry},
    {"sub.cc" CARRIED " $r, $a, $b" GET_BORROW, "0 0 = 0 0", subtract_borrow},
    {SET_BORROW("$c") "subc.cc" CARRIED " $r, $a, $b" GET_BORROW, "0 0 = 0 0 pred",
     subtract_borrow},
    {SET_BORROW("$c") "subc" CARRIED " $r, $a, $b", "0 = 0 0 pred", subtract_borrow},
    {"mad.(lo|hi).cc" CARRIED " $r, $a, $b, $c" GET_CARRY, "0 0 = 0 0 0", multiply_add_carry},
    {SET_CARRY("$d") "madc.(lo|hi).cc" CARRIED " $r, $a, $b, $c" GET_CARRY, "0 0 = 0 0 0 pred",
     multiply_add_carry},
    {SET_CARRY("$d") "madc.(lo|hi)" CARRIED " $r, $a, $b, $c", "0 = 0 0 0 pred",
     multiply_add_carry},
};

int main(int argc, char **argv) {
    return RUN_FAMILY(rows, 4, argc, argv);
}
