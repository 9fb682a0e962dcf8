#!/usr/bin/env bash
# Usage: ./bazelw run //tools/release:archive -- OUT.tar[.gz|.zst|.xz]
#
# Packs the command line and the server with the libraries that they load, but for glibc's, and
# their licences. It runs in its runfiles folder.
set -euo pipefail
shopt -s nullglob
# shellcheck source=tools/release/licenses.sh
source tools/release/licenses.sh

[[ $# == 1 && $1 =~ \.tar(\.(gz|zst|xz))?$ ]] ||
  die "Usage: ./bazelw run //tools/release:archive -- OUT.tar[.gz|.zst|.xz]"
output=$(cd "${BUILD_WORKING_DIRECTORY:-.}" && realpath -- "$1")
programs=(tools/release/regraft{,-server})
patchelf=../regraft_patchelf/bin/patchelf

stage=$(mktemp -d "$output.XXXXXX")
trap 'rm -rf "$stage"' EXIT
root=$stage/regraft
mkdir -p "$root"/{bin,lib,licenses}

# Copies a library of a conda environment, with the links by which others may ask for it.
add_library() {
  local file name prefix record
  file=$(realpath "$1")
  name=${file##*/}
  prefix=${file%/lib/*}
  record=$(grep -lsF "\"lib/$name\"" "$prefix"/conda-meta/*.json /dev/null | head -n 1) ||
    die "$file is not one of the pinned libraries. Unset REGRAFT_LIBTORCH and run this again."
  cp --reflink=auto "$file" "$root/lib"
  find -L "$prefix/lib" -maxdepth 1 -samefile "$file" ! -name "$name" -printf '%f\0' |
    xargs -0 -I{} ln -s "$name" "$root/lib/{}"
  add_licenses "$record" "$root/licenses"
}

loaded=$(env -u LD_LIBRARY_PATH -u LD_PRELOAD ldd "${programs[@]}" | awk '/^\t/ && !seen[$1]++')
[[ $loaded != *"not found"* ]] || die "The programs lack libraries: $loaded"
while read -r name arrow path _; do
  [[ $arrow == "=>" ]] || path=$name
  [[ ${name##*/} =~ ^(ld-linux-x86-64|linux-vdso|lib(c|dl|m|pthread|rt))\.so\. ]] || add_library "$path"
  [[ $name != libmkl_core.* ]] || prefix=$(realpath "${path%/*}/..")
done <<<"$loaded"

# MKL opens the kernels for the processor at run time, from its own folder.
for kernels in "$prefix"/lib/libmkl_{def,mc,avx,vml_}*.so.*; do
  add_library "$kernels"
done

# CLI11 and fmt are compiled in. GCC's runtime libraries ship only their exception to the GPL,
# whose text comes with the linker.
for record in "$prefix"/conda-meta/{cli11,fmt}-*.json; do
  add_licenses "$record" "$root/licenses"
done
linker=$(package_folder "$prefix"/conda-meta/ld_impl_*.json)
for folder in "$root"/licenses/lib{gcc,stdcxx}-*; do
  cp "$linker/info/licenses/COPYING3" "$folder"
done

cp LICENSE "$root"
install -m 755 "${programs[@]}" "$root/bin"
# An RPATH, unlike a RUNPATH, comes before LD_LIBRARY_PATH, where another libtorch may be.
# shellcheck disable=SC2016
"$patchelf" --force-rpath --set-rpath '$ORIGIN/../lib' "$root"/bin/*

tar --create --auto-compress --file "$stage/${output##*/}" --directory "$stage" \
  --sort=name --owner=0 --group=0 --mode=u+w,go=rX regraft
mv "$stage/${output##*/}" "$output"
echo "Wrote $output" >&2
