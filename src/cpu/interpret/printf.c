/* A kernel's printf. The format comes from the kernel, so the C library only ever sees one
 * conversion at a time, rebuilt here from parts that are known to be harmless. */
#include "cpu/interpret/machine.h"

#include <stdio.h>

enum { WIDEST = 1024, LINE_BYTES = 4096 };

typedef struct {
    interpreter *machine;
    const ir_op *op;
    uint32_t lane;
    uint64_t format, arguments; /* what is read next */
    int32_t argument_count;
    size_t length;
    char line[LINE_BYTES]; /* written in one piece, so that threads' lines do not mingle */
} printer;

typedef struct {
    char flags[8];
    int width, precision; /* the latter is negative where there is none */
    uint32_t size;        /* of an integer, in bytes */
    char letter;
} conversion;

static char byte_at(const printer *self, uint64_t address) {
    return (char)read_for_service(self->machine, self->op, self->lane, address, 1);
}

static bool accept(printer *self, char expected) {
    bool found = byte_at(self, self->format) == expected;
    self->format += found;
    return found;
}

static uint64_t next_argument(printer *self, uint32_t size) {
    self->argument_count++;
    self->arguments = align_up(self->arguments, size) + size;
    return read_for_service(self->machine, self->op, self->lane, self->arguments - size, size);
}

static void flush(printer *self) {
    fwrite(self->line, 1, self->length, stdout);
    self->length = 0;
    self->machine->has_printed = true;
}

static void put(printer *self, char c) {
    if (self->length == sizeof self->line) flush(self);
    self->line[self->length++] = c;
}

static int parse_count(printer *self) {
    if (accept(self, '*')) {
        int64_t given = sign_extend(next_argument(self, 4), 32);
        return (int)MAX(MIN(given, WIDEST), -WIDEST);
    }
    int count = 0;
    for (char c = byte_at(self, self->format); c >= '0' && c <= '9';
         c = byte_at(self, ++self->format))
        count = MIN(count * 10 + (c - '0'), WIDEST);
    return count;
}

static uint32_t parse_size(printer *self) {
    if (accept(self, 'h')) return accept(self, 'h') ? 1 : 2;
    bool is_long = accept(self, 'l');
    return accept(self, 'l') || is_long || accept(self, 'z') || accept(self, 'j') ||
                   accept(self, 't')
               ? 8
               : 4;
}

static conversion parse_conversion(printer *self) {
    conversion parsed = {0};
    for (char c = byte_at(self, self->format); c && strchr("-+ #0", c);
         c = byte_at(self, ++self->format)) {
        if (!strchr(parsed.flags, c)) parsed.flags[strlen(parsed.flags)] = c;
    }
    parsed.width = parse_count(self);
    parsed.precision = accept(self, '.') ? parse_count(self) : -1;
    parsed.size = parse_size(self);
    parsed.letter = byte_at(self, self->format);
    self->format += parsed.letter != '\0';
    return parsed;
}

/* `size` is the length modifier for the one further argument. */
static void put_number(printer *self, const conversion *how, const char *size, ...) {
    char format[48];
    char digits[2 * WIDEST];
    int length = snprintf(format, sizeof format, "%%%s%.0d", how->flags, how->width);
    if (how->precision >= 0)
        length += snprintf(format + length, sizeof format - (size_t)length, ".%d", how->precision);
    snprintf(format + length, sizeof format - (size_t)length, "%s%c", size, how->letter);
    va_list number;
    va_start(number, size);
    vsnprintf(digits, sizeof digits, format,
              number); /* NOLINT(clang-diagnostic-format-nonliteral) */
    va_end(number);
    for (const char *c = digits; *c; c++) put(self, *c);
}

static void pad(printer *self, const conversion *how, uint64_t length, bool after) {
    bool pads_after = how->width < 0 || strchr(how->flags, '-');
    for (; after == pads_after && length < (uint64_t)MAX(how->width, -how->width); length++)
        put(self, ' ');
}

static void put_text(printer *self, const conversion *how, const char *text, size_t length) {
    pad(self, how, length, false);
    for (size_t i = 0; i < length; i++) put(self, text[i]);
    pad(self, how, length, true);
}

static void put_string(printer *self, const conversion *how, uint64_t address) {
    if (address == 0) {
        put_text(self, how, "(null)", strlen("(null)"));
        return;
    }
    uint64_t length = 0;
    while ((how->precision < 0 || length < (uint64_t)how->precision) &&
           byte_at(self, address + length))
        length++;
    pad(self, how, length, false);
    for (uint64_t i = 0; i < length; i++) put(self, byte_at(self, address + i));
    pad(self, how, length, true);
}

static void put_pointer(printer *self, const conversion *how, uint64_t address) {
    char text[24] = "(nil)";
    if (address) snprintf(text, sizeof text, "0x%llx", (unsigned long long)address);
    put_text(self, how, text, strlen(text));
}

/* False for a conversion that CUDA does not have. */
static bool convert(printer *self, const conversion *how) {
    char letter = how->letter;
    if (letter == '\0' || !strchr("diouxXeEfFgGaAcsp%", letter)) return false;
    if (letter == '%') {
        put(self, '%');
        return true;
    }
    bool is_integer = strchr("diouxXc", letter) != NULL;
    uint64_t bits = next_argument(self, is_integer && (how->size < 8 || letter == 'c') ? 4 : 8);
    char character = (char)bits;
    switch (letter) {
    case 'c': put_text(self, how, &character, 1); break;
    case 's': put_string(self, how, bits); break;
    case 'p': put_pointer(self, how, bits); break;
    case 'd':
    case 'i': put_number(self, how, "ll", (long long)sign_extend(bits, 8 * how->size)); break;
    default:
        if (is_integer)
            put_number(self, how, "ll", (unsigned long long)(bits & low_bits(8 * how->size)));
        if (!is_integer) put_number(self, how, "", f64_from_bits(bits));
    }
    return true;
}

int32_t device_printf(interpreter *self, const ir_op *op, uint32_t lane) {
    printer out = {self, op, lane, read_lane(self, op_input(op, 0), lane),
                   .arguments = read_lane(self, op_input(op, 1), lane)};
    if (out.format == 0) return -1;
    for (char c = byte_at(&out, out.format); c; c = byte_at(&out, out.format)) {
        uint64_t start = out.format++;
        if (c != '%') {
            put(&out, c);
            continue;
        }
        conversion how = parse_conversion(&out);
        if (convert(&out, &how)) continue;
        for (; start < out.format; start++) put(&out, byte_at(&out, start));
    }
    flush(&out);
    return out.argument_count;
}
