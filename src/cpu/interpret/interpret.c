/* Sets an interpreter up for a launch, and runs its blocks one after another. */
#include "base/os.h"
#include "cpu/interpret/machine.h"

#include <stdio.h>
#include <stdlib.h>

enum { SPARE_ROW_BYTES = 8 * MAX_BLOCK_THREADS };

interpreter *interpreter_create(uint32_t worker) {
    interpreter *self = calloc(1, sizeof *self);
    if (!self) return NULL;
    self->worker = worker;
    self->loops = &portable_lane_loops;
#ifdef HAS_AVX2_LANE_LOOPS
    if (os_has_avx2()) self->loops = &avx2_lane_loops;
#endif
    return self;
}

void interpreter_destroy(interpreter *self) {
    if (!self) return;
    free(self->frame.allocation);
    free(self->shared.allocation);
    free(self->local.allocation);
    free(self);
}

/* Storage is kept for the next launch, unless it is far more than that needs. Fresh storage
 * is zeroed, so that a kernel never sees the host's data. */
static void reserve(interpreter *self, storage *room, size_t size) {
    enum { ALWAYS_KEPT = 4 << 20 };
    if (room->start && size <= room->size && (room->size <= ALWAYS_KEPT || size > room->size / 4))
        return;
    free(room->allocation);
    *room = (storage){.allocation = calloc(1, size + CACHE_LINE + 2 * (size_t)STORAGE_MARGIN),
                      .size = size};
    if (!room->allocation) {
        text_add(self->report, "out of host memory: a block of kernel \"%s\" needs %llu bytes",
                 self->program->kernel_name, (unsigned long long)size);
        end_launch(self, OUTCOME_OUT_OF_MEMORY);
    }
    room->start = (uint8_t *)room->allocation + STORAGE_MARGIN + CACHE_LINE -
                  (uintptr_t)room->allocation % CACHE_LINE;
}

static void number_threads(interpreter *self) {
    const uint32_t *block = self->program->block;
    if (memcmp(self->numbered_for, block, sizeof self->numbered_for) == 0) return;
    memcpy(self->numbered_for, block, sizeof self->numbered_for);
    uint32_t index[3] = {0, 0, 0};
    for (uint32_t lane = 0; lane < self->program->lanes; lane++) {
        for (int axis = 0; axis < 3; axis++) self->indices.along[axis][lane] = index[axis];
        for (int axis = 0; axis < 3 && ++index[axis] == block[axis]; axis++) index[axis] = 0;
    }
}

static void prepare(interpreter *self) {
    const ir_program *program = self->program = self->launch->program;
    self->is_prepared = false;
    self->values = program->values.items;
    self->threads = program->block[0] * program->block[1] * program->block[2];
    self->warps = program->lanes / WARP_SIZE;
    self->local_stride = local_stride_of(program);
    for (uint32_t warp = 0; warp < MAX_BLOCK_WARPS; warp++)
        self->all_lanes.warps[warp] =
            warp < self->warps ? (uint32_t)low_bits(self->threads - warp * WARP_SIZE) : 0;
    reserve(self, &self->frame, (size_t)program->frame_bytes + SPARE_ROW_BYTES);
    reserve(self, &self->shared,
            (size_t)program->dynamic_shared.offset + self->launch->dynamic_shared_bytes);
    reserve(self, &self->local, (size_t)self->local_stride * self->threads);
    self->spare_row = self->frame.start + program->frame_bytes;
    self->reach_count = 0;
    number_threads(self);
    for (uint32_t i = 0; i < program->constants.count; i++) {
        const ir_value_info *constant = &self->values[program->constants.items[i]];
        self->loops->fill(self->frame.start + constant->offset, constant->wide, constant->bits, 1);
    }
    self->serial = self->launch->serial;
    self->is_prepared = true;
}

static void run_blocks(interpreter *self, block_function *run, uint64_t first, uint64_t count) {
    bool begins_launch = !self->is_prepared || self->serial != self->launch->serial;
    if (begins_launch) prepare(self);
    const uint32_t *grid = self->launch->grid;
    uint32_t *index = self->block_index;
    index[0] = (uint32_t)(first % grid[0]);
    index[1] = (uint32_t)(first / grid[0] % grid[1]);
    index[2] = (uint32_t)(first / grid[0] / grid[1]);
    for (; count > 0; count--, begins_launch = false) {
        run(self, begins_launch);
        for (int axis = 0; axis < 3 && ++index[axis] == grid[axis]; axis++) index[axis] = 0;
    }
}

kernel_outcome interpret_blocks(interpreter *self, const kernel_launch *launch, block_function *run,
                                uint64_t first, uint64_t count, text_buffer *report) {
    self->launch = launch;
    self->report = report;
    self->outcome = OUTCOME_DONE;
    self->has_printed = false;
    jmp_buf abort;
    self->abort = &abort;
    if (setjmp(abort) == 0) run_blocks(self, run, first, count);
    if (self->has_printed) fflush(stdout);
    return self->outcome;
}
