/* atom and red on host memory. */
#include "cpu/ir/helpers.h"

static uint32_t combine_half(atomic_operation operation, uint32_t old, uint32_t operand) {
    bool is_bfloat = operation >= ATOMIC_ADD_BF16;
    float a = is_bfloat ? f32_from_bits(old << 16) : f32_from_f16(old);
    float b = is_bfloat ? f32_from_bits(operand << 16) : f32_from_f16(operand);
    uint32_t results[] = {f32_bits(a + b), least_f32(a, b), greatest_f32(a, b)};
    return is_bfloat ? bf16_from_f32(results[operation - ATOMIC_ADD_BF16])
                     : f16_from_f32(results[operation - ATOMIC_ADD_F16]);
}

static uint64_t add_floats(const atomic_request *request, uint64_t old) {
    if (request->size == 8) return apply_FADD64(old, request->operand, 0);
    uint32_t a = (uint32_t)old;
    uint32_t b = (uint32_t)request->operand;
    return request->in_global ? flushed_f32(apply_FADD32(flushed_f32(a), flushed_f32(b), 0))
                              : apply_FADD32(a, b, 0);
}

static uint64_t combine(const atomic_request *request, uint64_t old) {
    uint32_t bits = 8 * request->size;
    uint64_t operand = request->operand & low_bits(bits);
    switch (request->operation) {
    case ATOMIC_ADD: return old + operand;
    case ATOMIC_AND: return old & operand;
    case ATOMIC_OR: return old | operand;
    case ATOMIC_XOR: return old ^ operand;
    case ATOMIC_EXCHANGE: return operand;
    case ATOMIC_COMPARE_EXCHANGE: return old == operand ? request->replacement : old;
    case ATOMIC_INCREMENT: return old >= operand ? 0 : old + 1;
    case ATOMIC_DECREMENT: return old == 0 || old > operand ? operand : old - 1;
    case ATOMIC_MIN_U: return MIN(old, operand);
    case ATOMIC_MAX_U: return MAX(old, operand);
    case ATOMIC_MIN_S: return sign_extend(old, bits) < sign_extend(operand, bits) ? old : operand;
    case ATOMIC_MAX_S: return sign_extend(old, bits) > sign_extend(operand, bits) ? old : operand;
    case ATOMIC_ADD_FLOAT: return add_floats(request, old);
    default:
        return combine_half(request->operation, (uint32_t)old, (uint32_t)operand) |
               combine_half(request->operation, (uint32_t)old >> 16, (uint32_t)operand >> 16) << 16;
    }
}

/* One worker owns a block, so its shared and local memory need no locked instruction. */
#define DEFINE_UPDATE(W)                                                                           \
    static uint64_t update##W(uint8_t *host, const atomic_request *request) {                      \
        _Atomic uint##W##_t *place = (void *)host;                                                 \
        uint##W##_t old = atomic_load_explicit(place, memory_order_relaxed);                       \
        if (!request->in_global) {                                                                 \
            atomic_store_explicit(place, (uint##W##_t)combine(request, old),                       \
                                  memory_order_relaxed);                                           \
            return old;                                                                            \
        }                                                                                          \
        if (request->operation == ATOMIC_ADD)                                                      \
            return atomic_fetch_add(place, (uint##W##_t)request->operand);                         \
        while (!atomic_compare_exchange_weak(place, &old, (uint##W##_t)combine(request, old))) {   \
        }                                                                                          \
        return old;                                                                                \
    }

DEFINE_UPDATE(16)
DEFINE_UPDATE(32)
DEFINE_UPDATE(64)

#define DEFINE_SERIES(W)                                                                           \
    static void update_often##W(uint8_t *host, atomic_request request,                             \
                                const uint##W##_t *operands, uint32_t lanes) {                     \
        _Atomic uint##W##_t *place = (void *)host;                                                 \
        uint##W##_t old = atomic_load(place), sum;                                                 \
        do {                                                                                       \
            sum = old;                                                                             \
            for (uint32_t rest = lanes; rest; rest &= rest - 1) {                                  \
                request.operand = operands[lowest_bit(rest)];                                      \
                sum = (uint##W##_t)combine(&request, sum);                                         \
            }                                                                                      \
        } while (!atomic_compare_exchange_weak(place, &old, sum));                                 \
    }

DEFINE_SERIES(32)
DEFINE_SERIES(64)

void perform_atomics(uint8_t *host, const atomic_request *request, const void *operands,
                     uint32_t lanes) {
    if (request->size == 4) update_often32(host, *request, operands, lanes);
    if (request->size == 8) update_often64(host, *request, operands, lanes);
}

uint64_t perform_atomic(uint8_t *host, const atomic_request *request) {
    if (request->size == 4) return update32(host, request);
    return request->size == 8 ? update64(host, request) : update16(host, request);
}
