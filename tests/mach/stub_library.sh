#!/bin/sh
# stub_library.sh NAME FOLDER: lets a build for macOS use this machine's library of that name. FOLDER
# gets links to its headers, and a text stub with its exports.
set -eu
name=$1 folder=$2
case $name in
curl) header=curl/curl.h entries=curl ;;
jansson) header=jansson.h entries='jansson.h jansson_config.h' ;;
mbedcrypto) header=mbedtls/pk.h entries='mbedtls psa' ;;
protobuf-c) header=protobuf-c/protobuf-c.h entries=protobuf-c ;;
z) header=zlib.h entries='zlib.h zconf.h' ;;
esac
mkdir -p "$folder"
# shellcheck disable=SC2086 # a list of words
path=$(echo "#include <$header>" | $CC -M -x c - | grep -o "[^ ]*/$header" | head -n 1)
for entry in $entries; do
    ln -sfn "${path%"$header"}$entry" "$folder/$entry"
done
# shellcheck disable=SC2086 # a list of words
exports=$(llvm-nm -Dj --defined-only "$($CC "-print-file-name=lib$name.so")")
cat >"$folder/lib$name.tbd" <<END
--- !tapi-tbd
tbd-version: 4
targets: [ x86_64-macos, arm64-macos ]
install-name: /usr/lib/lib$name.dylib
exports:
  - targets: [ x86_64-macos, arm64-macos ]
    symbols: [ $(echo "$exports" | sed 's/@.*//; s/^/_/' | paste -sd,) ]
...
END
