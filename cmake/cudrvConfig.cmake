# For find_package(cudrv): the targets cudrv::cudrv and cudrv::static, and cudrv_embed_ptx().
include(${CMAKE_CURRENT_LIST_DIR}/cudrvTargets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/EmbedPtx.cmake)
