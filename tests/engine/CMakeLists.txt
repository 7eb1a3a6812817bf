cudrv_add_conformance_test(engine_random_kernels SOURCES random_kernels.c NO_STAND_IN
                           LIBRARIES cudrv_test_support)
