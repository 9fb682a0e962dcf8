#!/usr/bin/env bash
# Checks that the library's messages name its options, and that the command line has their flags.
set -euo pipefail

regraft=$PWD/tools/regraft
cd "$(dirname "$(readlink -f "$0")")/../.."

problems=$(
  grep -rnE '^[^/]*"([^"]*[ (])?--[a-z]' --include='*.cc' --include='*.h' --include='*.cu' \
    --exclude='*_test.cc' --exclude='*_benchmark.cc' cuda graph serialization serving sparse swap |
    sed 's/$/  names a flag/' || true
  help=$("$regraft" publish --help && "$regraft" verify --help)
  grep -oP '"\K--[a-z0-9-]+' tools/cli/flag_names.h | while read -r flag; do
    grep -qE -- "$flag( |\$)" <<<"$help" || echo "$flag is in flag_names.h, but not in --help"
  done
)
echo "$problems"
[[ -z $problems ]]
