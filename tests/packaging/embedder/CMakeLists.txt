cmake_minimum_required(VERSION 3.16...3.31)
project(embedder CXX)
find_package(cudrv REQUIRED)

add_executable(print_embedded print_embedded.cpp)
target_compile_options(print_embedded PRIVATE -pedantic -Wall -Wextra -Wconversion -Werror)
target_link_libraries(print_embedded PRIVATE cudrv::static)
cudrv_embed_ptx(print_embedded image "${INPUT}")
