#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include "base/os_code.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

void *os_code_create(const void *bytes, size_t size) {
    void *code = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (code == MAP_FAILED) return NULL;
    memcpy(code, bytes, size);
    if (mprotect(code, size, PROT_READ | PROT_EXEC) == 0) return code;
    munmap(code, size);
    return NULL;
}

void os_code_destroy(void *code, size_t size) {
    munmap(code, size);
}

unsigned long os_process_number(void) {
    return (unsigned long)getpid();
}
