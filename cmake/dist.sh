#!/usr/bin/env bash
# Builds and packs release archives, on Debian for x86-64. `make dist` runs it.
#
# usage: dist.sh [PLATFORMS="name..."] [JOBS=number] dist.sh FOLDER [CMAKE_OPTION...]
set -euo pipefail
source=$(cd "$(dirname "$0")/.." && pwd)
mkdir -p "${1:?a folder for the archives}"
out=$(cd "$1" && pwd)
shift
platforms=${PLATFORMS:-linux-x86_64 linux-arm64 linux-x86_64-musl windows-x86_64}
version=$(sed -n 's/^#define CUDRV_VERSION_[A-Z]* \([0-9]*\)$/\1/p' "$source/include/cudrv.h" | paste -sd.)

toolchain() { options+=(-DCMAKE_TOOLCHAIN_FILE="$source/cmake/toolchains/$1.cmake"); }

# old_glibc TOOL PROCESSOR. Debian's compilers look in their own folders before a sysroot's.
old_glibc() {
    local root
    root=$("$source/tests/nvidia/get_tools.sh" "$1")/$1/$2-conda-linux-gnu/sysroot
    options+=(-DCMAKE_SYSROOT="$root"
        -DCMAKE_C_FLAGS="-B'$root/usr/lib64' -isystem '$root/usr/include'")
}

rm -f "$out"/cudrv-*
for platform in $platforms; do
    options=(-DBUILD_TESTING=OFF -DCMAKE_BUILD_TYPE=Release -DCMAKE_INSTALL_LIBDIR=lib)
    case $platform in
    linux-x86_64) old_glibc glibc x86_64 ;;
    linux-arm64) toolchain arm64 && old_glibc glibc-arm64 aarch64 ;;
    linux-x86_64-musl) toolchain musl ;;
    windows-x86_64) toolchain windows ;;
    *)
        echo "$0: no platform is called $platform" >&2
        exit 2
        ;;
    esac
    build=$out/build/$platform
    name=cudrv-$version-$platform
    cmake -S "$source" -B "$build" --no-warn-unused-cli "${options[@]}" "$@"
    cmake --build "$build" --parallel "${JOBS:-1}"
    rm -rf "${build:?}/$name"
    cmake --install "$build" --strip --prefix "$build/$name"
    if [[ $platform == windows-* ]]; then
        cmake -E chdir "$build" cmake -E tar cf "$out/$name.zip" --format=zip "$name"
    else
        tar -C "$build" --owner=0 --group=0 --sort=name -czf "$out/$name.tar.gz" "$name"
    fi
done

cd "$out"
sha256sum cudrv-* | tee SHA256SUMS
