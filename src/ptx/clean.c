#include "ptx/clean.h"

#include "base/numbers.h"
#include "ptx/lexer.h"

#include <stdio.h>
#include <stdlib.h>

#define HOW_TO_GET_PTX "make PTX with `nvcc -ptx`"

typedef struct {
    const char *magic;
    size_t length;
    cudrv_status status;
    const char *message;
} foreign_format;

#define SAVE_AS_UTF8 " text, and PTX must be ASCII or UTF-8; save the file as UTF-8"

static const foreign_format foreign_formats[] = {
    {"\xFF\xFE\0\0", 4, CUDRV_ERR_INVALID_MODULE, "UTF-32" SAVE_AS_UTF8},
    {"\0\0\xFE\xFF", 4, CUDRV_ERR_INVALID_MODULE, "UTF-32" SAVE_AS_UTF8},
    {"\xFF\xFE", 2, CUDRV_ERR_INVALID_MODULE, "UTF-16" SAVE_AS_UTF8},
    {"\xFE\xFF", 2, CUDRV_ERR_INVALID_MODULE, "UTF-16" SAVE_AS_UTF8},
    {"\177ELF", 4, CUDRV_ERR_UNSUPPORTED, "a cubin or other ELF file, not PTX; " HOW_TO_GET_PTX},
    {"\x50\xED\x55\xBA", 4, CUDRV_ERR_UNSUPPORTED, "a fatbin, not PTX; " HOW_TO_GET_PTX},
};

static bool starts_with(const char *bytes, size_t size, const char *prefix, size_t length) {
    return size >= length && memcmp(bytes, prefix, length) == 0;
}

static cudrv_status refuse_foreign_format(const char *bytes, size_t size, cudrv_error *error) {
    for (size_t i = 0; i < COUNT_OF(foreign_formats); i++) {
        const foreign_format *format = &foreign_formats[i];
        if (starts_with(bytes, size, format->magic, format->length))
            return fail(error, format->status, "the image is %s", format->message);
    }
    bool every_other_byte_is_nul =
        size >= 4 && !bytes[0] == !bytes[2] && !bytes[1] == !bytes[3] && !bytes[0] != !bytes[1];
    if (every_other_byte_is_nul)
        return fail(error, CUDRV_ERR_INVALID_MODULE, "the image is UTF-16" SAVE_AS_UTF8);
    return CUDRV_OK;
}

/* NULs pad embedded text, and DOS tools end a file with Ctrl-Z. */
static size_t size_without_padding(const char *bytes, size_t size) {
    while (size > 0 && (!bytes[size - 1] || strchr("\x1A \t\r\n", bytes[size - 1]))) size--;
    return size;
}

/* Ends each line with LF, the last one too. CR CR LF is a CRLF converted twice. */
static void copy_lines(char *text, const char *bytes, size_t size) {
    for (size_t i = 0; i < size;) {
        size_t returns = 0;
        while (i + returns < size && bytes[i + returns] == '\r') returns++;
        i += returns;
        if (returns == 0) {
            *text++ = bytes[i++];
        } else if (i == size || bytes[i] != '\n') {
            text = (char *)memset(text, '\n', returns) + returns;
        }
    }
    text[0] = '\n';
    text[1] = '\0';
}

static bool is_plain(char c) {
    return (c >= ' ' && c <= '~') || c == '\n' || c == '\t';
}

static void make_plain(char *start, const char *end) {
    for (char *p = start; p < end; p++) {
        if (!is_plain(*p)) *p = *p == '\f' || *p == '\v' ? ' ' : '?';
    }
}

static cudrv_status refuse_character(const char *text, const char *position, cudrv_error *error) {
    char cause[160];
    snprintf(cause, sizeof cause,
             "byte 0x%02X is not plain ASCII (a pasted space, quote or dash?), and may stand only "
             "in a comment",
             (unsigned char)*position);
    return fail_in_text(error, CUDRV_ERR_INVALID_MODULE, text, position, cause);
}

/* Comments and strings (file names) may hold anything, and are all that lies between
 * the other tokens. */
static cudrv_status replace_non_ascii(char *text, cudrv_error *error) {
    const char *first = text;
    while (is_plain(*first)) first++;
    if (*first == '\0') return CUDRV_OK;

    ptx_lexer lexer = lexer_over(text);
    for (ptx_token token = lexer_next(&lexer); token.kind != TOKEN_END;
         token = lexer_next(&lexer)) {
        if (!is_plain(*token.start)) return refuse_character(text, token.start, error);
    }
    make_plain(text, lexer.next);
    return CUDRV_OK;
}

static bool looks_like_cuda_source(const char *text) {
    return strstr(text, "__global__") || strstr(text, "__device__") || strstr(text, "#include");
}

static cudrv_status require_version_first(const char *text, cudrv_error *error) {
    ptx_lexer lexer = lexer_over(text);
    ptx_token first = lexer_next(&lexer);
    if (token_is(&first, ".version")) return CUDRV_OK;
    if (first.kind == TOKEN_END)
        return fail(error, CUDRV_ERR_INVALID_MODULE, "the image is empty%s: it holds no PTX",
                    strchr(text, '/') ? " but for comments (were its line ends lost?)" : "");
    if (first.kind != TOKEN_DIRECTIVE && looks_like_cuda_source(first.start))
        return fail(error, CUDRV_ERR_INVALID_MODULE,
                    "the image is CUDA source code, not PTX; " HOW_TO_GET_PTX);
    if (!is_plain(*first.start)) return refuse_character(text, first.start, error);
    bool is_path = !strchr(text, '\n')[1] && strstr(text, ".ptx\n");
    return fail_in_text(error, CUDRV_ERR_INVALID_MODULE, text, first.start,
                        is_path ? "this is a file's name, and the image must be its contents"
                                : "PTX must begin with a .version directive");
}

cudrv_status ptx_clean(const void *image, uint64_t image_size, char **out, cudrv_error *error) {
    *out = NULL;
    if (image_size > PTX_MAX_BYTES)
        return fail(error, CUDRV_ERR_INVALID_MODULE,
                    "the image has %llu bytes, and the limit is %d (%d MiB)",
                    (unsigned long long)image_size, PTX_MAX_BYTES, PTX_MAX_BYTES >> 20);
    const char *bytes = image;
    size_t size = (size_t)image_size;
    cudrv_status status = refuse_foreign_format(bytes, size, error);
    if (status != CUDRV_OK) return status;

    for (; starts_with(bytes, size, "\xEF\xBB\xBF", 3); size -= 3) bytes += 3;
    size = size_without_padding(bytes, size);
    const char *nul = size ? memchr(bytes, '\0', size) : NULL;
    if (nul)
        return fail(error, CUDRV_ERR_INVALID_MODULE,
                    "the image is not PTX text: it has a NUL at byte %llu, with more after it",
                    (unsigned long long)(nul - (const char *)image));

    char *text = malloc(size + 2);
    if (!text) return fail(error, CUDRV_ERR_OUT_OF_MEMORY, "out of host memory for the PTX text");
    copy_lines(text, bytes, size);
    status = require_version_first(text, error);
    if (status == CUDRV_OK) status = replace_non_ascii(text, error);
    if (status == CUDRV_OK) {
        *out = text;
    } else {
        free(text);
    }
    return status;
}
