# shellcheck shell=bash
# Sourced by `run`: plays the rule sets that a consumer would download.

: "${root:?}" "${scratch:?}"

# Those that Bazel itself depends on under bzlmod.
_MODULES=(apple_support buildozer platforms protobuf rules_cc rules_java rules_license rules_proto
  rules_python zlib)

# Writes the file $1 of macros that forward to the native rules $2...
_forward() {
  mkdir -p "${1%/*}"
  touch "${1%/*}/BUILD"
  for rule in "${@:2}"; do
    printf 'def %s(**kwargs):\n    native.%s(**kwargs)\n' "$rule" "$rule"
  done >"$1"
}

make_rule_sets() (
  local bazel name
  bazel=$("$root/third_party/conda/install.sh" "$root/third_party/conda/bazel.txt")
  mkdir -p "$scratch/rule_sets/registry"
  cd "$scratch/rule_sets" || exit
  cp -R --no-preserve=mode "$bazel"/share/bazel/install/*/platforms .
  for name in bazel_skylib "${_MODULES[@]}"; do
    mkdir -p "$name"
    touch "$name/BUILD"
    echo "module(name = '$name')" >"$name/MODULE.bazel"
  done
  echo 'use_repo(use_extension("//host:extension.bzl", "host_platform"), "host_platform")' >>platforms/MODULE.bazel
  echo 'def bzl_library(**kwargs): pass' >bazel_skylib/bzl_library.bzl
  # With no CcInfo, like the oldest releases, which Regraft must work beside.
  _forward rules_cc/cc/defs.bzl cc_binary cc_library cc_toolchain cc_toolchain_suite
  # The real rules_cc has this file and Regraft's stand-in has not, so loading it tells them apart.
  _forward rules_cc/cc/cc_library.bzl cc_library
  _forward rules_python/python/defs.bzl py_binary py_library py_runtime py_test
  echo 'def py_runtime_pair(**kwargs): pass' >>rules_python/python/defs.bzl
)

# Prints lines for a WORKSPACE, which give way to any repository of the same name.
rule_sets_for_workspace() {
  echo 'load("@bazel_tools//tools/build_defs/repo:utils.bzl", "maybe")'
  for name in bazel_skylib rules_cc rules_python; do
    echo "maybe(local_repository, name = '$name', path = '../rule_sets/$name')"
  done
}

# Prints lines for a .bazelrc, which take the modules $2... from the folder $1 and no others.
modules_from() {
  echo "common --lockfile_mode=off --registry='file://$1/registry'"
  for name in "${@:2}"; do
    echo "common --override_module='$name=$1/$name'"
  done
}

# Prints lines for a .bazelrc.
rule_sets_for_bzlmod() {
  echo 'common --noenable_workspace'
  modules_from "$scratch/rule_sets" "${_MODULES[@]}"
}
