#!/usr/bin/env bash
# The archive, unpacked elsewhere, gives the eager model's scores and loads nothing but itself and
# glibc.
set -euo pipefail

example=$PWD/examples/dlrm
tools/release/archive "$TEST_TMPDIR/regraft.tar"
cd -P "$TEST_TMPDIR"
trap 'rm -rf regraft.tar "some where"' EXIT
mkdir "some where"
tar -xf regraft.tar -C "some where"
root="$PWD/some where/regraft"
ln -s "$root/bin/regraft" link

fail() {
  echo "$*" >&2
  exit 1
}

# Runs the program with no environment, and has the loader log to the files loader.*.
regraft() {
  env -i LD_DEBUG=libs LD_DEBUG_OUTPUT=loader ./link "$@"
}

scores() {
  sed 's/.*"data": *\[\(.*\)\].*/\1/' | tr , '\n'
}

expect_eager_scores() {
  regraft run "$@" --input "$example/requests.jsonl" >answers.jsonl
  paste <(scores <answers.jsonl) <(scores <"$example/expected.jsonl") | awk '
    { print "score " $1 ", eager " $2; agree += NF == 2 && ($1 - $2) ^ 2 < 1e-10 }
    END { exit !(NR > 0 && agree == NR) }' || fail "Wrong scores from: run $*"
}

expect_eager_scores "$example/model.pt2"
regraft convert "$example/model.pt2" model.regraft
regraft verify model.regraft
# Leaves the dense layers to MKL, which then opens its kernels.
expect_eager_scores model.regraft --disable-pass fuse-linear

# The server has loaded its model once it says that it is ready.
mkfifo log
env -i LD_DEBUG=libs LD_DEBUG_OUTPUT=loader "$root/bin/regraft-server" --models model.regraft \
  --http-port 0 --grpc-port 0 2>log &
server=$!
grep -q '"event": "ready"' log || fail "The server did not get ready."
kill "$server"
wait "$server" || fail "The server did not stop cleanly."

loaded=$(sed -n 's/.*calling init: //p' loader.* | sort -u)
grep -qE '/libmkl_(def|mc|avx)' <<<"$loaded" || fail "MKL opened no kernels, so they went untested."
glibc='^(/usr)?/lib[^ ]*/(ld-linux-x86-64|lib(c|dl|m|pthread|rt))\.so\.[0-9]$'
if grep -vF "$root/" <<<"$loaded" | grep -vE "$glibc"; then
  fail "These were loaded from outside the archive."
fi
# A folder of the build machine is a fault even where the search finds nothing in it.
if sed -n 's/.*search path=\(.*\)\t\t(R[A-Z]*PATH from.*/\1/p' loader.* | tr : '\n' | grep -vF "$root/"; then
  fail "An rpath leads out of the archive."
fi
[[ -z $(find "$root" -type l -lname '*/*') ]] || fail "A link leads out of its folder."

grep -q 'Apache License' "$root/LICENSE"
for package in capnproto cli11 libabseil libgrpc libhiredis libhwy libstdcxx libtorch llvm-openmp mkl \
  prometheus-cpp simdjson; do
  [[ -n $(find "$root/licenses/$package"-* -type f -size +0) ]] || fail "$package has no licence."
done
