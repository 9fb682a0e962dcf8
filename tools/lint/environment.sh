# shellcheck shell=bash
# Sourced by the scripts beside it: puts the pinned linters first on PATH.

root=$(readlink -f "$(dirname "${BASH_SOURCE[0]}")/../..")
lint_prefix=$("$root/third_party/conda/install.sh" "$root/third_party/conda/lint.txt")
PATH=$lint_prefix/bin:$PATH

# Prints the absolute path of every file that git tracks or would track.
project_files() {
  git -C "$root" ls-files --cached --others --exclude-standard | while read -r file; do
    [[ ! -f $root/$file ]] || echo "$root/$file"
  done
}

# Sorts its arguments into the arrays cpp, starlark, python and shell.
sort_by_language() {
  cpp=() starlark=() python=() shell=()
  local file
  for file; do
    case /$file in
      *.cc | *.h | *.cu | *.cuh) cpp+=("$file") ;;
      *.bzl | *.bazel | *.BUILD | */WORKSPACE) starlark+=("$file") ;;
      *.py) python+=("$file") ;;
      *.sh) shell+=("$file") ;;
      *)
        case $(head -c 32 "$file" | tr -d '\0') in
          '#!/usr/bin/env bash'*) shell+=("$file") ;;
          '#!/usr/bin/env python'*) python+=("$file") ;;
        esac
        ;;
    esac
  done
}
