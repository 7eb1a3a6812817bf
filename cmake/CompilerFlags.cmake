# Flags for everything that cudrv builds. They are scoped to its folder, so a parent
# project never sees them.

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS ON)

if(MSVC)
    add_compile_options(/W3 /utf-8 $<$<BOOL:${CUDRV_WERROR}>:/WX>)
    if(CMAKE_C_COMPILER_ID STREQUAL "MSVC")
        if(MSVC_VERSION LESS 1938)
            message(FATAL_ERROR "cudrv needs C11's atomics and _Thread_local, and so "
                                "Visual Studio 2022 version 17.8 or later")
        endif()
        add_compile_options(/experimental:c11atomics)
    endif()
    add_compile_definitions(_CRT_SECURE_NO_WARNINGS)
else()
    add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
                        $<$<BOOL:${CUDRV_WERROR}>:-Werror>)
endif()

# A kernel's results must not depend on how the host compiler may bend arithmetic, so
# these come after, and override, whatever the user or a parent project asked for.
if(MSVC)
    add_compile_options(/fp:precise)
else()
    add_compile_options(-fno-fast-math -ffp-contract=off -fno-math-errno -fno-trapping-math)
    # Linking with fast-math, or with -Ofast as the last level, adds start-up code that flushes
    # subnormals in the whole process.
    add_link_options(-fno-fast-math -fno-unsafe-math-optimizations -O2)
endif()

if(CUDRV_SANITIZE)
    string(APPEND CMAKE_C_FLAGS
           " -fsanitize=${CUDRV_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -g1")
endif()
string(REGEX MATCH "[-/]fsanitize=" sanitized "${CMAKE_C_FLAGS}")
