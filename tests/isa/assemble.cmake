# cmake -DSUITE=program -DPTXAS=program -DFOLDER=scratch -P assemble.cmake
#
# Has ptxas assemble every module of a suite, so that the suite tests only valid PTX.
file(REMOVE_RECURSE ${FOLDER})
file(MAKE_DIRECTORY ${FOLDER})
execute_process(COMMAND ${SUITE} --write-ptx ${FOLDER} RESULT_VARIABLE status)
file(GLOB modules ${FOLDER}/*.ptx)
if(NOT status EQUAL 0 OR NOT modules)
    message(FATAL_ERROR "${SUITE} wrote no PTX: ${status}")
endif()
foreach(module ${modules})
    execute_process(COMMAND ${PTXAS} -arch=sm_90 -O0 ${module} -o ${FOLDER}/scratch.cubin
                    RESULT_VARIABLE status)
    if(NOT status EQUAL 0)
        message(SEND_ERROR "ptxas refuses ${module}")
    endif()
endforeach()
