#!/bin/sh
# The installed libraries offer the released functions alone, and need only what Windows has.
# shellcheck source=tests/packaging/common.sh
. "$(dirname "$0")/../packaging/common.sh"
mingw=x86_64-w64-mingw32

install_and_move
sed -n 's/^FUNCTION(\([a-z0-9_]*\),.*/\1/p' "$SOURCE/tests/abi/released.h" | sort >released
offers_released() { sort | diff released - || die "$1 does not offer the released functions"; }

exports() { $mingw-objdump -p "$1" | sed -n '/Name Pointer\] Table/,/^$/s/.*\[ *[0-9]*\] //p'; }
exports prefix/bin/cudrv.dll | offers_released cudrv.dll
sed -n 's/^    //p' prefix/lib/cudrv.def | offers_released cudrv.def
$mingw-nm --defined-only --extern-only prefix/lib/libcudrv.a |
    awk 'NF == 3 && $3 !~ /^cudrv_internal_/ { print $3 }' | offers_released libcudrv.a
[ -z "$(exports prefix/bin/cudrv.exe)" ] || die "a program exports the static library's functions"

if $mingw-objdump -p prefix/bin/* prefix/lib/cudrv/* | grep 'DLL Name' | grep -viE 'kernel32|msvcrt|api-ms-win-'; then
    die "a DLL or the command needs the above, which Windows does not have"
fi

build_project "$SOURCE/tests/packaging/consumer" -DWAY=package -DSOURCE="$SOURCE" \
    -DCMAKE_TOOLCHAIN_FILE="$SOURCE/cmake/toolchains/windows.cmake" \
    -DCMAKE_PREFIX_PATH="$scratch/prefix"
expect_sums wine build/with_static.exe
cp prefix/bin/cudrv.dll build
expect_sums wine build/with_cudrv.exe
