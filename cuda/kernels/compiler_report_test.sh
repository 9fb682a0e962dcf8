#!/usr/bin/env bash
# Usage: compiler_report_test.sh PTXAS_REPORT PTX
#
# Checks what nvcc made of the kernels, which is all that can be known of their speed without a GPU.
set -euo pipefail
report=$1 ptx=$2

fail() {
  echo "$1" >&2
  cat "$report" >&2
  exit 1
}

# The instructions of the kernel whose mangled name contains $1.
kernel() { awk -v name="$1" '/\.entry/ { inside = index($0, name) } inside' "$ptx"; }

for arch in sm_80 sm_90; do
  for name in PoolRow GatherRow CopyKernel PadKernel RowSumsKernel DeviceScanKernel; do
    grep -q "Compiling entry function '.*$name.*' for '$arch'" "$report" ||
      fail "$name was not compiled for $arch"
  done
done

frames=$(grep 'bytes stack frame' "$report")
if grep -v ' 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads' <<<"$frames"; then
  fail "a kernel keeps values in local memory"
fi

# Each of the three floating-point formats asks for four rows before it multiplies any.
loops=$(kernel PoolRow | awk '
  /ld\.global\.nc\.v4/ { ++loads }
  /fma\.rn\.f32/ { loops += loads == 4; loads = 0 }
  END { print loops + 0 }')
((loops == 3)) || fail "$loops pooling loops have four 16-byte loads in flight, not 3"

for name in GatherRow CopyKernel PadKernel; do
  code=$(kernel $name)
  grep -q 'ld\.global\.nc\.v4' <<<"$code" || fail "$name has no 16-byte load"
  grep -q 'st\.global\.wb\.v4' <<<"$code" || fail "$name has no 16-byte store"
done
