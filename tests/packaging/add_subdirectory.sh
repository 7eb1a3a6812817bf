#!/bin/sh
# add_subdirectory, from a parent with no build type and the most troublesome flags.
# shellcheck source=tests/packaging/common.sh
. "$(dirname "$0")/common.sh"

build_project "$SOURCE/tests/packaging/consumer" -DWAY=subdirectory -DSOURCE="$SOURCE" \
    -DCMAKE_C_FLAGS="-Ofast -ffast-math -flto"
expect_sums build/with_cudrv
expect_sums build/with_static

if nm build/cudrv/libcudrv.so | grep set_fast_math; then
    die "the library would flush subnormals in the process that loads it"
fi
cmake --install build --prefix "$scratch/prefix"
[ ! -e prefix ] || die "cudrv added to its parent's install"
