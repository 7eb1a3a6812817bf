# The preprocessor cannot take the names out of a parameter list, so this writes
# driver_arguments.h, with ARGUMENTS_<function> for each row of the driver's table.
set(table ${PROJECT_SOURCE_DIR}/include/cudrv_driver.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${table})
file(READ ${table} text)
string(REGEX MATCHALL "X\\([A-Z]+, [^\n]*\\)\\)" rows "${text}")
set(definitions "")
foreach(row IN LISTS rows)
    string(REGEX MATCH "X\\([A-Z]+, ([^,]+),[^(]*\\((.*)\\)\\)" row "${row}")
    set(function ${CMAKE_MATCH_1})
    string(REGEX REPLACE "[^,]*[ *]" "" names "${CMAKE_MATCH_2}")
    string(APPEND definitions "#define ARGUMENTS_${function} (${names})\n")
endforeach()
file(GENERATE OUTPUT driver_arguments.h CONTENT "${definitions}")
