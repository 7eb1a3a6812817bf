#!/bin/sh
# docs/tutorial-windows.md, from its second step on, with a cross compiler and Wine.
# shellcheck source=tests/packaging/common.sh
. "$(dirname "$0")/../packaging/common.sh"
need nvcc

install_and_move
mkdir "Mes données 数据"
mv prefix "Mes données 数据/cudrv"
cd "Mes données 数据"
follow tutorial-windows.md --first '
    gcc() { x86_64-w64-mingw32-gcc -Wall -Wextra -Werror "$@"; }
    ./cudrv/bin/cudrv.exe() { wine cudrv/bin/cudrv.exe "$@"; }
    ./squares.exe() { wine squares.exe; }'
