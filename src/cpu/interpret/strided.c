#include "cpu/interpret/strided.h"

/* A box of lanes that holds the running ones: `rows` of `length` in each of `layers`. */
typedef struct {
    uint32_t first_lane;
    uint32_t extent[3];
    int64_t stride[3]; /* of the index; 0 where the extent is 1 */
    uint32_t first_step;
} lane_box;

static bool is_linear(const uint32_t *block, const int32_t *stride) {
    return (block[1] == 1 || stride[1] == (int64_t)stride[0] * block[0]) &&
           (block[2] == 1 || stride[2] == (int64_t)stride[0] * block[0] * block[1]);
}

static lane_box box_around_running(const interpreter *self, const int32_t *stride) {
    const uint32_t *block = self->program->block;
    uint32_t first = self->running.first_lane;
    uint32_t last = self->running.last_lane;
    if (is_linear(block, stride))
        return (lane_box){
            first, {last - first + 1, 1, 1}, {stride[0]}, (uint32_t)stride[0] * first};
    if (block[2] > 1)
        return (lane_box){0, {block[0], block[1], block[2]}, {stride[0], stride[1], stride[2]}, 0};
    uint32_t top = self->indices.along[1][first];
    uint32_t rows = self->indices.along[1][last] - top + 1;
    return (lane_box){
        top * block[0], {block[0], rows, 1}, {stride[0], stride[1]}, (uint32_t)stride[1] * top};
}

/* The box's addresses: first + scale * (a step of the index, from `least` to `most`). */
typedef struct {
    uint64_t first;
    int64_t scale, least, most;
} address_span;

static bool span_of(const interpreter *self, const ir_op *op, const lane_box *box,
                    address_span *span) {
    enum { LARGEST_SCALE = 1 << 24 };
    uint64_t base = read_lane(self, op_input(op, 0), 0) + (uint64_t)op->access.offset;
    uint32_t index =
        box->first_step + (uint32_t)(op->wide ? read_lane(self, op_input(op, 1), 0) : base);
    bool is_signed = op->spread && op->spread->index_is_signed;
    int64_t widened = is_signed ? sign_extend(index, 32) : index;
    *span = (address_span){.scale = op->wide && op->spread ? op->spread->scale : 1};
    span->first = (op->wide ? base : window_of(op)) + (uint64_t)span->scale * (uint64_t)widened;
    for (int axis = 0; axis < 3; axis++) {
        int64_t across = box->stride[axis] * (box->extent[axis] - 1);
        *(across < 0 ? &span->least : &span->most) += across;
    }
    return widened + span->least >= (is_signed ? INT32_MIN : 0) &&
           widened + span->most <= (is_signed ? INT32_MAX : (int64_t)UINT32_MAX) &&
           span->scale >= -LARGEST_SCALE && span->scale <= LARGEST_SCALE;
}

/* Returns the first lane's host memory, or NULL. */
static uint8_t *check_span(interpreter *self, const ir_op *op, const lane_box *box,
                           const address_span *span) {
    uint64_t strides =
        (uint64_t)span->scale * (uint64_t)(box->stride[0] | box->stride[1] | box->stride[2]);
    if ((span->first | strides) & (op->access.align - 1U)) return NULL;
    int64_t lowest = span->scale * (span->scale < 0 ? span->most : span->least);
    int64_t highest = span->scale * (span->scale < 0 ? span->least : span->most);
    uint64_t start = span->first + (uint64_t)lowest;
    const reach *memory = find_reach(self, start, (ir_space)op->access.space,
                                     op->code == OP_LOAD ? TO_READ : TO_WRITE);
    if (!memory || memory->lane_stride) return NULL;
    uint64_t room = memory->size - (start - memory->address);
    return (uint64_t)(highest - lowest) + op->access.size <= room
               ? memory->host + (span->first - memory->address)
               : NULL;
}

bool access_strided(interpreter *self, const ir_op *op, uint8_t *results) {
    static const int32_t uniform[3] = {0, 0, 0};
    lane_box box = box_around_running(self, op->spread ? op->spread->stride : uniform);
    uint32_t layer = box.extent[0] * box.extent[1];
    bool is_load = op->code == OP_LOAD;
    if (!is_load &&
        (self->running.count != layer * box.extent[2] || !self->values[op_input(op, 2)].varying))
        return false;
    address_span span;
    uint8_t *host = span_of(self, op, &box, &span) ? check_span(self, op, &box, &span) : NULL;
    if (!host) return false;

    uint8_t *lanes = is_load ? results : lane_at(self, op_input(op, 2), 0);
    for (uint32_t z = 0; z < box.extent[2]; z++) {
        memory_grid grid = {host + span.scale * box.stride[2] * z,
                            (ptrdiff_t)(span.scale * box.stride[0]),
                            (ptrdiff_t)(span.scale * box.stride[1]),
                            box.extent[0],
                            box.extent[1],
                            op->access.size};
        uint8_t *first =
            lanes + (size_t)(box.first_lane + z * layer) * (op->access.size == 8 ? 8 : 4);
        if (is_load) self->loops->load_grid(first, &grid);
        if (!is_load) self->loops->store_grid(first, &grid);
    }
    return true;
}
