add_executable(pipeline pipeline.c)
target_link_libraries(pipeline PRIVATE cudrv::cudrv)
cudrv_embed_ptx(pipeline scramble_ptx ../../kernels/scramble.ptx)
