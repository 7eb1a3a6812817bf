/* Memory that the host shares, and every kind of copy and fill. */
#include "stand_in/harness.h"

CONTEXT_TEST(kernels_reach_pinned_and_managed_memory_at_its_host_address) {
    uint32_t *pinned = pinned_words(2);
    CUdeviceptr mapped, managed, base;
    size_t size;
    assert_success(cu.cuMemHostGetDevicePointer(&mapped, pinned + 1, 0));
    assert_success(cu.cuMemGetAddressRange(&base, &size, mapped));
    assert_true(mapped == ADDRESS_OF(pinned + 1) && base == ADDRESS_OF(pinned) && size == 8);
    assert_success(cu.cuMemAllocManaged(&managed, 4, CU_MEM_ATTACH_GLOBAL));
    queue("store", NULL, mapped, 3);
    queue("store", NULL, managed, 4);
    assert_success(cu.cuStreamSynchronize(NULL));
    assert_int_equal(pinned[1], 3);
    assert_int_equal(*(uint32_t *)(uintptr_t)managed, 4);

    assert_result(cu.cuMemFree(base), CUDA_ERROR_INVALID_VALUE);
    assert_result(cu.cuMemFreeHost((void *)(uintptr_t)managed), CUDA_ERROR_INVALID_VALUE);
    assert_success(cu.cuMemFreeHost(pinned));
    assert_success(cu.cuMemFree(managed));
    assert_result(cu.cuMemGetAddressRange(&base, &size, mapped), CUDA_ERROR_NOT_FOUND);
}

CONTEXT_TEST(pinned_memory_is_checked_to_the_byte) {
    void *host;
    assert_success(cu.cuMemHostAlloc(&host, 7, CU_MEMHOSTALLOC_DEVICEMAP));
    queue("store", NULL, ADDRESS_OF(host) + 4, 1);
    assert_result(cu.cuStreamSynchronize(NULL), CUDA_ERROR_ILLEGAL_ADDRESS);
}

CONTEXT_TEST(another_contexts_kernel_cannot_reach_it) {
    uint32_t *pinned = pinned_words(1);
    enter_context();
    queue("store", NULL, ADDRESS_OF(pinned), 1);
    assert_result(cu.cuStreamSynchronize(NULL), CUDA_ERROR_ILLEGAL_ADDRESS);
    leave_context();
    assert_int_equal(*pinned, 0);
}

CONTEXT_TEST(host_addresses_come_back_in_other_sizes) {
    uint32_t *held[16] = {0};
    for (uint32_t i = 0; i < 2000; i++) {
        uint32_t **slot = &held[(i * i + i / 3) % LENGTH_OF(held)];
        if (*slot) assert_success(cu.cuMemFreeHost(*slot));
        size_t count = 1 + i * 7919 % 900;
        CUdeviceptr base;
        *slot = pinned_words(count);
        assert_success(cu.cuMemGetAddressRange(&base, NULL, ADDRESS_OF(*slot + count - 1)));
        assert_int_equal(base, ADDRESS_OF(*slot));
    }
}

CONTEXT_TEST(more_than_is_free_is_refused_in_every_kind) {
    size_t available, total;
    assert_success(cu.cuMemGetInfo(&available, &total));
    const size_t sizes[] = {total, SIZE_MAX - 255, SIZE_MAX};
    CUmemoryPool pool = new_pool(0);
    for (size_t i = 0; i < LENGTH_OF(sizes); i++) {
        CUdeviceptr address;
        void *host;
        assert_result(cu.cuMemHostAlloc(&host, sizes[i], 0), CUDA_ERROR_OUT_OF_MEMORY);
        assert_result(cu.cuMemAllocManaged(&address, sizes[i], CU_MEM_ATTACH_GLOBAL),
                      CUDA_ERROR_OUT_OF_MEMORY);
        assert_result(cu.cuMemAllocFromPoolAsync(&address, sizes[i], pool, NULL),
                      CUDA_ERROR_OUT_OF_MEMORY);
    }
    assert_int_equal(free_memory(), available);
}

CONTEXT_TEST(copies_of_pinned_memory_are_really_queued) {
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    uint32_t *pinned = pinned_words(2);
    CUdeviceptr words = new_words(2), gate = close_gate(stream);
    assert_success(cu.cuMemcpyHtoDAsync(words, pinned, 4, stream));
    assert_success(cu.cuMemcpyAsync(words + 4, words, 4, stream));
    assert_success(cu.cuMemcpyAsync(ADDRESS_OF(pinned + 1), words + 4, 4, stream));
    pinned[0] = 9;
    open_gate(gate);
    assert_success(cu.cuStreamSynchronize(stream));
    assert_int_equal(pinned[1], 9);
    assert_result(cu.cuMemcpyAsync(words, ADDRESS_OF(pinned + 1), 5, stream),
                  CUDA_ERROR_INVALID_VALUE);
}

CONTEXT_TEST(fills_count_aligned_elements) {
    uint32_t *words = pinned_words(8);
    CUdeviceptr start = ADDRESS_OF(words);
    assert_success(cu.cuMemsetD32Async(start, 0x01020304, 4, NULL));
    assert_success(cu.cuMemsetD16Async(start + 4, 0xAABB, 2, NULL));
    assert_success(cu.cuMemsetD8Async(start + 8, 0xEE, 4, NULL));
    assert_success(cu.cuMemsetD2D32Async(start + 20, 8, 5, 1, 2, NULL));
    assert_success(cu.cuStreamSynchronize(NULL));
    const uint32_t expected[] = {0x01020304, 0xAABBAABB, 0xEEEEEEEE, 0x01020304, 0, 5, 0, 5};
    assert_memory_equal(words, expected, sizeof expected);

    assert_result(cu.cuMemsetD32Async(start + 2, 0, 1, NULL), CUDA_ERROR_INVALID_VALUE);
    assert_result(cu.cuMemsetD32Async(start, 0, 9, NULL), CUDA_ERROR_INVALID_VALUE);
    assert_result(cu.cuMemsetD32Async(start, 0, SIZE_MAX / 4 + 2, NULL), CUDA_ERROR_INVALID_VALUE);
    assert_result(cu.cuMemsetD2D32Async(start + 20, 8, 0, 1, 3, NULL), CUDA_ERROR_INVALID_VALUE);
    assert_result(cu.cuMemsetD8Async(ADDRESS_OF(expected), 0, 1, NULL), CUDA_ERROR_INVALID_VALUE);
}

CONTEXT_TEST(a_rectangle_is_copied_between_pitches) {
    char *target = (char *)pinned_words(2);
    const CUDA_MEMCPY2D copy = {.srcXInBytes = 1,
                                .srcY = 1,
                                .srcMemoryType = CU_MEMORYTYPE_HOST,
                                .srcHost = "abcdefghijkl",
                                .srcPitch = 4,
                                .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                                .dstDevice = ADDRESS_OF(target),
                                .dstPitch = 6,
                                .WidthInBytes = 2,
                                .Height = 2};
    assert_success(cu.cuMemcpy2DAsync(&copy, NULL));
    assert_success(cu.cuStreamSynchronize(NULL));
    assert_memory_equal(target, "fg\0\0\0\0jk", 8);

    CUDA_MEMCPY2D bad[] = {copy, copy, copy, copy, copy};
    bad[0].dstPitch = 7;
    bad[1].srcPitch = 2;
    bad[2].Height = SIZE_MAX / 6 + 2;
    bad[3].srcPitch = (size_t)INT32_MAX + 1;
    bad[4].srcMemoryType = 3; /* an array */
    for (size_t i = 0; i < LENGTH_OF(bad); i++)
        assert_result(cu.cuMemcpy2DAsync(&bad[i], NULL), CUDA_ERROR_INVALID_VALUE);
}

TEST(a_peer_copy_outlives_the_other_context) {
    CUcontext near = enter_context();
    CUdeviceptr target = new_words(1), gate = close_gate(NULL);
    CUcontext far = enter_context();
    CUdeviceptr source = new_words(1);
    queue("store", NULL, source, 6);
    assert_success(cu.cuStreamSynchronize(NULL));
    assert_success(cu.cuCtxPushCurrent(near));
    assert_result(cu.cuMemcpyPeerAsync(target, near, source, near, 4, NULL),
                  CUDA_ERROR_INVALID_VALUE);
    assert_result(cu.cuMemcpyPeerAsync(target, near, source + 1, far, 4, NULL),
                  CUDA_ERROR_INVALID_VALUE);
    assert_success(cu.cuMemcpyPeerAsync(target, near, source, far, 4, NULL));
    assert_success(cu.cuCtxPopCurrent(NULL));
    leave_context();
    open_gate(gate);
    assert_success(cu.cuStreamSynchronize(NULL));
    assert_int_equal(read_word(target), 6);
    leave_context();
}

int main(int argc, char **argv) {
    set_variable("CUDRV_STAND_IN_DEVICES", "2");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kernels_reach_pinned_and_managed_memory_at_its_host_address),
        isolated_test(pinned_memory_is_checked_to_the_byte),
        isolated_test(another_contexts_kernel_cannot_reach_it),
        cmocka_unit_test(host_addresses_come_back_in_other_sizes),
        cmocka_unit_test(more_than_is_free_is_refused_in_every_kind),
        cmocka_unit_test(copies_of_pinned_memory_are_really_queued),
        cmocka_unit_test(fills_count_aligned_elements),
        cmocka_unit_test(a_rectangle_is_copied_between_pitches),
        cmocka_unit_test(a_peer_copy_outlives_the_other_context),
    };
    return RUN_TESTS(tests, argc, argv);
}
