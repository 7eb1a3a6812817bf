# The build step of cudrv_embed_ptx: writes INPUT's bytes to OUTPUT as the C array NAME.
#
# They go out as 64-bit little-endian words. Single bytes take a compiler several times as
# long, and string literals have length limits.
cmake_minimum_required(VERSION 3.16...3.31)

file(READ "${INPUT}" digits HEX)
file(SIZE "${INPUT}" size)

math(EXPR nuls "8 - ${size} % 8")
string(REPEAT 00 ${nuls} padding)
string(REGEX REPLACE "(..)(..)(..)(..)(..)(..)(..)(..)" "0x\\8\\7\\6\\5\\4\\3\\2\\1,\n"
       words "${digits}${padding}")

file(WRITE "${OUTPUT}" "/* Written by cudrv_embed_ptx. */
#include \"${NAME}.h\"
#include <stdint.h>
static const uint64_t ${NAME}_words[] = {
${words}};
const char *const ${NAME} = (const char *)${NAME}_words;
const size_t ${NAME}_size = ${size};
")
