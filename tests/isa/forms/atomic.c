/* What atom and red compute. Each thread has a cell of its own, which starts as a;
 * kernels/atomics.ptx has the threads contend. */
#include "isa/harness/family.h"
#include "isa/harness/rounded.h"

/* An f32 sum flushes subnormals in global memory, and not in shared memory. */
static bool flushes(const trial *t) {
    return t->type->bits == 32 && !HAS(t, shared);
}

static double float_sum(const trial *t) {
    if (!flushes(t)) return t->x + t->y;
    return flush_subnormal(t->type,
                           flush_subnormal(t->type, t->x) + flush_subnormal(t->type, t->y));
}

static wide updated(const trial *t) {
    if (t->type->kind == KIND_FLOAT) return rounded_once(t, float_sum);
    if (HAS(t, add)) return t->a + t->b;
    if (HAS(t, and)) return t->a & t->b;
    if (HAS(t, or)) return t->a | t->b;
    if (HAS(t, xor)) return t->a ^ t->b;
    if (HAS(t, inc)) return t->a >= t->b ? 0 : t->a + 1;
    if (HAS(t, dec)) return t->a == 0 || t->a > t->b ? t->b : t->a - 1;
    if (HAS(t, exch)) return t->b;
    if (HAS(t, cas)) return t->a == t->b ? t->c : t->a;
    return (t->a < t->b) == HAS(t, min) ? t->a : t->b;
}

static wide atomic(trial *t) {
    t->second = t->a;
    return updated(t);
}

#define SPACE "<.global||.shared|>"
#define CELL "[<cell|cell|shared_cell|generic_shared_cell>]"
#define AROUND(update) "st" SPACE ".b$w " CELL ", $a; " update "; ld" SPACE ".b$w $r, " CELL
#define ATOM(operation, operands) AROUND("atom" SPACE operation " $s, " CELL ", " operands)
#define RED(operation) AROUND("red" SPACE operation " " CELL ", $b")
#define BOTH(operation)                                                                            \
    {ATOM(operation, "$b"), "0 0 = 0 0", atomic}, {                                                \
        RED(operation), "0 = 0 0", atomic                                                          \
    }

static const form_row rows[] = {
    BOTH(".add.(u32|s32|u64)"),
    BOTH(".add.(f32|f64)"),
    BOTH(".add.noftz.(f16|f16x2|bf16|bf16x2)"),
    BOTH(".(min|max).(u|s)(32|64)"),
    BOTH(".(and|or|xor).b(32|64)"),
    BOTH(".(inc|dec).u32"),
    {ATOM(".exch.b(32|64)", "$b"), "0 0 = 0 0", atomic},
    {ATOM(".cas.b(16|32|64)", "$b, $c"), "0 0 = 0 0 0", atomic},
    {ATOM(".(relaxed.cta|acquire.gpu|release.sys|acq_rel.gpu|sys).add.u32", "$b"), "0 0 = 0 0",
     atomic},
    {RED(".(relaxed.gpu|release.cta).max.s32"), "0 = 0 0", atomic},
};

int main(int argc, char **argv) {
    return RUN_FAMILY(rows, 1, argc, argv);
}
