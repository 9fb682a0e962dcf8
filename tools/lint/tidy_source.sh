#!/usr/bin/env bash
# Usage: tidy_source.sh REPORT TIDY CLANG CONFIG SOURCE OWN_HEADER PREFIXES FLAG...
#
# The action of clang_tidy.bzl: checks one source, with a precompiled prefix if one fits. A prefix
# fits only a file that includes all its headers anyway, so it hides no missing #include.
set -euo pipefail

report=$1 tidy=$2 clang=$3 config=$4 source=$5 own_header=$6 prefixes=$7
flags=("${@:8}")

# Prints the first prefix that fits the file $1, if there is one.
prefix_for() {
  local included prefix header
  included=$("$clang" "${flags[@]}" -w -M -xc++ "$1") || return
  for prefix in $prefixes; do
    while IFS='<>' read -r _ header _; do
      [[ $included == *"/include/$header"* ]] || continue 2
    done <"$prefix"
    echo "$prefix.pch"
    return
  done
}

check() {
  local of_source of_header
  of_source=$(prefix_for "$source") || return
  "$tidy" --quiet --config-file="$config" "$source" -- "${flags[@]}" \
    ${of_source:+-include-pch "$of_source"} || return

  # A source includes its own header first, which shows that the header stands alone. A prefix
  # that only the source asked for would spoil that.
  [[ -n $own_header && -n $of_source ]] || return 0
  of_header=$(prefix_for "$own_header") || return
  [[ $of_header == "$of_source" ]] ||
    "$clang" "${flags[@]}" ${of_header:+-include-pch "$of_header"} -w -fsyntax-only -xc++-header "$own_header"
}

# Prints findings only: a clean run still counts the warnings it suppressed in other projects.
if ! check >"$report" 2>&1; then
  cat "$report" >&2
  exit 1
fi
