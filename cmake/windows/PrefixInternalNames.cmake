# cmake -DARCHIVE=file -DNM=program -DOBJCOPY=program -P PrefixInternalNames.cmake
#
# Puts cudrv_internal_ before each global name in the archive that does not start with cudrv_.
cmake_minimum_required(VERSION 3.16...3.31)

execute_process(COMMAND ${NM} --defined-only --extern-only --portability ${ARCHIVE}
                OUTPUT_VARIABLE listing)
string(REGEX MATCHALL "\n[^ \n]+ [A-Z] " names "${listing}")
list(TRANSFORM names REPLACE "\n([^ ]+) .*" "\\1")
list(FILTER names EXCLUDE REGEX "^cudrv_")
list(REMOVE_DUPLICATES names)
list(TRANSFORM names REPLACE "(.+)" "\\1 cudrv_internal_\\1\n")
file(WRITE ${ARCHIVE}.names ${names})
execute_process(COMMAND ${OBJCOPY} --redefine-syms=${ARCHIVE}.names ${ARCHIVE}
                RESULT_VARIABLE failed)
if(failed OR NOT names)
    message(FATAL_ERROR "could not rename the internal names of ${ARCHIVE}")
endif()
