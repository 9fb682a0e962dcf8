#!/usr/bin/env bash
# Usage: no_path.sh RESULT_OF_SOMEPATH
set -euo pipefail

path=$(<"$1")
if [[ -n $path ]]; then
  printf 'This chain of dependencies breaks the layers of docs/architecture.md:\n%s\n' "$path" >&2
  exit 1
fi
