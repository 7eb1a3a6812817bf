#!/bin/sh
# FetchContent from a git URL. It takes the thin wrapper, and runs that on the stand-in.
# shellcheck source=tests/packaging/common.sh
. "$(dirname "$0")/common.sh"
need git

# A repository of the files as they are now, committed or not.
mkdir repository
(
    cd repository
    for part in CMakeLists.txt LICENSE cmake examples include kernels src tests; do
        cp -R "$SOURCE/$part" .
    done
    git init -q
    git checkout -q -b main
    git add .
    git -c user.name=test -c user.email=test@example.invalid commit -q --no-gpg-sign -m test
)

build_project "$SOURCE/tests/packaging/consumer" -DWAY=git -DSOURCE="$SOURCE" \
    -DURL="file://$scratch/repository" -DCUDRV_CPU=OFF
expect_sums env CUDRV_DRIVER_PATH="$STAND_IN" build/with_cudrv
expect_sums env CUDRV_DRIVER_PATH="$STAND_IN" build/with_static

if CUDRV_DRIVER_PATH="$scratch/absent" build/with_cudrv 2>output; then
    die "the thin wrapper ran without a driver"
fi
grep CUDRV_ERR_NO_DRIVER output || die "the GPU's error did not stand"
