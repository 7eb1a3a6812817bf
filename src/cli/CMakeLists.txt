# Linked statically, so that the one file can be copied to a host that needs looking at.
add_executable(cudrv_cli check.c info.c main.c print.c)
target_link_libraries(cudrv_cli PRIVATE cudrv::static
                      $<TARGET_NAME_IF_EXISTS:cudrv_utf8_program>)
set_target_properties(cudrv_cli PROPERTIES
                      OUTPUT_NAME cudrv RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
