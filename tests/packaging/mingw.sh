#!/bin/sh
# The libraries, the command and the example cross-compile for Windows with no warning.
# shellcheck source=tests/packaging/common.sh
. "$(dirname "$0")/common.sh"
need x86_64-w64-mingw32-gcc

build_project "$SOURCE" -DCMAKE_SYSTEM_NAME=Windows -DCMAKE_C_COMPILER=x86_64-w64-mingw32-gcc \
    -DBUILD_TESTING=OFF -DCUDRV_WERROR=ON

x86_64-w64-mingw32-objdump -p build/cudrv.dll >headers
sed -n 's/^FUNCTION(\([a-z0-9_]*\),.*/\1/p' "$SOURCE/tests/abi/released.h" | sort >released
sed -n '/Name Pointer\] Table/,/^$/s/.*\[ *[0-9]*\] //p' headers | sort | diff released - ||
    die "cudrv.dll's exports are not the released functions"
if grep 'DLL Name: lib' headers; then die "cudrv.dll needs a DLL that Windows does not have"; fi
