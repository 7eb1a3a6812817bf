# Puts cmocka in a folder, without root: cmake -DFOLDER=build/cmocka -P cmake/GetCmocka.cmake
#
# Where there is apt, the distribution's packages are unpacked. Otherwise a release is built.
cmake_minimum_required(VERSION 3.16...3.31)

if(NOT ARCHIVE)
    set(ARCHIVE https://cmocka.org/files/1.1/cmocka-1.1.5.tar.xz)
endif()
set(archive_sha256 f0ccd8242d55e2fd74b16ba518359151f6f8383ff8aef4976e48393f77bba8b6)

if(NOT FOLDER)
    message(FATAL_ERROR "usage: cmake -DFOLDER=<folder> -P GetCmocka.cmake")
endif()
get_filename_component(FOLDER "${FOLDER}" ABSOLUTE)
set(scratch ${FOLDER}/download)

function(must_run)
    execute_process(COMMAND ${ARGN} WORKING_DIRECTORY ${scratch} RESULT_VARIABLE failed
                    OUTPUT_VARIABLE output ERROR_VARIABLE output)
    if(failed)
        list(JOIN ARGN " " command)
        message(FATAL_ERROR "`${command}` failed:\n${output}")
    endif()
endfunction()

function(download_packages out)
    set(download download libcmocka0 libcmocka-dev)
    set(quietly WORKING_DIRECTORY ${scratch} OUTPUT_QUIET ERROR_QUIET)
    execute_process(COMMAND apt-get ${download} ${quietly} RESULT_VARIABLE failed)
    if(failed)
        # The system's package lists are missing or stale, and only root may renew them.
        file(MAKE_DIRECTORY ${scratch}/lists/partial)
        set(own_lists -o Dir::State::Lists=${scratch}/lists -o Dir::Cache=${scratch})
        execute_process(COMMAND apt-get ${own_lists} update ${quietly})
        execute_process(COMMAND apt-get ${own_lists} ${download} ${quietly} RESULT_VARIABLE failed)
    endif()
    if(NOT failed)
        file(GLOB packages ${scratch}/*.deb)
        set(${out} ${packages} PARENT_SCOPE)
    endif()
endfunction()

function(build_release)
    file(DOWNLOAD ${ARCHIVE} ${scratch}/cmocka.tar.xz STATUS status INACTIVITY_TIMEOUT 30)
    file(SHA256 ${scratch}/cmocka.tar.xz sha256)
    if(NOT sha256 STREQUAL archive_sha256)
        list(GET status 1 outcome)
        message(FATAL_ERROR "${ARCHIVE} did not give the expected archive (download: ${outcome}). "
                            "Install cmocka, or name a copy of it in CMAKE_PREFIX_PATH.")
    endif()
    must_run(${CMAKE_COMMAND} -E tar xf cmocka.tar.xz)
    must_run(${CMAKE_COMMAND} -S cmocka-1.1.5 -B build -DWITH_EXAMPLES=OFF
             -DCMAKE_INSTALL_PREFIX=${FOLDER}/usr -DCMAKE_INSTALL_LIBDIR=lib)
    must_run(${CMAKE_COMMAND} --build build --target install)
endfunction()

message(STATUS "Getting cmocka into ${FOLDER}")
file(REMOVE_RECURSE ${scratch})
file(MAKE_DIRECTORY ${scratch})
download_packages(packages)
foreach(package IN LISTS packages)
    must_run(dpkg-deb --extract ${package} ${FOLDER})
endforeach()
if(NOT packages)
    build_release()
endif()
file(REMOVE_RECURSE ${scratch})
