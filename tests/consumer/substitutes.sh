# shellcheck shell=bash
# Sourced by `run`: a team's own Abseil, Cap'n Proto and libtorch. They are links to the pinned
# files, in other places and behind targets named as in those projects' sources.

: "${root:?}" "${scratch:?}" "${pinned:?}" "${public:?}"

_PUBLIC='package(default_visibility = ["//visibility:public"])'

# Reads names of Abseil's headers, such as types/span, and prints the targets that own them.
_abseil_targets() {
  sed -E -e 's#^strings/(ascii|escaping|match|numbers|str_(cat|join|replace|split)|strip|substitute)$#strings/strings#' \
    -e 's#^base/(attributes|macros|optimization|thread_annotations)$#base/core_headers#' \
    -e 's#^container/btree_.*#container/btree#; s#^synchronization/.*#synchronization/synchronization#' \
    -e 's#^time/clock$#time/time#; s#/#:#' | sort -u
}

# The real targets give only their own headers, so Regraft must ask for each one that it includes.
check_abseil_targets() {
  local target
  for target in $(cd "$root" && grep -rhoP '#include "absl/\K[^.]*' --include='*.cc' --include='*.h' \
    --exclude='*_test.cc' --exclude='*_benchmark.cc' --exclude='testing.*' --exclude-dir=testing \
    cuda graph serialization serving/{arrow,batching} sparse swap tools/cli | _abseil_targets); do
    grep -qF "\"$target\"" "$root/third_party/abseil/abseil.bzl" ||
      fail "Add Abseil's target $target to third_party/abseil/abseil.bzl."
  done
}

_make_abseil() (
  mkdir "$scratch/abseil-cpp" && cd "$scratch/abseil-cpp" || exit
  cp -Rs "$pinned/include/absl" "$pinned"/lib/libabsl_*.so.* .
  echo 'module(name = "abseil-cpp")' >MODULE.bazel
  local folder headers=
  for folder in absl/*; do
    echo "$_PUBLIC" >"$folder/BUILD"
    echo 'filegroup(name = "files", srcs = glob(["**"]))' >>"$folder/BUILD"
    headers+="'//$folder:files', "
  done
  printf '%s\n' absl/*/*.h | sed 's|^absl/||; s|\.h$||' | _abseil_targets | while IFS=: read -r folder name; do
    echo "cc_library(name = '$name', deps = ['//:everything'])" >>"absl/$folder/BUILD"
  done
  cat >BUILD <<END
$_PUBLIC
cc_library(name = "everything", srcs = glob(["*.so.*"]), textual_hdrs = [$headers])
END
)

_make_capnproto() (
  mkdir -p "$scratch/capnp-cpp/src/capnp" && cd "$scratch/capnp-cpp" || exit
  echo 'module(name = "capnp-cpp")' >MODULE.bazel
  cd src/capnp || exit
  mkdir bin include
  ln -s "$pinned"/include/{capnp,kj} include
  ln -s "$pinned"/bin/capnp{,c-c++} bin
  ln -s "$pinned"/lib/lib{capnp,kj}-[0-9]*.so .
  cat >BUILD <<END
$_PUBLIC
cc_library(name = "capnp", srcs = glob(["*.so"]), hdrs = glob(["include/**"]), includes = ["include"])
sh_binary(name = "capnp_tool", srcs = ["bin/capnp"])
sh_binary(name = "capnpc-c++", srcs = ["bin/capnpc-c++"])
END
)

# Laid out as a wheel for the CPU, which brings the libraries that it needs.
_make_libtorch() (
  mkdir -p third_party/libtorch/{include/ATen,lib} && cd third_party/libtorch || exit
  ln -s "$pinned"/include/{c10,caffe2,fmt,torch} include
  ln -s "$pinned"/include/ATen/* include/ATen
  touch include/ATen/team.h
  ln -s "$pinned/lib/libtorch_cpu.so" lib
  ldd "$pinned/lib/libtorch_cpu.so" | awk -v pinned="$pinned/" 'index($3, pinned) == 1 { print $3 }' |
    xargs ln -s -t lib
  cat >BUILD <<END
$_PUBLIC
cc_library(
    name = "libtorch",
    srcs = glob(["lib/*"]),
    hdrs = glob(["include/**"]),
    includes = ["include", "include/torch/csrc/api/include"],
    linkopts = ["-fopenmp"],
)
END
)

# Makes @abseil-cpp and @capnp-cpp beside the current workspace, and third_party/ in it.
make_substitutes() {
  [[ -e $scratch/abseil-cpp ]] || _make_abseil
  [[ -e $scratch/capnp-cpp ]] || _make_capnproto
  _make_libtorch
  mkdir third_party/abseil
  printf '%s\n' "$_PUBLIC" 'alias(name = "abseil", actual = "@abseil-cpp//:everything")' >third_party/abseil/BUILD
}

# Fails unless the program $1 loads each library of $2..., and none from the pinned folder.
expect_not_pinned() {
  local library line
  for library in "${@:2}"; do
    line=$(ldd "$1" | grep -E "${library}[-.]") || fail "$1 does not load $library."
    [[ $line != *"$pinned"* ]] || fail "$1 loads the pinned $library: $line"
  done
}

expect_only_substitutes() {
  local files
  files=$(bazel cquery "filter('regraft_(abseil|capnproto|libtorch)//', kind('source file', deps(set(${public[*]}))))")
  [[ -z $files ]] || fail "Public targets still use pinned files, such as ${files%%$'\n'*}"
  expect_not_pinned bazel-bin/layers libabsl_status
  expect_libraries ", the team's headers"
  expect_not_pinned bazel-bin/libraries libcapnp libkj libc10 libtorch_cpu
}
