/* PTX's data types and state spaces. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum { PTX_BITS, PTX_UNSIGNED, PTX_SIGNED, PTX_FLOAT, PTX_PREDICATE, PTX_OPAQUE } ptx_class;

/* X(NAME, spelling, class, bits of storage, elements packed in it) */
#define PTX_TYPES(X)                                                                               \
    X(PRED, "pred", PTX_PREDICATE, 1, 1)                                                           \
    X(B1, "b1", PTX_BITS, 1, 1)                                                                    \
    X(B8, "b8", PTX_BITS, 8, 1)                                                                    \
    X(B16, "b16", PTX_BITS, 16, 1)                                                                 \
    X(B32, "b32", PTX_BITS, 32, 1)                                                                 \
    X(B64, "b64", PTX_BITS, 64, 1)                                                                 \
    X(B128, "b128", PTX_BITS, 128, 1)                                                              \
    X(U4, "u4", PTX_UNSIGNED, 4, 1)                                                                \
    X(U2, "u2", PTX_UNSIGNED, 2, 1)                                                                \
    X(U8, "u8", PTX_UNSIGNED, 8, 1)                                                                \
    X(U16, "u16", PTX_UNSIGNED, 16, 1)                                                             \
    X(U32, "u32", PTX_UNSIGNED, 32, 1)                                                             \
    X(U64, "u64", PTX_UNSIGNED, 64, 1)                                                             \
    X(U16X2, "u16x2", PTX_UNSIGNED, 32, 2)                                                         \
    X(S2, "s2", PTX_SIGNED, 2, 1)                                                                  \
    X(S4, "s4", PTX_SIGNED, 4, 1)                                                                  \
    X(S8, "s8", PTX_SIGNED, 8, 1)                                                                  \
    X(S16, "s16", PTX_SIGNED, 16, 1)                                                               \
    X(S32, "s32", PTX_SIGNED, 32, 1)                                                               \
    X(S64, "s64", PTX_SIGNED, 64, 1)                                                               \
    X(S16X2, "s16x2", PTX_SIGNED, 32, 2)                                                           \
    X(F16, "f16", PTX_FLOAT, 16, 1)                                                                \
    X(F16X2, "f16x2", PTX_FLOAT, 32, 2)                                                            \
    X(BF16, "bf16", PTX_FLOAT, 16, 1)                                                              \
    X(BF16X2, "bf16x2", PTX_FLOAT, 32, 2)                                                          \
    X(TF32, "tf32", PTX_FLOAT, 32, 1)                                                              \
    X(F32, "f32", PTX_FLOAT, 32, 1)                                                                \
    X(F32X2, "f32x2", PTX_FLOAT, 64, 2)                                                            \
    X(F64, "f64", PTX_FLOAT, 64, 1)                                                                \
    X(E4M3, "e4m3", PTX_FLOAT, 8, 1)                                                               \
    X(E5M2, "e5m2", PTX_FLOAT, 8, 1)                                                               \
    X(E4M3X2, "e4m3x2", PTX_FLOAT, 16, 2)                                                          \
    X(E5M2X2, "e5m2x2", PTX_FLOAT, 16, 2)                                                          \
    X(E2M3X2, "e2m3x2", PTX_FLOAT, 16, 2)                                                          \
    X(E3M2X2, "e3m2x2", PTX_FLOAT, 16, 2)                                                          \
    X(E2M1X2, "e2m1x2", PTX_FLOAT, 8, 2)                                                           \
    X(UE8M0X2, "ue8m0x2", PTX_FLOAT, 16, 2)                                                        \
    X(TEXREF, "texref", PTX_OPAQUE, 64, 1)                                                         \
    X(SAMPLERREF, "samplerref", PTX_OPAQUE, 64, 1)                                                 \
    X(SURFREF, "surfref", PTX_OPAQUE, 64, 1)

typedef enum {
    PTX_NO_TYPE,
#define X(name, ...) PTX_##name,
    PTX_TYPES(X)
#undef X
        PTX_TYPE_COUNT
} ptx_type;

typedef struct {
    const char *name;
    ptx_class type_class;
    uint8_t bits;
    uint8_t elements;
} ptx_type_info;

extern const ptx_type_info ptx_types[PTX_TYPE_COUNT];

/* The type spelt `name`, without its dot, or PTX_NO_TYPE. */
ptx_type ptx_type_named(const char *name, size_t length);

static inline uint32_t ptx_bits(ptx_type type) {
    return ptx_types[type].bits;
}

static inline bool ptx_is_float(ptx_type type) {
    return ptx_types[type].type_class == PTX_FLOAT;
}

static inline bool ptx_is_signed(ptx_type type) {
    return ptx_types[type].type_class == PTX_SIGNED;
}

static inline bool ptx_is_integer(ptx_type type) {
    return ptx_types[type].type_class == PTX_UNSIGNED || ptx_is_signed(type);
}

typedef enum {
    PTX_GENERIC,
    PTX_GLOBAL,
    PTX_SHARED,
    PTX_LOCAL,
    PTX_CONST,
    PTX_PARAM,
    PTX_REG
} ptx_space;
