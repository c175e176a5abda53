#!/bin/sh
# Unpacks Debian's arm64 kernel, and the arm64 packages that the guest needs, into FOLDER.
# apt gets state of its own: with multiarch, it would upgrade this machine's libc to match.
#
#   tests/arm64/fetch.sh FOLDER
set -eu

mkdir -p "$1/apt/lists/partial" "$1/apt/cache"
folder=$(cd "$1" && pwd)
cd "$folder/apt"
: >status

for_arm64() {
    tool=$1
    shift
    "$tool" -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 \
        -o Dir::State="$PWD" -o Dir::State::status="$PWD/status" -o Dir::Cache="$PWD/cache" \
        -o APT::Sandbox::User="$(id -un)" -o Acquire::Languages=none -o Acquire::Retries=3 "$@"
}

# The kernel's name carries a version, which comes and goes.
dependency_of() {
    for_arm64 apt-cache -o quiet=0 depends "$1" | sed -n "s/^ *Depends: \($2.*\)/\1/p" | head -n 1
}

for_arm64 apt-get update || echo "Going on with the package lists as they are." >&2
kernel=$(dependency_of linux-image-cloud-arm64 linux-image-)
if [ -z "$kernel" ]; then
    echo "apt's sources have no linux-image-cloud-arm64. The arm64 tests need Debian's." >&2
    exit 1
fi
rm -f ./*.deb
for_arm64 apt-get download "$kernel" busybox-static zlib1g-dev

dpkg-deb --fsys-tarfile "$kernel"_*.deb | tar -xO --wildcards '*/vmlinuz-*' >"$folder/kernel"
for package in busybox*.deb zlib*.deb; do
    dpkg-deb -x "$package" "$folder/root"
done
cd "$folder"
rm -r apt
