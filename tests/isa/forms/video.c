/* The video instructions: scalar ones on parts of a word, and the two-way and four-way ones.
 *
 * For sm_90, ptxas builds the scalar ones from other instructions, and in some corners that
 * code contradicts the manual: vadd.u32.u32.u32.sat wraps around, for one. Those corners are
 * left open here, and so is a merge into .h1, which it gets wrong throughout. */
#include "isa/harness/family.h"

#include <ctype.h>
#include <string.h>

static bool is_opcode(const trial *t, const char *name) {
    return strncmp(t->form->code.bytes, name, strlen(name)) == 0;
}

/* vset names no destination type, and is unsigned. */
static bool result_is_signed(const trial *t) {
    return !is_opcode(t, "vset") && is_signed(t, 0);
}

static bool operand_is_signed(const trial *t, int position) {
    return is_signed(t, position + !is_opcode(t, "vset"));
}

static int selected_bits(const char *selector) {
    if (!selector) return 32;
    return *selector == 'b' ? 8 : 16;
}

static int selected_start(const char *selector) {
    return selector ? selected_bits(selector) * (selector[1] - '0') : 0;
}

static wide selected_part(const trial *t, int position) {
    const char *selector = t->form->operands[position].selector;
    return extend((position == 0 ? t->a : t->b) >> selected_start(selector),
                  selected_bits(selector), operand_is_signed(t, position));
}

static bool compare(const trial *t, wide a, wide b) {
    if (a < b) return HAS(t, lt) || HAS(t, le) || HAS(t, ne);
    if (a > b) return HAS(t, gt) || HAS(t, ge) || HAS(t, ne);
    return HAS(t, eq) || HAS(t, le) || HAS(t, ge);
}

static wide primary(const trial *t, wide a, wide b) {
    if (is_opcode(t, "vadd")) return a + b;
    if (is_opcode(t, "vsub")) return a - b;
    if (is_opcode(t, "vabsdiff")) return a < b ? b - a : a - b;
    if (is_opcode(t, "vmin")) return a < b ? a : b;
    if (is_opcode(t, "vmax")) return a > b ? a : b;
    if (is_opcode(t, "vavrg")) return (a + b + (a + b >= 0)) >> 1;
    if (is_opcode(t, "vset")) return compare(t, a, b);
    wide count = HAS(t, clamp) ? clamp(b, 0, 32) : b & 31;
    return is_opcode(t, "vshl") ? extend(a * ((wide)1 << count), 34, true) : a >> count;
}

static wide merge(wide into, wide value, int start, int bits) {
    wide mask = (wide)low_bits(-1, bits) << start;
    return (into & ~mask) | (wide)low_bits(value, bits) << start;
}

static bool is_corner(const trial *t, wide value) {
    bool is_unsigned = !result_is_signed(t);
    if (HAS(t, sat) && t->form->results[0].selector) return value < 0;
    if (HAS(t, sat) && is_unsigned && value > UINT32_MAX) return true;
    if (!HAS(t, min) && !HAS(t, max)) return false;
    return value > INT32_MAX || value < (is_unsigned ? 0 : INT32_MIN);
}

static wide scalar(trial *t) {
    const char *selector = t->form->results[0].selector;
    wide value = primary(t, selected_part(t, 0), selected_part(t, 1));
    t->unspecified = is_corner(t, value);
    if (HAS(t, sat)) value = saturate(value, selected_bits(selector), result_is_signed(t));
    wide c = extend(t->c, 32, is_signed(t, 0)); /* in vset too, on a GPU */
    if (HAS(t, add)) return value + c;
    if (HAS(t, min)) return value < c ? value : c;
    if (HAS(t, max)) return value > c ? value : c;
    return merge(c, value, selected_start(selector), selected_bits(selector));
}

static wide multiply_add(trial *t) {
    const operand *operands = t->form->operands;
    bool negates_product = operands[0].negated != operands[1].negated;
    bool signed_result =
        is_signed(t, 1) || is_signed(t, 2) || negates_product || operands[2].negated;
    wide product = selected_part(t, 0) * selected_part(t, 1);
    wide c = extend(t->c, 32, signed_result);
    wide value = (negates_product ? -product : product) + (operands[2].negated ? -c : c);
    /* Where the upper bits show, ptxas takes some unsigned operands for signed ones. */
    bool has_large_unsigned =
        selected_part(t, 0) > INT32_MAX || selected_part(t, 1) > INT32_MAX || c > INT32_MAX;
    t->unspecified = has_large_unsigned && (HAS(t, sat) || HAS(t, shr7) || HAS(t, shr15));
    value = (value + HAS(t, po)) >> (7 * HAS(t, shr7) + 15 * HAS(t, shr15));
    return HAS(t, sat) ? saturate(value, 32, signed_result) : value;
}

/* A selector numbers the elements of both operands together, highest element first. */
static wide selected_element(const trial *t, int position, int ways, int element) {
    const char *selector = t->form->operands[position].selector;
    int source = selector ? selector[ways - element] - '0' : position * ways + element;
    return extend((t->b << 32 | t->a) >> 32 / ways * source, 32 / ways,
                  operand_is_signed(t, position));
}

static bool is_written(const trial *t, int element) {
    const char *mask = t->form->results[0].selector;
    if (!mask) return true;
    for (mask++; isdigit((unsigned char)*mask); mask++)
        if (*mask - '0' == element) return true;
    return false;
}

static wide parallel(trial *t) {
    int ways = strchr(t->form->code.bytes, '.')[-1] - '0';
    int bits = 32 / ways;
    wide result = t->c;
    for (int i = 0; i < ways; i++) {
        if (!is_written(t, i)) continue;
        wide value = primary(t, selected_element(t, 0, ways, i), selected_element(t, 1, ways, i));
        if (HAS(t, sat)) value = saturate(value, bits, result_is_signed(t));
        result = HAS(t, add) ? result + value : merge(result, value, bits * i, bits);
    }
    return result;
}

#define TWO "b32 = b32 b32"
#define THREE "b32 = b32 b32 b32"
#define PACKED "b32 = u16x2 u16x2 u16x2"
#define SCALAR "v(add|sub|absdiff|min|max)"
#define PARALLEL "v(add|sub|avrg|absdiff|min|max)"
#define SIGN ".(u|s)32"
#define SAME_SIGNS ".<u32.u32.u32|s32.s32.s32>"
#define SOME_SIGNS ".(u32.u32.u32|s32.s32.s32|u32.s32.s32|s32.u32.s32)"
#define ORDER ".(eq|ne|lt|le|gt|ge)"

static const form_row rows[] = {
    {SCALAR SIGN SIGN SIGN "(|.sat)", TWO, scalar},
    {"v(add|absdiff)" SOME_SIGNS " $r, $a.<b0|b1|b2|b3|h0|h1>, $b.<h1|b3|h0|b0|b1|b2>", TWO,
     scalar},
    {SCALAR SAME_SIGNS ".(add|min|max)", THREE, scalar},
    {"v(add|sub)" SAME_SIGNS ".sat.(add|min|max)", THREE, scalar},
    {"v(add|sub)" SAME_SIGNS "(|.sat) $r.(b0|b1|b2|b3|h0), $a.h0, $b.b2, $c", THREE, scalar},
    {"v(shl|shr)" SIGN SIGN ".u32(|.sat).(clamp|wrap)", "b32 = b32 count", scalar},
    {"v(shl|shr).<u32.u32|s32.s32>.u32.(clamp|wrap).add $r, $a(|.h1), $b(|.b0), $c",
     "b32 = b32 count b32", scalar},
    {"vset" SIGN SIGN ORDER, TWO, scalar},
    {"vset.<u32.u32|s32.s32>.lt.(add|min|max) $r, $a.b1, $b.h0, $c", THREE, scalar},
    {"vset.<u32.u32|s32.s32>.ge $r.(b2|h0), $a, $b, $c", THREE, scalar},
    {"vmad" SOME_SIGNS "(|.po)(|.sat)(|.shr7|.shr15)", THREE, multiply_add},
    {"vmad" SOME_SIGNS "(|.sat) $r, <-||-|>$a.h0, <|-|-|>$b.b1, <|||->$c", THREE, multiply_add},

    {PARALLEL "(2|4)" SOME_SIGNS "(|.sat|.add)", PACKED, parallel},
    {"vset(2|4).(u32.u32|s32.s32|u32.s32)" ORDER "(|.add)", PACKED, parallel},
    {"v(add|absdiff)2.s32.s32.u32(|.sat|.add) $r.<h0|h1|h10>, $a.<h32|h00|h13>, $b.<h01|h21|h22>, "
     "$c",
     PACKED, parallel},
    {"v(sub|max)4.s32.u32.s32(|.sat|.add) $r.<b0|b31|b210>, $a.<b7654|b0000|b1357>, "
     "$b.<b0123|b4152|b6666>, $c",
     PACKED, parallel},
};

int main(int argc, char **argv) {
    return RUN_FAMILY(rows, 1, argc, argv);
}
