/* What the warp-wide instructions compute, among all lanes and among some. */
#include "isa/harness/family.h"

static bool is_active(const trial *t, int lane) {
    return t->active >> lane & 1;
}

static wide shuffle(trial *t) {
    int offset = (int)(t->b & 31);
    int segment = (int)(t->c >> 8 & 31);
    int bound = (t->lane & segment) | ((int)(t->c & 31) & ~segment);
    int source = (t->lane & segment) | (offset & ~segment);
    if (HAS(t, up)) source = t->lane - offset;
    if (HAS(t, down)) source = t->lane + offset;
    if (HAS(t, bfly)) source = t->lane ^ offset;
    t->second = HAS(t, up) ? source >= bound : source <= bound;
    if (!t->second) source = t->lane;
    t->unspecified = !is_active(t, source);
    return t->warp_a[source];
}

static uint32_t lanes_with(const trial *t, uint64_t value) {
    uint32_t lanes = 0;
    for (int lane = 0; lane < WARP_SIZE; lane++)
        lanes |= (uint32_t)(t->warp_a[lane] == value) << lane;
    return lanes & t->active;
}

static wide vote(trial *t) {
    uint32_t ayes = lanes_with(t, !t->form->operands[0].negated);
    if (HAS(t, all)) return ayes == t->active;
    if (HAS(t, any)) return ayes != 0;
    return HAS(t, uni) ? ayes == 0 || ayes == t->active : ayes;
}

static wide match(trial *t) {
    uint32_t same = lanes_with(t, (uint64_t)t->a);
    t->second = same == t->active;
    return HAS(t, any) || t->second ? same : 0;
}

static wide combine(const trial *t, wide left, wide right) {
    if (HAS(t, add)) return left + right;
    if (HAS(t, and)) return left & right;
    if (HAS(t, or)) return left | right;
    if (HAS(t, xor)) return left ^ right;
    return (left < right) == HAS(t, min) ? left : right;
}

static wide reduce(trial *t) {
    wide total = t->a;
    for (int lane = 0; lane < WARP_SIZE; lane++)
        if (lane != t->lane && is_active(t, lane))
            total = combine(t, total, extend(t->warp_a[lane], 32, is_signed(t, 0)));
    return total;
}

/* The usual bounds of a shuffle, which random values of c seldom are. */
static wide shuffle_whole_warp(trial *t) {
    t->c = HAS(t, up) ? 0 : 31;
    return shuffle(t);
}

static const form_row rows[] = {
    {"shfl.sync.(up|down|bfly|idx).b32 $r|$s, $a, $b, $c, $m", "0 pred = 0 count 0", shuffle},
    {"shfl.sync.<up|down|bfly|idx>.b32 $r, $a, $b, <0|31|31|31>, $m", "0 = 0 count",
     shuffle_whole_warp},
    {"vote.sync.(all|any|uni).pred $r, (|!)$a, $m", "0 = pred", vote},
    {"vote.sync.ballot.b32 $r, (|!)$a, $m", "0 = pred", vote},
    {"match.(any|all).sync.b(32|64) $r, $a, $m", "b32 = 0", match},
    {"match.any.sync.b32 $r, $a, $m", "b32 = count", match},
    {"match.all.sync.b(32|64) $r|$s, $a, $m", "b32 pred = 0", match},
    {"redux.sync.(add|min|max).(u|s)32 $r, $a, $m", "0 = 0", reduce},
    {"redux.sync.(and|or|xor).b32 $r, $a, $m", "0 = 0", reduce},
};

int main(int argc, char **argv) {
    return RUN_FAMILY(rows, 6, argc, argv);
}
