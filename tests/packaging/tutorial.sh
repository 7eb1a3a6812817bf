#!/bin/sh
# docs/tutorial-c.md, from its second step on.
# shellcheck source=tests/packaging/common.sh
. "$(dirname "$0")/common.sh"
need nvcc

install_and_move
mv prefix .local
mkdir project
cd project
follow tutorial-c.md --first "HOME='$scratch' PATH='$scratch/.local/bin':\$PATH"
