set(CUDRV_NVIDIA_TOOLS "" CACHE PATH
    "The folder that holds NVIDIA's files in cuda13, cuda12 and driver; see docs/building.md")

include(${PROJECT_SOURCE_DIR}/cmake/TestFunctions.cmake)

file(GLOB arrived CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(folder support unit conformance driver stand_in isa cases fuzz cli abi nvidia packaging)
    if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt)
        add_subdirectory(${folder})
    endif()
endforeach()
