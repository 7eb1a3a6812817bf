#!/bin/sh
# Both libraries offer the functions in released.h and nothing else, released.h has a row for
# everything in cudrv.h, and the shared library asks only for the C library.
#
# usage: check_symbols.sh SHARED STATIC SONAME
set -eu
export LC_ALL=C
shared=$1 static=$2 soname=$3
here=$(dirname "$0")
header=$here/../../include/cudrv.h
status=0

# same WHAT EXPECTED FOUND: compares two lists of lines, in any order.
same() {
    if [ -n "$2" ] && [ "$(echo "$2" | sort)" = "$(echo "$3" | sort)" ]; then return; fi
    echo "$1:"
    echo "$2" | grep -vxF -e "$3" | sed 's/^/  missing: /'
    echo "$3" | grep -vxF -e "$2" | sed 's/^/  not expected: /'
    status=1
}

released() { sed -n "s/^$1(\([A-Za-z0-9_]*\),.*/\1/p" "$here/released.h"; }
defined() { nm --defined-only --extern-only "$@" | awk 'NF == 3 && $3 !~ /^_(init|fini)$/ { print $3 }'; }
dynamic() { readelf --dynamic "$shared" | sed -n "s/.*($1).*\[\(.*\)\]/\1/p"; }

functions=$(released FUNCTION)
same "the shared library's names" "$functions" "$(defined --dynamic "$shared")"
same "the static library's names" "$functions" "$(defined "$static")"
same "cudrv.h's functions" "$functions" "$(sed -n 's/^CUDRV_API .*[ *]\(cudrv_[a-z0-9_]*\)(.*/\1/p' "$header")"
same "cudrv.h's structs" "$(released STRUCT)" "$(sed -n 's/.*} \(cudrv_[a-z0-9_]*\);.*/\1/p' "$header")"
same "cudrv.h's constants" "$(released CONSTANT)" "$(sed -n 's/.* \(CUDRV_[A-Z0-9_]*\) = .*/\1/p' "$header")"
same "cudrv_driver.h's functions" "$(released DRIVER_SLOT)" \
    "$(sed -n 's/^ *X([A-Z]*, \(cu[A-Za-z0-9]*\), \([_v0-9]*\),.*/\1\2/p' "${header%.h}_driver.h")"

same "the soname" "$soname" "$(dynamic SONAME)"
same "the flags" NODELETE "$(readelf --dynamic "$shared" | grep -o NODELETE)"
if dynamic NEEDED | grep -vE '^(libc|libm|libdl|libpthread|ld)[.-]'; then
    echo "the shared library needs the above, beyond the C library"
    status=1
fi
exit $status
