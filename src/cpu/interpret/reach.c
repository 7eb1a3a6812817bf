/* From a kernel's addresses to host memory. Nothing is touched without passing through here. */
#include "cpu/interpret/machine.h"

static bool holds(const reach *memory, uint64_t address) {
    return address - memory->address < memory->size;
}

static reach shared_reach(const interpreter *self, const ir_shared_variable *variable,
                          uint32_t size) {
    return (reach){SHARED_WINDOW + variable->address, size,
                   .host = self->shared.start + variable->offset};
}

static reach look_in_shared(const interpreter *self, uint64_t address) {
    const ir_program *program = self->program;
    for (uint32_t i = 0; i < program->shared.count; i++) {
        reach found = shared_reach(self, &program->shared.items[i], program->shared.items[i].size);
        if (holds(&found, address)) return found;
    }
    return shared_reach(self, &program->dynamic_shared, self->launch->dynamic_shared_bytes);
}

static reach look_up(const interpreter *self, uint64_t address) {
    const kernel_launch *launch = self->launch;
    uint64_t window = address & ~(uint64_t)UINT32_MAX;
    if (window == SHARED_WINDOW) return look_in_shared(self, address);
    if (window == LOCAL_WINDOW)
        return (reach){window, self->program->local_bytes, self->local.start,
                       .lane_stride = self->local_stride};
    if (window == PARAM_WINDOW)
        return (reach){window, self->program->param_bytes, (uint8_t *)launch->params, 0, true,
                       true};
    memory_region region;
    if (!launch->memory.find(launch->memory.self, address, &region)) return (reach){0};
    return (reach){region.address, region.size, region.host, 0, true, region.read_only};
}

static const reach *known_reach(interpreter *self, uint64_t address) {
    for (uint32_t i = 0; i < self->reach_count; i++) {
        if (holds(&self->reaches[i], address)) return &self->reaches[i];
    }
    reach found = look_up(self, address);
    if (!holds(&found, address)) return NULL;
    uint32_t place = self->reach_count < KNOWN_REACHES ? self->reach_count++
                                                       : self->next_reach++ % KNOWN_REACHES;
    self->reaches[place] = found;
    return &self->reaches[place];
}

const reach *find_reach(interpreter *self, uint64_t address, ir_space space, access_kind kind) {
    const reach *found = known_reach(self, address);
    if (!found || (space == SPACE_GLOBAL && !found->is_global)) return NULL;
    return kind != TO_READ && found->read_only ? NULL : found;
}

uint8_t *checked_host(interpreter *self, const lane_access *access, const reach **found) {
    const reach *memory = *found = find_reach(self, access->address, access->space, access->kind);
    uint64_t offset = memory ? access->address - memory->address : 0;
    if (!memory || access->size > memory->size - offset ||
        (access->address & (access->align - 1)) != 0)
        fault_in_access(self, access);
    return memory->host + (size_t)access->lane * memory->lane_stride + offset;
}
