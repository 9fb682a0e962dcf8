# shellcheck shell=bash
# Sourced by `run`: Bazel 9, and the rule sets that it would download.
#
# It has no C++ rules of its own to forward to, and conda-forge has no rules_cc. So the rules here
# only gather their inputs, which is enough to load packages but not to analyse them.

: "${root:?}" "${scratch:?}"

# Those that Bazel 9 itself depends on.
_MODULES_OF_9=(apple_support buildozer platforms protobuf rules_cc rules_java rules_license
  rules_python rules_shell zlib)

# Writes the file $1, which defines the rule $2.
_gathering_rule() {
  mkdir -p "${1%/*}"
  touch "${1%/*}/BUILD"
  cat >"$1" <<END
def $2(name, srcs = [], deps = [], **kwargs):
    native.filegroup(name = name, srcs = srcs + deps)
END
}

_make_rule_sets_for_9() (
  local name
  mkdir -p "$scratch/rule_sets_9/registry"
  cd "$scratch/rule_sets_9" || exit
  for name in "${_MODULES_OF_9[@]}"; do
    mkdir "$name"
    echo "module(name = '$name')" >"$name/MODULE.bazel"
  done
  cp -R --no-preserve=mode "$scratch/rule_sets/platforms" .
  cd rules_cc || exit
  for name in cc_binary cc_library cc_test toolchains/cc_toolchain; do
    _gathering_rule "cc/$name.bzl" "${name#*/}"
  done
  _gathering_rule cc/private/toolchain/unix_cc_toolchain_config.bzl cc_toolchain_config
  mkdir cc/common
  touch cc/common/BUILD
  echo 'CcInfo = provider()' >cc/common/cc_info.bzl
  echo 'cc_common = struct()' >cc/common/cc_common.bzl
)

# Makes the current workspace one of Bazel 9, until this shell exits.
switch_to_bazel_9() {
  export REGRAFT_BAZEL=bazel_9
  _make_rule_sets_for_9
  modules_from "$scratch/rule_sets_9" "${_MODULES_OF_9[@]}" >>.bazelrc
}
