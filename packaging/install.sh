#!/bin/sh
# `make install` and `make uninstall`, from one list of files. The Makefile sets the variables.
set -eu
action=$1
umask 022

# A relative folder would differ for each user of these files, and they cannot quote the others.
for place in "PREFIX=$PREFIX" "LIBDIR=$LIBDIR"; do
    case ${place#*=} in
    *[\"\'\\\$%\#\;]* | [!/]* | '')
        printf '%s\n' "$place: it must start with /, and hold none of \" ' \\ \$ % # ;" >&2
        exit 2
        ;;
    esac
done
PREFIX=${PREFIX%/}
filled=$(mktemp)
trap 'rm -f "$filled"' EXIT

# copy MODE FILE PLACE. Running programs keep the file that was there.
copy() {
    rm -f "$DESTDIR$3"
    [ "$action" = uninstall ] || install -D -m "$1" "$2" "$DESTDIR$3"
}

# link TARGET PLACE
link() {
    rm -f "$DESTDIR$2"
    [ "$action" = uninstall ] || ln -s "$1" "$DESTDIR$2"
}

# fill TEMPLATE PLACE NAME=VALUE... puts each value in the place of its @NAME@.
fill() {
    template=$1 place=$2
    shift 2
    script=$(printf '%s\n' "$@" "VERSION=$VERSION" | sed 's/[\\&|]/\\&/g; s/^\([A-Z_]*\)=\(.*\)/s|@\1@|\2|/')
    sed "$script" "$template" >"$filled"
    copy 644 "$filled" "$place"
}

for_pkg_config() {
    printf '%s\n' "$1" | sed 's/ /\\ /g'
}

relative_path() {
    realpath --canonicalize-missing --relative-to="$DESTDIR$1" "$DESTDIR$2"
}

# library NAME DESCRIPTION 'WHAT ITS ARCHIVE NEEDS'
library() {
    copy 644 "$BUILD/lib$1.so.1" "$LIBDIR/lib$1.so.1"
    link "lib$1.so.1" "$LIBDIR/lib$1.so"
    copy 644 "$BUILD/lib$1.a" "$LIBDIR/lib$1.a"
    fill packaging/library.pc.in "$LIBDIR/pkgconfig/$1.pc" "NAME=$1" "DESCRIPTION=$2" "LIBS=$3" \
        "PREFIX=$(for_pkg_config "$PREFIX")" "LIBDIR=$(for_pkg_config "$LIBDIR")"
}

library rumprof 'A continuous profiler inside your process' ""
library rumprof-service 'Exports and uploads the profiles of rumprof' "${SERVICE_LIBS:=}"
for wrappers in librumprof-preload.so librumprof-stub.so; do
    copy 644 "$BUILD/$wrappers" "$LIBDIR/$wrappers"
done
for header in rumprof.h rumprof_service.h; do
    copy 644 "sdk/include/$header" "$PREFIX/include/$header"
done
for file in rumprof-config.cmake rumprof-config-version.cmake; do
    fill "packaging/$file.in" "$LIBDIR/cmake/rumprof/$file" \
        "SERVICE_LIBS=$SERVICE_LIBS" "LIBDIR_TO_PREFIX=$(relative_path "$LIBDIR" "$PREFIX/")"
done

copy 755 "$BUILD/rumprof" "$PREFIX/bin/rumprof"
for helper in signal-witness rumprof-demo-app; do
    copy 755 "$BUILD/$helper" "$PREFIX/libexec/rumprof/$helper"
done
# The command finds LIBDIR through this, so that no folder is compiled into it.
link "$(relative_path "$PREFIX/libexec/rumprof" "$LIBDIR")" "$PREFIX/libexec/rumprof/lib"
fill tools/systemd/rumprof@.service.in "$PREFIX/lib/systemd/system/rumprof@.service" "BINDIR=$PREFIX/bin"

copy 644 "$BUILD/rumprof.1" "$PREFIX/share/man/man1/rumprof.1"
copy 644 "$BUILD/rumprof.bash" "$PREFIX/share/bash-completion/completions/rumprof"
copy 644 "$BUILD/generated/viewer/notices.txt" "$PREFIX/share/doc/rumprof/viewer-notices.txt"
for file in README.md LICENSE docs/*.md docs/*/*.* examples/shop.c examples/CMakeLists.txt \
    examples/python/*.py examples/cpp/*; do
    copy 644 "$file" "$PREFIX/share/doc/rumprof/$file"
done

if [ "$action" = uninstall ]; then
    for folder in "$LIBDIR/cmake/rumprof" "$PREFIX/libexec/rumprof" "$PREFIX/share/doc/rumprof"; do
        [ ! -d "$DESTDIR$folder" ] || find "$DESTDIR$folder" -type d -empty -delete
    done
fi
# In a system folder, the loader finds a library only through its cache.
if [ -z "$DESTDIR" ] && [ "$(id -u)" = 0 ] &&
    /sbin/ldconfig -NXv 2>/dev/null | cut -d: -f1 | grep -qxF "${LIBDIR%/}"; then
    /sbin/ldconfig
fi
