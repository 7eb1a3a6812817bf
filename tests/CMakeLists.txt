set(CUDRV_NVIDIA_TOOLS "" CACHE PATH
    "The folder that holds NVIDIA's files in cuda13, cuda12 and driver; see docs/building.md")

include(${PROJECT_SOURCE_DIR}/cmake/TestFunctions.cmake)

# Every folder that has a CMakeLists.txt, so that no suite can be left out by accident.
file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite IN LISTS suites)
    get_filename_component(folder ${suite} DIRECTORY)
    add_subdirectory(${folder})
endforeach()
