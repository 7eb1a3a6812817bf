add_executable(crossover crossover.c)
target_link_libraries(crossover PRIVATE cudrv::cudrv)
cudrv_embed_ptx(crossover scramble_ptx ../../kernels/scramble.ptx)
