/* Changes whole lines and words as well as bytes, so that most inputs get past the parser. */
#include "fuzz/target.h"

#include <ctype.h>

typedef struct {
    size_t start, end;
} span;

static size_t random_below(uint64_t *state, size_t limit) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (size_t)(*state >> 33) % limit;
}

static bool in_line(uint8_t c) {
    return c != '\n';
}

static bool in_word(uint8_t c) {
    return isalnum(c) || c == '_' || c == '%' || c == '$';
}

static span around(const uint8_t *data, size_t size, size_t at, bool (*inside)(uint8_t)) {
    span found = {at, at};
    while (found.start > 0 && inside(data[found.start - 1])) found.start--;
    while (found.end < size && inside(data[found.end])) found.end++;
    return found;
}

static size_t replace(uint8_t *data, size_t size, size_t capacity, span old, const void *text,
                      size_t length) {
    uint8_t copy[512];
    if (length > sizeof copy || size - (old.end - old.start) + length > capacity) return size;
    memcpy(copy, text, length);
    memmove(data + old.start + length, data + old.end, size - old.end);
    memcpy(data + old.start, copy, length);
    return size - (old.end - old.start) + length;
}

/* Puts a word that starts alike (another register, type or label) or an edge value in its place. */
static size_t change_word(uint8_t *data, size_t size, size_t capacity, uint64_t *state) {
    static const char *const numbers[] = {
        "0",          "1",          "3",          "16",
        "31",         "32",         "64",         "255",
        "4096",       "65536",      "-1",         "-4",
        "0x7FFFFFFF", "0x80000000", "0xFFFFFFFF", "0x8000000000000000"};
    span old = around(data, size, random_below(state, size), in_word);
    if (old.start == old.end) return size;
    if (isdigit(data[old.start])) {
        const char *number = numbers[random_below(state, sizeof numbers / sizeof *numbers)];
        return replace(data, size, capacity, old, number, strlen(number));
    }
    span other = old;
    for (int tries = 0; tries < 20; tries++) {
        other = around(data, size, random_below(state, size), in_word);
        if (other.start < other.end && data[other.start] == data[old.start]) break;
    }
    return replace(data, size, capacity, old, data + other.start, other.end - other.start);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed) {
    uint64_t state = seed;
    size_t choice = random_below(&state, 8);
    if (size == 0 || choice < 2) return LLVMFuzzerMutate(data, size, capacity);
    if (choice < 5) return change_word(data, size, capacity, &state);
    span line = around(data, size, random_below(&state, size), in_line);
    span other = around(data, size, random_below(&state, size), in_line);
    if (choice == 5) return replace(data, size, capacity, line, "", 0);
    if (choice == 6) line.end = line.start; /* a copy goes before it, rather than in its place */
    return replace(data, size, capacity, line, data + other.start,
                   other.end - other.start + (other.end < size));
}
