#!/bin/sh
# cudrv_embed_ptx keeps any bytes intact and follows changes, in a project that is only C++.
# shellcheck source=tests/packaging/common.sh
. "$(dirname "$0")/common.sh"
need c++

install_and_move
input="$scratch/a folder/any bytes.ptx"
mkdir "a folder"

expect_intact() {
    cmake --build build
    build/print_embedded >output || die "$1: no NUL follows the bytes"
    cmp output "$input" || die "$1: the bytes changed"
}

# shellcheck disable=SC2016 # what CMake and C would expand or unescape, were it text to them
printf '\357\273\277"a;b" ${c} @d@ \\n ??/ [[\r\n\000\377\000' >"$input"
cmake -B build -S "$SOURCE/tests/packaging/embedder" -DCMAKE_PREFIX_PATH="$scratch/prefix" \
    -DINPUT="$input"
expect_intact "awkward text"

# Sizes on both sides of a whole word, and megabytes of every byte value.
for size in 0 7 8 9 4000000; do
    sleep 1 # for file systems that keep whole seconds
    head -c $size /dev/urandom >"$input"
    expect_intact "$size bytes"
done
