/* An instruction form, as a family's table describes it and as its reference sees it. */
#pragma once

#include "text.h"
#include "types.h"

enum { MAX_OPERANDS = 4, MAX_RESULTS = 2, MAX_TYPES = 4, WARP_SIZE = 32 };

/* The opcodes and modifiers that references ask about. */
/* clang-format off */
#define WORDS(X)                                                                                   \
    X(add) X(sub) X(mul) X(div) X(rem) X(min) X(max) X(abs) X(neg) X(and) X(or) X(xor) X(inc)      \
    X(dec) X(cas) X(exch) X(cvt) X(rcp) X(sqrt) X(sin) X(lo) X(hi) X(wide) X(sat) X(relu) X(ftz)   \
    X(satfinite) X(approx) X(rna) X(rz) X(rm) X(rp) X(rni) X(rzi) X(rmi) X(rpi) X(NaN) X(xorsign)  \
    X(eq) X(ne) X(lt) X(le) X(gt) X(ge) X(ls) X(hs) X(equ) X(neu) X(ltu) X(leu) X(gtu) X(geu)      \
    X(num) X(nan) X(finite) X(infinite) X(number) X(notanumber) X(normal) X(clamp) X(l)            \
    X(shiftamt) X(f4e) X(b4e) X(rc8) X(ecl) X(ecr) X(rc16) X(po) X(shr7) X(shr15) X(shared)        \
    X(up) X(down) X(bfly) X(all) X(any) X(uni) X(u4) X(s4) X(u2) X(s2) X(bfe) X(bfi) X(shl)
/* clang-format on */

#define WORD_ENUM(word) WORD_##word,
enum { WORDS(WORD_ENUM) WORD_COUNT };

/* Whether the form's text has this word. */
#define HAS(trial, word) ((trial)->form->words[WORD_##word])

typedef struct {
    const type *type;
    bool negated;         /* written after ! or - */
    const char *selector; /* what follows its dot, as in $a.b0, or NULL */
} operand;

typedef struct {
    text code;
    bool words[WORD_COUNT];
    const type *types[MAX_TYPES]; /* those that the code names, in order */
    operand operands[MAX_OPERANDS], results[MAX_RESULTS];
    int operand_count, result_count;
} form;

/* What one thread gives an instruction. With a packed result, a trial is about one element
 * and holds that element of each packed operand. */
typedef struct {
    const form *form;
    const type *type; /* of the first result */
    wide a, b, c, d;  /* integers by their value, floats by their bits */
    double x, y, z;   /* a, b and c where they are floats, after .ftz */
    int element;

    int lane;
    uint32_t active;        /* the lanes that run the instruction */
    const uint64_t *warp_a; /* the bits of a in each lane */

    /* For the reference to fill in, where they apply. */
    wide second;      /* the value of $s */
    double tolerance; /* how far a float result may be off */
    bool exact_nan;   /* a NaN result has these very bits */
    bool unspecified; /* any first result will do */
} trial;

/* One row of a family's table.
 *
 * `pattern` (see text.h) spells opcodes, which get the signature's results and operands, or
 * else whole statements with $r and $s for the results and $a to $d for the operands. $w is
 * the width of $a in bits, and $m the mask of active lanes. Statements may use the registers
 * that kernel.c declares.
 *
 * `signature` lists the results' types, "=", then the operands' types. A digit stands for
 * one of the types that the code names, and "wide" for twice the first of those. */
typedef struct {
    const char *pattern;
    const char *signature;
    wide (*reference)(trial *);
} form_row;

/* The caller frees code.bytes. */
form form_of(const form_row *row, size_t index);

/* The types that the code names, by position. */
int bits_of(const trial *t, int position);
bool is_signed(const trial *t, int position);
