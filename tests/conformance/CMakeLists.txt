function(add_topic topic)
    cudrv_add_conformance_test(conformance_${topic} SOURCES ${topic}.c
                               LIBRARIES cudrv_test_support ${ARGN})
endfunction()

foreach(topic devices handles modules shapes arguments faults workloads)
    add_topic(${topic})
endforeach()
add_topic(threads LABELS threads)
add_topic(lifetimes LABELS threads)
# One test goes through the device's memory twice, and the stand-in writes junk to all of it.
add_topic(buffers ENVIRONMENT CUDRV_STAND_IN_MEMORY=64)
