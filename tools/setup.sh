#!/bin/sh
# Installs the Debian or Ubuntu packages that are missing. On other systems it lists them.
#
#   tools/setup.sh GROUP...              packages_of below has the groups
#   tools/setup.sh --check all|service   for the Makefile: fails when it lacks a tool or a library
set -eu

BROWSER_PACKAGES="chromium chromium-driver python3-selenium fonts-dejavu-core"

packages_of() {
    case $1 in
    light)
        echo gcc libc6-dev make pkg-config protobuf-compiler protobuf-c-compiler \
            libprotobuf-c-dev zlib1g-dev libmbedtls-dev libjansson-dev
        ;;
    libraries)
        packages_of light
        echo libdw-dev libelf-dev libiberty-dev libzstd-dev liblzma-dev ca-certificates "$(curl_package)"
        ;;
    build)
        packages_of libraries
        echo libplist-dev libmicrohttpd-dev libsqlite3-dev liblz4-dev libpcre2-dev
        echo esbuild node-d3-array node-d3-color node-d3-interpolate
        ;;
    test)
        echo libcmocka-dev libdebuginfod1 python3-pytest python3-protobuf g++ lld mold elfutils libjemalloc2 \
            python3-pytest-xdist procps locales sqlite3 openssl clang strace zstd lz4 abigail-tools \
            cmake groff-base systemd musl-tools llvm dwz
        ;;
    peers)
        echo git libc6-dbg golang-go redis-server redis-tools libgoogle-perftools4 nodejs npm rustc nginx \
            openssh-server openssh-client libnss-wrapper linux-perf postgresql prometheus curl jq \
            default-jdk-headless x264 "$BROWSER_PACKAGES"
        ;;
    bench) echo python3 binutils g++ lld curl golang-go libgoogle-perftools4 linux-perf redis-server redis-tools "$BROWSER_PACKAGES" ;;
    deb) echo build-essential debhelper ;;
    packages) echo git curl ;;
    fresh) echo debootstrap debian-archive-keyring ;;
    mach) echo llvm clang clang-tools cmake ;;
    arm64) echo gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-system-arm cpio ;;
    fuzz) echo clang libclang-rt-dev llvm ;;
    lint) echo clang-format clang-tidy flake8 mypy shellcheck eslint node-typescript libc6-dev-arm64-cross ;;
    *)
        echo "usage: $0 light|libraries|build|test|peers|bench|deb|packages|fresh|mach|arm64|fuzz|lint..." >&2
        return 2
        ;;
    esac
}

# Packages that come with a system service, as PACKAGE:UNIT. The tests start their own servers.
SERVICES="redis-server:redis-server nginx:nginx openssh-server:ssh openssh-server:ssh.socket
    postgresql:postgresql prometheus:prometheus"
START_POLICY=/usr/sbin/policy-rc.d

has() {
    command -v "$1" >/dev/null 2>&1
}

# Also true of an old name that an installed package provides, as after Ubuntu's t64 renaming.
is_installed() {
    case $installed in *" $1 "*) return 0 ;; esac
    return 1
}

list_installed() {
    # shellcheck disable=SC2016 # the fields are dpkg's
    dpkg-query -W -f '${db:Status-Status} ${Package} ${Provides}\n' 2>/dev/null |
        sed -n 's/^installed//p' | tr ',\n' '  '
}

# Any of libcurl's flavours will do, and installing one would remove another.
curl_package() {
    if is_installed libcurl-dev; then echo libcurl-dev; else echo libcurl4-openssl-dev; fi
}

check_build() {
    compiler=${CC:-cc} pkg_config=${PKG_CONFIG:-pkg-config} lacking=
    tools="protoc protoc-gen-c" libraries=${SERVICE_PACKAGES:-} headers=mbedtls/pk.h modules='' group=libraries
    [ "${WITH_DWARF:-1}" = 0 ] || headers="$headers libiberty/demangle.h"
    case "$headers $libraries" in *libiberty* | *libcurl*) ;; *) group=light ;; esac
    if [ "$1" = all ]; then
        tools="$tools esbuild" modules="d3-array d3-color d3-interpolate" group=build
        libraries="$libraries libplist-2.0 libmicrohttpd sqlite3 liblz4 libpcre2-8"
    fi
    for tool in "${compiler%% *}" "$pkg_config" $tools; do
        has "$tool" || lacking="$lacking $tool"
    done
    for library in $libraries; do
        "$pkg_config" --exists "$library" 2>/dev/null || lacking="$lacking $library"
    done
    for header in $headers; do
        # shellcheck disable=SC2086 # both are lists of words
        echo "#include <$header>" | $compiler ${CPPFLAGS:-} -E -x c - >/dev/null 2>&1 ||
            lacking="$lacking $header"
    done
    for library in $modules; do
        [ -d "${NODE_MODULES:-/usr/share/nodejs}/$library" ] || lacking="$lacking $library"
    done
    [ -n "$lacking" ] || return 0
    echo "rumprof cannot be built without:$lacking" >&2
    echo "Run tools/setup.sh $group to install what is missing, then make again." >&2
    return 1
}

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# Debian starts a service as it installs it, unless this file forbids that.
forbid_service_starts() {
    [ ! -e "$START_POLICY" ] || return 0
    trap 'as_root rm -f "$START_POLICY"' EXIT
    trap 'exit 1' HUP INT TERM
    printf '#!/bin/sh\nexit 101\n' | as_root tee "$START_POLICY" >/dev/null
    as_root chmod 755 "$START_POLICY"
}

install_packages() {
    if [ "$(id -u)" != 0 ] && ! has sudo; then
        echo "Packages are missing, and there is no sudo. As root, run:" >&2
        echo "  apt-get install --no-install-recommends $*" >&2
        return 1
    fi
    echo "Installing with apt-get: $*" >&2
    new_services=
    for service in $SERVICES; do
        case " $* " in *" ${service%:*} "*) new_services="$new_services ${service#*:}" ;; esac
    done
    [ -z "$new_services" ] || forbid_service_starts
    # One broken source fails the update, though the others may well have what is needed.
    as_root apt-get -qq update || echo "Going on with the package lists as they are." >&2
    as_root env DEBIAN_FRONTEND=noninteractive NEEDRESTART_MODE=l apt-get -qq -y \
        -o DPkg::Lock::Timeout=120 --no-install-recommends --no-remove install "$@" >&2
    for service in $new_services; do
        if has systemctl; then as_root systemctl disable "$service" >&2; fi
        if [ -d /run/systemd/system ]; then as_root systemctl stop "$service" >&2; fi
    done
}

if [ "${1:-}" = --check ]; then
    check_build "${2:-all}"
    exit
fi

installed=$(list_installed) missing=
for group in "${@:-}"; do
    packages=$(packages_of "$group")
    for package in $packages; do
        is_installed "$package" || missing="$missing $package"
    done
done
[ -n "$missing" ] || exit 0
if has apt-get && has dpkg-query; then
    # shellcheck disable=SC2086 # a list of words
    install_packages $missing
else
    echo "This is not Debian or Ubuntu, so nothing is installed. You need the like of:" >&2
    echo " $missing" >&2
fi
