#!/bin/sh
# Follows docs/tutorial-rust.md in a project of its own, which gets the crate from a git URL. Then
# has that program look for the library, and runs the example. Unless NVCC names a compiler, it
# copies the PTX, as the page says.
# shellcheck source=tests/packaging/common.sh
. "${SOURCE:?}/tests/packaging/common.sh"
need git
unset CUDRV_LIBRARY CARGO_TARGET_DIR LD_LIBRARY_PATH

# block LANGUAGE NUMBER: that code block of the page.
block() {
    awk -v fence="\`\`\`$1" -v number="$2" \
        '/^```/ { inside = $0 == fence && ++seen == number; next } inside' \
        "$SOURCE/docs/tutorial-rust.md"
}

# A repository of the crate as it is now, committed or not.
mkdir -p repository/bindings/rust project
cp -R "$SOURCE/bindings/rust/Cargo.toml" "$SOURCE/bindings/rust/src" repository/bindings/rust
git -C repository init -q -b main
git -C repository add .
git -C repository -c user.name=test -c user.email=test@example.invalid \
    commit -q --no-gpg-sign -m test
export CUDRV_URL="file://$scratch/repository" CUDRV_BUILD="$BUILT"

cd project
eval "$(block sh 1)"
block cuda 1 >src/vecadd.cu
cmp src/vecadd.cu "$SOURCE/kernels/vecadd.cu"
if [ "${NVCC:-}" ]; then
    PATH=$(dirname "$NVCC"):$PATH sh -c "$(block sh 2)"
else
    cp "$SOURCE/kernels/vecadd.ptx" src
fi
block rust 1 >src/main.rs
eval "$(block sh 3)" >output
block text 1 | cmp - output

program=target/debug/vecadd

# finds NAME=VALUE...: the program works in that environment.
finds() {
    env "$@" $program >output 2>errors || die "with $*: $(cat errors)"
    block text 1 | cmp - output
}

# misses WORDS NAME=VALUE...: it fails in that environment, with the cause and the remedy.
misses() {
    words=$1
    shift
    if env "$@" $program 2>errors; then die "with $*, it found a library"; fi
    grep -q "NoLibrary.*$words.*Build it with" errors || die "with $*: $(cat errors)"
}

# fake NAME SOURCE: builds a library that is not the one needed.
fake() { echo "$2" | "${CC:-cc}" -shared -fPIC -x c - -o "$1"; }

finds CUDRV_DRIVER_PATH="$STAND_IN"
[ ! -s errors ] || die "it did not use the stand-in's GPU"
finds CUDRV_LIBRARY=
misses "CUDRV_LIBRARY: absent.so" CUDRV_LIBRARY=absent.so
head -c 20000 "$BUILT/libcudrv.so" >cut.so
misses "cut off" CUDRV_LIBRARY=cut.so
misses "not a library" CUDRV_LIBRARY=Cargo.toml
fake other.so 'int other;'
misses "is not cudrv" CUDRV_LIBRARY=other.so
fake future.so 'unsigned cudrv_version(void) { return 990300; }'
misses "is cudrv 99.3" CUDRV_LIBRARY=future.so
fake partial.so "#include \"$SOURCE/include/cudrv.h\"
uint32_t cudrv_version(void) { return CUDRV_VERSION; }"
misses "lacks cudrv_status_name" CUDRV_LIBRARY=partial.so

mv target/debug/libcudrv.so .
finds CUDRV_LIBRARY=libcudrv.so
finds LD_LIBRARY_PATH="$BUILT"
if ldconfig -p | grep -q libcudrv; then
    echo "skipped the search that finds nothing: cudrv is installed"
else
    misses "target/debug/libcudrv.so.0.*target/debug/libcudrv.so"
fi

CUDRV_LIBRARY=$BUILT/libcudrv.so cargo run --locked --example vecadd \
    --manifest-path "$SOURCE/bindings/rust/Cargo.toml" --target-dir "$BUILT/rust" >output
grep -xF '[1.0, 2.0, 3.0, 4.0] + [10.0, 20.0, 30.0, 40.0] = [11.0, 22.0, 33.0, 44.0]' output
