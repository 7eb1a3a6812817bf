foreach(topic devices handles buffers modules shapes arguments lifetimes faults workloads threads)
    set(labels "")
    if(topic MATCHES "threads|lifetimes")
        set(labels threads)
    endif()
    cudrv_add_conformance_test(conformance_${topic} SOURCES ${topic}.c
                               LIBRARIES cudrv_test_support LABELS ${labels})
endforeach()
