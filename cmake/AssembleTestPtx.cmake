# cmake -DSUITE=program or -DFILES=list -DPTXAS=program -DFOLDER=scratch -P AssembleTestPtx.cmake
#
# Has ptxas assemble the files, or every module of a suite.
file(REMOVE_RECURSE ${FOLDER})
file(MAKE_DIRECTORY ${FOLDER})
if(SUITE)
    execute_process(COMMAND ${SUITE} --write-ptx ${FOLDER} RESULT_VARIABLE status)
    file(GLOB FILES ${FOLDER}/*.ptx)
    if(NOT status EQUAL 0 OR NOT FILES)
        message(FATAL_ERROR "${SUITE} wrote no PTX: ${status}")
    endif()
endif()
foreach(module ${FILES})
    execute_process(COMMAND ${PTXAS} -arch=sm_90 -O0 ${module} -o ${FOLDER}/scratch.cubin
                    RESULT_VARIABLE status)
    if(NOT status EQUAL 0)
        message(SEND_ERROR "ptxas refuses ${module}")
    endif()
endforeach()
