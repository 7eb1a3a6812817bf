#!/bin/sh
# nvcuda.dll comes from System32 or from CUDRV_DRIVER_PATH, and from nowhere else.
# shellcheck source=tests/packaging/common.sh
. "$(dirname "$0")/../packaging/common.sh"
[ "$(realpath "${WINEPREFIX:-/}")" = "$(realpath "$BUILT/wine")" ] ||
    die "this test writes to System32, so run make test-windows"
installed=$WINEPREFIX/drive_c/windows/system32/nvcuda.dll
trap 'rm -rf "$scratch" "$installed"' EXIT

mkdir "Programme für 数据"
cd "Programme für 数据"
cp "$BUILT/vecadd.exe" "$BUILT/cudrv.exe" "$BUILT/cudrv.dll" "$STAND_IN" .

expect_sums env WINEPATH="$PWD" wine vecadd.exe
grep -q 'Fallback reason: .*nvcuda.dll was not found' output ||
    die "a driver was taken from the program's folder, the current one or PATH"

expect_gpu() {
    expect_sums "$@" wine vecadd.exe
    if grep -q Fallback output; then die "the driver was not used"; fi
}
expect_gpu env CUDRV_DRIVER_PATH=nvcuda.dll
path="Z:$(pwd | tr / "\\\\")\\nvcuda.dll"
expect_gpu env CUDRV_DRIVER_PATH="$path"
CUDRV_DRIVER_PATH=$path wine cudrv.exe info | grep -F "$path" || die "the path did not stay whole"

mv nvcuda.dll "$installed"
expect_gpu env

truncate --size 5000 "$installed"
expect_sums wine vecadd.exe
grep -q 'Fallback reason: .*damaged' output || die "a driver that is cut off was not named as such"
