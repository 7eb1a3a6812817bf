#include "base/os_code.h"

#include <string.h>
#include <windows.h>

void *os_code_create(const void *bytes, size_t size) {
    void *code = VirtualAlloc(NULL, size, MEM_COMMIT | MEM_RESERVE, PAGE_READWRITE);
    if (!code) return NULL;
    memcpy(code, bytes, size);
    DWORD before;
    if (VirtualProtect(code, size, PAGE_EXECUTE_READ, &before) &&
        FlushInstructionCache(GetCurrentProcess(), code, size))
        return code;
    os_code_destroy(code, size);
    return NULL;
}

void os_code_destroy(void *code, size_t size) {
    (void)size;
    VirtualFree(code, 0, MEM_RELEASE);
}

unsigned long os_process_number(void) {
    return GetCurrentProcessId();
}
