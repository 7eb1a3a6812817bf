/* Stores and atomics. They come after all of a row's checks and loads, in their own order. */
#include "cpu/native/translate/translate.h"

void translate_store(translator *t, const ir_op *op) {
    pending_store store = {op, .memory = locate(t, op, address_form(t, op), (overreach){0})};
    form *data = input_form(t, op, 2);
    if (is_row_uniform(&data->shape)) store.scalar = first_lane_of(t, data);
    if (op->access.size < 4 && store.memory.stride == op->access.size)
        data =
            apply(t, OP_AND, data, constant_form(t, false, low_bits(8U * op->access.size)), NULL);
    memcpy(store.parts, parts_of(t, data), sizeof store.parts);
    index_lanes(t, &store.memory);
    LIST_ADD(&t->g->forms, t->stores, store);
}

static void store_at(translator *t, const pending_store *store, int64_t offset, node data,
                     node mask) {
    add_node(t->c, (instruction){.code = N_STORE,
                                 .size = store->op->access.size,
                                 .is_private = store->op->access.space == SPACE_SHARED,
                                 .in = {store->memory.pointer, data, mask},
                                 .number = store->op->access.offset + offset});
}

static void store_run(translator *t, const pending_store *store) {
    bool wide = store->op->access.size == 8;
    int64_t step = (int64_t)(t->g->vector_lanes >> wide) * store->op->access.size;
    for (uint32_t part = 0; part < parts_in(t, wide); part++)
        store_at(t, store, part * step, store->parts[part], running_mask(t, wide, part));
}

/* How many stores from this one on fill each lane's record of two or four words; or 0. */
static uint32_t fields_of_record(const translator *t, uint32_t first) {
    const pending_store *stores = &t->stores.items[first];
    int64_t stride = stores->memory.stride;
    uint32_t fields = (uint32_t)(stride / 4);
    if (t->is_partial || (stride != 8 && stride != 16) || first + fields > t->stores.count)
        return 0;
    for (uint32_t i = 0; i < fields; i++) {
        const ir_op *op = stores[i].op;
        if (op->code != OP_STORE || op->access.size != 4 || stores[i].memory.stride != stride ||
            stores[i].memory.pointer != stores->memory.pointer ||
            op->access.offset != stores->op->access.offset + 4 * i)
            return 0;
    }
    return fields;
}

/* Vector `which` of the records that every `step`th of the fields make. */
static node zipped(coder *c, const pending_store *fields, uint32_t count, uint32_t step,
                   uint32_t part, uint32_t which) {
    if (count == 1) return fields->parts[part];
    node even = zipped(c, fields, count / 2, 2 * step, part, which / 2);
    node odd = zipped(c, fields + step, count / 2, 2 * step, part, which / 2);
    return vector(c, which % 2 ? N_ZIP_HIGH : N_ZIP_LOW, false, even, odd);
}

static void store_records(translator *t, const pending_store *fields, uint32_t count) {
    for (uint32_t i = 0; i < t->g->parts * count; i++)
        store_at(t, fields, (int64_t)i * t->c->target->vector_bytes,
                 zipped(t->c, fields, count, 1, i / count, i % count), 0);
}

/* Additions of the same to the same come to one. */
static bool adds_at_once(const pending_store *store) {
    const ir_op *op = store->op;
    return op->code == OP_ATOMIC && op->mode == ATOMIC_ADD && op->result_count == 0 &&
           store->scalar && store->memory.is_affine && store->memory.stride == 0;
}

static void serve_each_lane(translator *t, const pending_store *store) {
    coder *c = t->c;
    const ir_op *op = store->op;
    bool wide = op->access.size == 8, is_atomic = op->code == OP_ATOMIC;
    for (uint32_t part = 0; part < t->g->parts; part++)
        put(c, set_part(t->g, offsetof(native_state, indices), part), store->memory.indices[part]);
    for (uint32_t part = 0; part < parts_in(t, wide) && !store->scalar; part++)
        put(c, set_part(t->g, offsetof(native_state, data), part), store->parts[part]);

    instruction each = {.code = N_EACH_LANE,
                        .result = SCALAR,
                        .wide = wide,
                        .size = op->access.size,
                        .scale = (uint8_t)store->memory.scale,
                        .condition = (uint8_t)(is_atomic ? op->mode : ATOMIC_EXCHANGE),
                        .is_private = op->access.space > SPACE_GLOBAL,
                        .in = {store->memory.pointer, running_bits(t), store->scalar},
                        .number = op->access.offset};
    if (op->result_count > 0)
        each.place = (frame_place){offset_in_frame(t->g, op->operands[0]), 0, op->access.size};
    if (adds_at_once(store)) {
        node count = scalar(c, OP_COUNT_BITS, false, each.in[1], 0);
        each.in[1] = constant(c, 1);
        each.in[2] = scalar(c, OP_MUL, wide, store->scalar, count);
    }
    add_node(c, each);
}

static void emit_store(translator *t, const pending_store *store) {
    const row_memory *memory = &store->memory;
    uint32_t size = store->op->access.size;
    bool is_plain = store->op->code == OP_STORE && memory->is_affine;
    if (is_plain && memory->stride == 0 && store->scalar) {
        store_at(t, store, 0, store->scalar, 0);
    } else if (is_plain && memory->stride == size && (size >= 4 || !t->is_partial)) {
        store_run(t, store);
    } else {
        serve_each_lane(t, store);
    }
}

void emit_stores(translator *t) {
    t->c->part = t->g->parts - 1;
    for (uint32_t i = 0; i < t->stores.count;) {
        uint32_t fields = fields_of_record(t, i);
        if (fields) store_records(t, &t->stores.items[i], fields);
        if (!fields) emit_store(t, &t->stores.items[i]);
        i += MAX(fields, 1);
    }
    t->c->part = t->stores.count = 0;
}
