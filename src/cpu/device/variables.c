/* The memory of a module's .global and .const variables. */
#include "base/numbers.h"
#include "cpu/device/addresses.h"
#include "cpu/device/module.h"

#include <stdlib.h>

/* Small enough that as many .const variables as a module may have all fit in its window. */
enum { CONST_GAP = 16 << 10 };

static bool needs_storage(const ptx_variable *variable) {
    return (variable->space == PTX_GLOBAL || variable->space == PTX_CONST) &&
           !variable->is_extern && ptx_types[variable->type].type_class != PTX_OPAQUE;
}

static uint64_t alignment_of(const ptx_variable *variable) {
    return MAX(variable->align, ALLOCATION_ALIGNMENT);
}

/* *used is how much of the window is taken. Returns 0 when it is full. */
static uint64_t reserve_constant(CUmodule module, const ptx_variable *variable, uint64_t *used) {
    uint64_t *window = &module->placed.const_window;
    if (!*window)
        *window = addresses_reserve(CONST_WINDOW_SIZE, CONST_WINDOW_SIZE, WIDE_ADDRESS_GAP);
    uint64_t offset = align_up(*used + CONST_GAP, alignment_of(variable));
    *used = offset + variable->size;
    module->const_bytes += (uint32_t)variable->size;
    return *window && *used <= CONST_WINDOW_SIZE ? *window + offset : 0;
}

/* The constants come first, so that addresses rise as the map likes them to. */
static bool place_space(CUmodule module, ptx_space space) {
    uint64_t window_used = 0;
    for (uint32_t i = 0; i < module->ptx->variables.count; i++) {
        const ptx_variable *variable = module->ptx->variables.items[i];
        if (variable->space != space || !needs_storage(variable)) continue;
        allocation *item = allocation_create(ALLOCATION_VARIABLE, variable->size);
        if (!item) return false;
        item->name = variable->name;
        item->region.read_only = space == PTX_CONST;
        uint64_t address =
            space == PTX_CONST
                ? reserve_constant(module, variable, &window_used)
                : addresses_reserve(variable->size, alignment_of(variable), WIDE_ADDRESS_GAP);
        if (!memory_map_add(&module->context->memory, item, address)) return false;
        module->addresses[variable->index] = address;
    }
    return true;
}

/* An initialiser may hold any variable's address, so this comes once all have one. */
static void write_initial_values(CUmodule module) {
    memory_user user;
    device_memory memory = memory_use_begin(&module->context->memory, &user);
    for (uint32_t i = 0; i < module->ptx->variables.count; i++) {
        const ptx_variable *variable = module->ptx->variables.items[i];
        memory_region region;
        if (memory.find(memory.self, module->addresses[variable->index], &region))
            write_initial_value(&module->placed, variable, region.host);
    }
    memory_use_end(&user);
}

bool cpu_place_variables(CUmodule module) {
    module->addresses = calloc((size_t)module->ptx->variables.count + 1, sizeof(uint64_t));
    module->placed = (placed_module){.module = module->ptx, .addresses = module->addresses};
    if (!module->addresses || !place_space(module, PTX_CONST) || !place_space(module, PTX_GLOBAL))
        return false;
    write_initial_values(module);
    return true;
}

void cpu_remove_variables(CUmodule module) {
    if (!module->addresses) return;
    for (uint32_t i = 0; i < module->ptx->variables.count; i++)
        memory_map_free(&module->context->memory, module->addresses[i], ALLOCATION_VARIABLE);
    free(module->addresses);
}

CUresult cpu_cuModuleGetGlobal(CUdeviceptr *address, size_t *size, CUmodule module,
                               const char *name) {
    CUresult result = cpu_module_check(module);
    if (result) return result;
    if (!name || (!address && !size)) return CUDA_ERROR_INVALID_VALUE;
    const ptx_variable *variable = ptx_find_global(module->ptx, name);
    if (!variable || !needs_storage(variable)) return CUDA_ERROR_NOT_FOUND;
    if (address) *address = module->addresses[variable->index];
    if (size) *size = (size_t)variable->size;
    return CUDA_SUCCESS;
}
