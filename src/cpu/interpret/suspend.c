/* Lanes that cannot go on yet step aside, so that the threads they wait for make progress. They
 * are resumed only when no other lane can run, one block at a time and in turn. */
#include "cpu/interpret/machine.h"

void reset_suspension(interpreter *self) {
    suspension *suspended = &self->suspended;
    memset(&suspended->ready, 0, sizeof suspended->ready);
    memset(&suspended->at_collective, 0, sizeof suspended->at_collective);
    suspended->barriers_in_use = suspended->last_resumed = self->polls = 0;
}

/* Most loops that could poll do not, and end before their lanes are parted for nothing. */
static void reach_polling_loop(interpreter *self, lane_set *blocked) {
    enum { YIELD_EVERY = 8 };
    bool yields = !all_are_running(self) && ++self->polls % YIELD_EVERY == 0;
    for (uint32_t warp = 0; warp < self->warps; warp++) {
        blocked->warps[warp] = yields ? self->running.lanes.warps[warp] : 0;
        self->suspended.ready.warps[warp] |= blocked->warps[warp];
    }
}

void pass_or_suspend(interpreter *self, uint32_t block) {
    const ir_op *op = self->program->blocks.items[block].first;
    lane_set blocked;
    if (!op) {
        reach_polling_loop(self, &blocked);
    } else {
        (op->code == OP_BARRIER ? reach_barrier : reach_collective)(self, op, &blocked);
    }
    bool any = false;
    FOR_EACH_LANE(lane, blocked, self->warps) {
        any = true;
        self->suspended.block[lane] = block;
        self->running.lanes.warps[lane / WARP_SIZE] &= ~(1U << lane % WARP_SIZE);
        for (uint32_t i = 0; op && i < op->input_count; i++)
            self->suspended.inputs[i][lane] = (uint32_t)read_lane(self, op_input(op, i), lane);
    }
    if (any) set_running(self, &self->running.lanes);
}

static _Noreturn void report_deadlock(interpreter *self) {
    set_running(self, &self->alive);
    uint32_t first = self->running.first_lane;
    const ir_op *op = op_suspended_at(self, first);
    uint32_t here = 0;
    const ir_op *other = NULL;
    FOR_EACH_LANE(lane, self->alive, self->warps) {
        here += op_suspended_at(self, lane) == op;
        if (op_suspended_at(self, lane) != op) other = op_suspended_at(self, lane);
    }
    text_add(self->report,
             "a %sbarrier can never complete (deadlock): of %u threads, %u wait at it",
             op->code == OP_BARRIER ? "" : "warp's ", self->threads, here);
    if (other)
        text_add(self->report, ", %u wait elsewhere (as at \"%s\" on PTX line %u)",
                 self->alive_count - here, other->origin->mnemonic, other->origin->line);
    text_add(self->report, " and %u have exited", self->threads - self->alive_count);
    fault_at(self, OUTCOME_DEADLOCK, op->origin, first);
}

/* The next block after the last one resumed, going round, at which lanes are ready. */
static uint32_t next_in_turn(interpreter *self) {
    const suspension *suspended = &self->suspended;
    uint32_t chosen = IR_EXIT;
    uint32_t nearest = UINT32_MAX;
    FOR_EACH_LANE(lane, suspended->ready, self->warps) {
        uint32_t distance = suspended->block[lane] - suspended->last_resumed - 1;
        if (distance > nearest) continue;
        nearest = distance;
        chosen = suspended->block[lane];
    }
    if (chosen == IR_EXIT) report_deadlock(self);
    return chosen;
}

uint32_t resume(interpreter *self) {
    suspension *suspended = &self->suspended;
    settle_collectives(self);
    settle_barriers(self);
    uint32_t block = suspended->last_resumed = next_in_turn(self);
    const ir_op *op = self->program->blocks.items[block].first;
    lane_set resumed = {0};
    FOR_EACH_LANE(lane, suspended->ready, self->warps) {
        if (suspended->block[lane] != block) continue;
        resumed.warps[lane / WARP_SIZE] |= 1U << lane % WARP_SIZE;
        for (uint32_t i = 0; op && i < op->result_count; i++)
            write_lane(self, op->operands[i], lane, suspended->results[i][lane]);
    }
    for (uint32_t warp = 0; warp < self->warps; warp++)
        suspended->ready.warps[warp] &= ~resumed.warps[warp];
    set_running(self, &resumed);
    return block;
}
