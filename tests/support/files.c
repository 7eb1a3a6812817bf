#include "support/support.h"

#include <stdio.h>
#include <stdlib.h>

static char *read_whole(FILE *file, size_t *size) {
    long length = fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
    if (length < 0 || fseek(file, 0, SEEK_SET) != 0) return NULL;
    char *bytes = calloc((size_t)length + 1, 1);
    if (bytes) *size = fread(bytes, 1, (size_t)length, file);
    return bytes;
}

char *read_file(const char *path, size_t *size) {
    size_t length = 0;
    FILE *file = fopen(path, "rb");
    char *bytes = file ? read_whole(file, &length) : NULL;
    if (file) fclose(file);
    if (!bytes) {
        fail_msg("cannot read %s", path);
        abort(); /* not reached, which cmocka does not declare */
    }
    if (size) *size = length;
    return bytes;
}

void write_file(const char *path, const char *text) {
    FILE *file = fopen(path, "wb");
    bool written = file && fputs(text, file) != EOF;
    if (file && fclose(file) != 0) written = false;
    if (!written) fail_msg("cannot write %s", path);
}

void skip_without_file(const char *path) {
    FILE *file = fopen(path, "rb");
    if (file) {
        fclose(file);
        return;
    }
    print_message("this system has no %s\n", path);
    skip();
}
