# PTX against the manual, through the public API. README.md says how to add a test.
add_library(cudrv_isa_harness STATIC
            harness/family.c harness/form.c harness/judge.c harness/kernel.c harness/plan.c
            harness/rounded.c harness/samples.c harness/suite.c harness/text.c harness/types.c)
target_link_libraries(cudrv_isa_harness PUBLIC cudrv_test_support)

# The stand-in runs the same engine as the CPU device, so it would show nothing more.
function(add_isa_suite name)
    cudrv_add_conformance_test(isa_${name} NO_STAND_IN SOURCES ${ARGN} LIBRARIES cudrv_isa_harness)
    cudrv_add_ptxas_test(isa_${name})
endfunction()

foreach(family integer bits compare float approximate convert_to_integer convert_to_float video
        atomic warp)
    add_isa_suite(${family} forms/${family}.c)
endforeach()

foreach(group mma wmma)
    add_isa_suite(${group} matrix/${group}.c matrix/product.c matrix/matrix.c)
endforeach()
add_isa_suite(matrix_transfer matrix/transfer.c matrix/matrix.c)
add_isa_suite(annotated annotated.c)
add_isa_suite(host host.c)
