# shellcheck shell=bash
# Sourced by `run`: what every consumer's workspace has, and the checks that they share.

: "${root:?}" "${here:?}" "${scratch:?}" "${pinned:?}"
# shellcheck disable=SC2034
pinned_compiler=$pinned/bin/x86_64-conda-linux-gnu-g++
mapfile -t public < <(sed -n 's|.*"\(//.*\)",|@regraft\1|p' "$root/tests/layering/public_targets.bzl")

fail() {
  echo "$*" >&2
  exit 1
}

# Prints the block of code in docs/depending.md that opens with the comment $1.
snippet() {
  awk -v title="# $1" '$0 == title { found = 1 } found && /^```/ { exit } found; END { exit !found }' \
    "$root/docs/depending.md" || fail "docs/depending.md has no snippet '$1'."
}

bazel() {
  "$root/bazelw" "$@"
}

# Makes a workspace beside the copy of Regraft and enters it, until this shell exits.
enter_workspace() {
  cp -R "$here/workspace" "$scratch/$1"
  cd "$scratch/$1" || exit
  trap 'bazel clean --expunge >/dev/null 2>&1' EXIT
  cp "$root/examples/dlrm/score.cc" .
  { snippet 'BUILD.bazel, a program' && cat BUILD.in; } >BUILD.bazel
  mv graph/ir/BUILD.in graph/ir/BUILD.bazel
  {
    snippet '.bazelrc, for every build'
    # The server lives too briefly to repay the JVM's optimising compiler.
    echo 'startup --host_jvm_args=-XX:TieredStopAtLevel=1'
    echo 'common --noshow_progress --repository_disable_download'
    echo 'build --show_result=0'
  } >>.bazelrc
}

# Fails unless, after the WORKSPACE lines $1, regraft_deps refuses the arguments $2 with the words $3.
expect_refusal() {
  local log
  printf '%s\n' "$1" 'load("@regraft//third_party:deps.bzl", "regraft_deps")' "regraft_deps($2)" >WORKSPACE
  if log=$(bazel query //:score 2>&1) || [[ $log != *"Error in fail: "*"$3"* ]]; then
    fail "regraft_deps($2) was not refused with '$3': $log"
  fi
}

expect_output() {
  local output
  output=$("$1")
  [[ $output == "$2" ]] || fail "$1 printed '$output', not '$2'."
}

# Analyses every public target, and runs the light layers, which the compiler $1 must have built.
expect_layers() {
  bazel build --nobuild "${public[@]}"
  bazel build //:layers
  expect_output bazel-bin/layers "the team's graph, first 2, second 1, GCC $("$1" -dumpfullversion)"
}

# Runs a schema and libtorch. $1 is what the program adds if libtorch's headers are not the pinned.
expect_libraries() {
  bazel build --check_visibility=false //:libraries
  expect_output bazel-bin/libraries "users, 3 threads, CPU${1:-}"
}
