# shellcheck shell=bash
# Sourced by the scripts that pack other projects' libraries. It needs nullglob.

die() {
  echo "$*" >&2
  exit 1
}

# Prints where a package is unpacked in conda's cache, given the environment's record of it.
package_folder() {
  sed -n 's/.*"extracted_package_dir": "\([^"]*\)".*/\1/p' "$1"
}

# Copies the licence texts of a package, given its record, into a folder of its own in $2.
add_licenses() {
  local record=$1 unpacked folder texts
  folder=$2/$(basename "$record" .json)
  [[ ! -e $folder ]] || return 0
  unpacked=$(package_folder "$record")
  texts=("$unpacked"/{info,share}/licenses/*)
  ((${#texts[@]})) || die "conda's package cache has no licence in $unpacked. If the cache was" \
    "cleaned, delete ${record%/conda-meta/*} and run this again to reinstall."
  mkdir "$folder"
  cp -RL "${texts[@]}" "$folder"
}
