# Tests name it under LIBRARIES, and include "support/support.h". It is linked to no
# particular build of the library, so that each test can choose its own.
add_library(cudrv_test_support STATIC assertions.c device.c files.c process.c runner.c)
target_link_libraries(cudrv_test_support PUBLIC cudrv_test_settings)
list(TRANSFORM CMAKE_CROSSCOMPILING_EMULATOR REPLACE "(.+)" "\"\\1\"," OUTPUT_VARIABLE emulator)
list(JOIN emulator "" emulator)
set_property(SOURCE process.c PROPERTY COMPILE_DEFINITIONS
             "EMULATOR_WORDS=${emulator}" "BUILD_FOLDER=\"${PROJECT_BINARY_DIR}/\"")

cudrv_add_ptxas_test(shared_kernels ${CMAKE_CURRENT_SOURCE_DIR}/kernels.ptx
                     ${PROJECT_SOURCE_DIR}/tests/stand_in/kernels.ptx)
