# Puts cmocka's source in a folder, without root:
#
#     cmake -DFOLDER=build/cmocka -P cmake/GetCmocka.cmake
#
# It comes from the distribution where there is apt, and otherwise from cmocka's own site.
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

# Few systems list source packages, and only root may change that. So apt gets lists of its
# own, for the repositories that the system takes its binary packages from.
function(download_with_apt out)
    set(quietly WORKING_DIRECTORY ${scratch} OUTPUT_VARIABLE output ERROR_QUIET)
    execute_process(COMMAND apt-get indextargets --no-release-info "Identifier: Packages"
                            --format "deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)" ${quietly})
    file(WRITE ${scratch}/sources.list "${output}")
    file(MAKE_DIRECTORY ${scratch}/lists/partial ${scratch}/parts)
    set(apt apt-get -o Dir::Etc::SourceList=${scratch}/sources.list
            -o Dir::Etc::SourceParts=${scratch}/parts -o Dir::State::Lists=${scratch}/lists
            -o Dir::Cache=${scratch} -o Acquire::Retries=0)
    execute_process(COMMAND ${apt} update ${quietly})
    execute_process(COMMAND ${apt} source --download-only --tar-only cmocka ${quietly})
    file(GLOB archive ${scratch}/cmocka_1.*.orig.tar.?z)
    set(${out} ${archive} PARENT_SCOPE)
endfunction()

function(download_release out)
    set(archive ${scratch}/cmocka.tar.xz)
    file(DOWNLOAD ${ARCHIVE} ${archive} STATUS status INACTIVITY_TIMEOUT 30)
    file(SHA256 ${archive} sha256)
    if(NOT sha256 STREQUAL archive_sha256)
        list(GET status 1 outcome)
        message(FATAL_ERROR "${ARCHIVE} did not give the expected archive (download: ${outcome}). "
                            "Install cmocka, or put its source in ${FOLDER}.")
    endif()
    set(${out} ${archive} PARENT_SCOPE)
endfunction()

message(STATUS "Getting cmocka into ${FOLDER}")
file(REMOVE_RECURSE ${scratch})
file(MAKE_DIRECTORY ${scratch})
download_with_apt(archive)
if(NOT archive)
    download_release(archive)
endif()
execute_process(COMMAND ${CMAKE_COMMAND} -E tar xf ${archive} WORKING_DIRECTORY ${scratch})
file(GLOB parts ${scratch}/cmocka-*/COPYING ${scratch}/cmocka-*/include ${scratch}/cmocka-*/src)
file(COPY ${parts} DESTINATION ${FOLDER})
file(REMOVE_RECURSE ${scratch})
