add_executable(vecadd vecadd.c)
target_link_libraries(vecadd PRIVATE cudrv::cudrv)
cudrv_embed_ptx(vecadd vecadd_ptx ../../kernels/vecadd.ptx)
