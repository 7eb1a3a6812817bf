#!/bin/sh
# Runs the Go vecadd, finding cudrv.dll in each way, and then the Go package's tests.
#
# usage: under_wine.sh BUILT PRNG, inside tests/platforms/with_wine.sh
#   BUILT  a finished build for Windows
#   PRNG   the bcryptprimitives.dll from this folder
SOURCE=$(cd "$(dirname "$0")/../.." && pwd) BUILT=$1 STAND_IN=$1/stand_in/nvcuda.dll
# shellcheck source=tests/packaging/common.sh
. "$SOURCE/tests/packaging/common.sh"
need go

system=${WINEPREFIX:?}/drive_c/windows/system32
[ -e "$system/bcryptprimitives.dll" ] || cp "$2" "$system"

export GOOS=windows GOARCH=amd64 CGO_ENABLED=0
go -C "$SOURCE/bindings/go" build -o "$PWD/program/" ./examples/vecadd

cp "$BUILT/cudrv.dll" .
if wine program/vecadd.exe 2>output; then die "cudrv.dll was taken from the working directory"; fi
grep CUDRV_LIBRARY output || die "the error does not say how to get the library"
expect_sums env CUDRV_LIBRARY=cudrv.dll wine program/vecadd.exe
expect_sums env WINEPATH="$(winepath -w "$BUILT")" wine program/vecadd.exe
mv cudrv.dll program
expect_sums env CUDRV_DRIVER_PATH="$(winepath -w "$STAND_IN")" wine program/vecadd.exe
grep -qx 'Device: GPU 0' output || die "the stand-in was not used"

CUDRV_TEST_BUILD=$(winepath -w "$BUILT") go -C "$SOURCE/bindings/go" test -vet=off -exec wine -skip Headers .
