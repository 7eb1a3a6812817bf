/* Logic, shifts, bit fields and moves. */
#include "isa/harness/family.h"

#include <stdlib.h>
#include <string.h>

static wide logic(trial *t) {
    if (HAS(t, and)) return t->a & t->b;
    return HAS(t, or) ? t->a | t->b : t->a ^ t->b;
}

static wide complement(trial *t) {
    return ~t->a;
}

static wide is_zero(trial *t) {
    return t->a == 0;
}

static wide lookup(trial *t) {
    unsigned long table = strtoul(strstr(t->form->code.bytes, "0x"), NULL, 16);
    wide result = 0;
    for (int entry = 0; entry < 8; entry++)
        if (table >> entry & 1)
            result |= (entry & 4 ? t->a : ~t->a) & (entry & 2 ? t->b : ~t->b) &
                      (entry & 1 ? t->c : ~t->c);
    bool any = low_bits(result, 32) != 0;
    t->second = HAS(t, and) ? any && t->d : any || t->d;
    return result;
}

static wide shift(trial *t) {
    /* When ptxas folds a 16-bit shift of constants, it cuts the count to 16 bits too. */
    t->unspecified = t->type->bits == 16 && t->b > UINT16_MAX;
    wide count = clamp(t->b, 0, t->type->bits);
    return HAS(t, shl) ? (wide)((unsigned_wide)t->a << count) : t->a >> count;
}

static wide shift_amount(const trial *t, wide count) {
    return HAS(t, clamp) ? clamp(count, 0, 32) : count & 31;
}

static wide funnel_shift(trial *t) {
    wide both = t->b << 32 | t->a;
    return HAS(t, l) ? both << shift_amount(t, t->c) >> 32 : both >> shift_amount(t, t->c);
}

static wide population(trial *t) {
    wide count = 0;
    for (wide rest = t->a; rest != 0; rest >>= 1) count += rest & 1;
    return count;
}

/* -1 where there is none. */
static int highest_bit(wide value) {
    int position = -1;
    for (; value != 0; value >>= 1) position++;
    return position;
}

static wide leading_zeros(trial *t) {
    return bits_of(t, 0) - 1 - highest_bit(t->a);
}

static wide find_highest(trial *t) {
    int position = highest_bit(t->a < 0 ? ~t->a : t->a);
    return HAS(t, shiftamt) && position >= 0 ? bits_of(t, 0) - 1 - position : position;
}

static wide find_nth(trial *t) {
    wide offset = extend(t->c, 32, true);
    t->unspecified = t->b > 31;
    if (t->unspecified) return 0;
    if (offset == INT32_MIN) return 0; /* as a GPU has it */
    if (offset == 0) return t->a >> t->b & 1 ? t->b : -1;
    int step = offset > 0 ? 1 : -1;
    for (wide position = t->b; position >= 0 && position < 32; position += step) {
        if (t->a >> position & 1) offset -= step;
        if (offset == 0) return position;
    }
    return -1;
}

static wide reverse(trial *t) {
    wide result = 0;
    for (int i = 0; i < t->type->bits; i++) result = result << 1 | (t->a >> i & 1);
    return result;
}

/* The manual takes the low byte of a start or a length. A GPU does so for 32-bit types only. */
static int field_bound(const trial *t, wide value) {
    return (int)clamp(t->type->bits == 32 ? value & 0xff : value, 0, t->type->bits);
}

static wide extract_field(trial *t) {
    return extend(t->a >> field_bound(t, t->b), field_bound(t, t->c), is_signed(t, 0));
}

static wide insert_field(trial *t) {
    int start = field_bound(t, t->c);
    if (start == t->type->bits) return t->b;
    wide mask = (wide)low_bits(-1, field_bound(t, t->d)) << start;
    return (t->b & ~mask) | (t->a << start & mask);
}

static wide bit_mask(trial *t) {
    return (wide)low_bits(-1, (int)shift_amount(t, t->b)) << shift_amount(t, t->a);
}

static wide extend_field(trial *t) {
    return extend(t->a, (int)shift_amount(t, t->b), is_signed(t, 0));
}

/* The manual's table of modes, as the selectors that the plain form would take. */
static wide permute_selectors(const trial *t) {
    int choice = (int)(t->c & 3);
    if (HAS(t, f4e)) return (int[]){0x3210, 0x4321, 0x5432, 0x6543}[choice];
    if (HAS(t, b4e)) return (int[]){0x5670, 0x6701, 0x7012, 0x0123}[choice];
    if (HAS(t, rc8)) return (int[]){0x0000, 0x1111, 0x2222, 0x3333}[choice];
    if (HAS(t, ecl)) return (int[]){0x3210, 0x3211, 0x3222, 0x3333}[choice];
    if (HAS(t, ecr)) return (int[]){0x0000, 0x1110, 0x2210, 0x3210}[choice];
    if (HAS(t, rc16)) return (int[]){0x1010, 0x3232, 0x1010, 0x3232}[choice];
    return t->c;
}

static wide permute(trial *t) {
    wide result = 0;
    for (int i = 0; i < 4; i++) {
        wide selector = permute_selectors(t) >> 4 * i;
        wide byte = extend((t->b << 32 | t->a) >> 8 * (selector & 7), 8, true);
        result |= (wide)low_bits(selector & 8 ? byte >> 7 : byte, 8) << 8 * i;
    }
    return result;
}

static wide copy(trial *t) {
    t->exact_nan = true;
    return t->a;
}

static wide pack(trial *t) {
    int bits = t->form->operands[0].type->bits;
    return ((t->d << bits | t->c) << bits | t->b) << bits | t->a;
}

static wide unpack(trial *t) {
    t->second = t->a >> (bits_of(t, 0) - t->type->bits);
    return t->a;
}

static const form_row rows[] = {
    {"(and|or|xor).(pred|b16|b32|b64)", "0 = 0 0", logic},
    {"(and|or|xor).pred $r, (|!)$a, !$b", "0 = 0 0", logic},
    {"not.(pred|b16|b32|b64)", "0 = 0", complement},
    {"cnot.b(16|32|64)", "0 = 0", is_zero},
    {"lop3.b32 $r, $a, $b, $c, 0x(0|1|6|8|c|f)(0|2|4|9|a|f)", "0 = 0 0 0", lookup},
    {"lop3.(and|or).b32 $r|$s, $a, $b, $c, 0x(80|96), $d", "0 pred = 0 0 0 pred", lookup},
    {"shl.b(16|32|64)", "0 = 0 count", shift},
    {"shr.(b|u|s)(16|32|64)", "0 = 0 count", shift},
    {"shf.(l|r).(clamp|wrap).b32", "0 = 0 0 count", funnel_shift},
    {"popc.b(32|64)", "u32 = 0", population},
    {"clz.b(32|64)", "u32 = 0", leading_zeros},
    {"bfind(|.shiftamt).(u|s)(32|64)", "u32 = 0", find_highest},
    {"fns.b32", "0 = 0 count count", find_nth},
    {"brev.b(32|64)", "0 = 0", reverse},
    {"bfe.(u|s)(32|64)", "0 = 0 count count", extract_field},
    {"bfi.b(32|64)", "0 = 0 0 count count", insert_field},
    {"bmsk.(clamp|wrap).b32", "0 = count count", bit_mask},
    {"szext.(clamp|wrap).(u|s)32", "0 = 0 count", extend_field},
    {"prmt.b32(|.f4e|.b4e|.rc8|.ecl|.ecr|.rc16)", "0 = 0 0 0", permute},
    {"mov.(pred|b16|b32|b64|u16|u32|u64|s16|s32|s64|f32|f64)", "0 = 0", copy},
    {"mov.b16 $r, {$a, $b}", "0 = b8 b8", pack},
    {"mov.b32 $r, {$a, $b}", "0 = b16 b16", pack},
    {"mov.b64 $r, {$a, $b}", "0 = b32 b32", pack},
    {"mov.b32 $r, {$a, $b, $c, $d}", "0 = b8 b8 b8 b8", pack},
    {"mov.b64 $r, {$a, $b, $c, $d}", "0 = b16 b16 b16 b16", pack},
    {"mov.b16 {$r, $s}, $a", "b8 b8 = 0", unpack},
    {"mov.b32 {$r, $s}, $a", "b16 b16 = 0", unpack},
    {"mov.b64 {$r, $s}, $a", "b32 b32 = 0", unpack},
    {"mov.b32 {$r, _, _, $s}, $a", "b8 b8 = 0", unpack},
    {"mov.b64 {$r, _, _, $s}, $a", "b16 b16 = 0", unpack},
};

int main(int argc, char **argv) {
    return RUN_FAMILY(rows, 4, argc, argv);
}
