#!/usr/bin/env bash
# Usage: wheel.sh OUT.whl AUDITWHEEL FILE...
#
# The action of :wheel. It packs the files with the libraries that the modules load, but for the
# system's and PyTorch's, and with their licences.
set -euo pipefail
shopt -s nullglob
# shellcheck source=tools/release/licenses.sh
source tools/release/licenses.sh

output=$1 tools=$(dirname "$(realpath "$2")")
export PATH=$tools:$PATH SOURCE_DATE_EPOCH=315532800
IFS=- read -r name version python abi platform <<<"$(basename "$output" .whl)"

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
package=$stage/unpacked/$name info=$stage/unpacked/$name-$version.dist-info
mkdir -p "$package" "$info/licenses"
for file in "${@:3}"; do
  case ${file##*/} in
    METADATA) install -m 644 "$file" "$info" ;;
    LICENSE) install -m 644 "$file" "$info/licenses" ;;
    *) install -m 644 "$file" "$package" ;;
  esac
done
printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: %s\n' "$python-$abi-linux_x86_64" >"$info/WHEEL"

IFS=: read -ra folders < <(patchelf --print-rpath "$package/_native.abi3.so")
for folder in "${folders[@]}" "$tools"; do
  for record in "${folder%/*}"/conda-meta/{capnproto,fmt,libabseil,libhiredis,libhwy,nanobind,simdjson}-[0-9]*.json; do
    add_licenses "$record" "$info/licenses"
  done
done

wheel pack --dest-dir "$stage" "$stage/unpacked" >/dev/null
if ! log=$(auditwheel repair --plat "$platform" --only-plat --wheel-dir "$stage/repaired" \
  --exclude libtorch_cpu.so --exclude libc10.so "$stage"/*.whl 2>&1); then
  die "$log"
fi
# A second OpenMP would not know of libtorch's threads.
[[ $log != *libomp* && $log != *libgomp* ]] || die "The wheel would bring its own OpenMP: $log"
mv "$stage"/repaired/*.whl "$output"
