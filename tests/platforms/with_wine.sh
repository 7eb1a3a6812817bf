#!/bin/sh
# Runs a command while a Wine server is up, and then stops the server. Each `wine PROGRAM` that
# the command runs starts at once, and none leaves Wine's services holding its output open.
#
# usage: with_wine.sh PREFIX COMMAND...
#   PREFIX  the folder for Wine's files, which is filled on first use
set -eu
mkdir -p "${1:?a folder for Wine}"
WINEPREFIX=$(cd "$1" && pwd)
shift
# Wine takes the encoding of file names from the locale. The overrides keep it from offering to
# install .NET and a browser, and from adding to the desktop's menus. Of its own messages, only
# those about memory are shown, since they tell why a program did not start.
export WINEPREFIX WINEDEBUG="${WINEDEBUG:--all,err+virtual}" LC_ALL=C.UTF-8 \
    WINEDLLOVERRIDES="mscoree,mshtml,winemenubuilder.exe,winedbg.exe="
unset DISPLAY WAYLAND_DISPLAY

trap 'wineserver --kill; wineserver --wait' EXIT
trap 'exit 1' INT TERM
log=$WINEPREFIX/boot.log
if ! { wineserver --persistent && wine wineboot; } </dev/null >"$log" 2>&1; then
    cat "$log" >&2
    echo "$0: Wine did not start" >&2
    exit 1
fi
"$@"
