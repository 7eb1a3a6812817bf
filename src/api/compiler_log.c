#include "api/compiler_log.h"

#include "base/numbers.h"
#include "base/text.h"

void compiler_log_clear(cudrv_log *log) {
    if (!log) return;
    log->size = 1;
    if (log->text && log->capacity != 0) log->text[0] = '\0';
}

static void append(cudrv_log *log, const char *text, size_t length) {
    uint64_t used = log->size - 1;
    log->size += length;
    if (used >= log->capacity) return;
    text_buffer room = text_over(log->text + used, (size_t)MIN(log->capacity - used, length + 1));
    text_add(&room, "%s", text);
}

void compiler_log_add(cudrv_log *log, const char *text) {
    if (!log || !text || !text[0]) return;
    size_t length = strlen(text);
    append(log, text, length);
    if (text[length - 1] != '\n') append(log, "\n", 1);
}
