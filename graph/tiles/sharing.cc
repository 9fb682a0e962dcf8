#include "regraft/graph/tiles/sharing.h"

#include <algorithm>
#include <cstring>

namespace regraft::tiles {
namespace {

using kernels::Range;

template <int kBytes>
bool Agree(const char* a, const char* b, Range run) {
  // A call would take longer than comparing a few entries.
  constexpr int64_t kFew = 8;
  if (run.size() > kFew)
    return std::memcmp(a + run.begin * kBytes, b + run.begin * kBytes, run.size() * kBytes) == 0;
  for (int64_t at = run.begin * kBytes; at < run.end * kBytes; at += kBytes) {
    if (std::memcmp(a + at, b + at, kBytes) != 0) return false;
  }
  return true;
}

// Appends the runs within `range`, of at least `shortest` entries, in which two rows agree.
template <int kBytes>
void AddEqualRuns(const char* a, const char* b, Range range, int64_t shortest, Runs& runs) {
  const auto agree = [&](int64_t entry) { return Agree<kBytes>(a, b, {entry, entry + 1}); };
  if (Agree<kBytes>(a, b, range)) return runs.push_back(range);
  for (int64_t probe = range.begin + shortest - 1; probe < range.end; probe += shortest) {
    if (!agree(probe)) continue;
    int64_t begin = probe;
    while (begin > range.begin && agree(begin - 1)) --begin;
    while (probe < range.end && agree(probe)) ++probe;
    if (probe - begin >= shortest) runs.push_back({begin, probe});
  }
}

template <int kBytes>
Runs EqualColumnsOf(const char* first, int64_t rows, int64_t columns) {
  const int64_t shortest = (columns + kMaxProbes - 1) / kMaxProbes;
  const auto row_at = [&](int64_t row) { return first + row * columns * kBytes; };
  Runs runs, fewer;
  AddEqualRuns<kBytes>(first, row_at(rows - 1), {0, columns}, shortest, runs);
  for (int64_t row = 1; row < rows - 1 && !runs.empty(); ++row) {
    const auto holds = [&](Range run) { return Agree<kBytes>(first, row_at(row), run); };
    if (std::ranges::all_of(runs, holds)) continue;
    for (const Range& run : runs) AddEqualRuns<kBytes>(first, row_at(row), run, shortest, fewer);
    runs.swap(fewer);
    fewer.clear();
  }
  return runs;
}

}  // namespace

Sharing Intersect(const Sharing& a, const Sharing& b) {
  Sharing both(a.size());
  for (size_t input = 0; input < a.size(); ++input) {
    auto left = a[input].begin();
    auto right = b[input].begin();
    while (left != a[input].end() && right != b[input].end()) {
      const Range common{std::max(left->begin, right->begin), std::min(left->end, right->end)};
      if (common.size() > 0) both[input].push_back(common);
      ++(left->end < right->end ? left : right);
    }
  }
  return both;
}

Runs EqualColumns(const void* matrix, int64_t rows, int64_t columns, int entry_bytes) {
  const auto find = entry_bytes == 1   ? EqualColumnsOf<1>
                    : entry_bytes == 4 ? EqualColumnsOf<4>
                                       : EqualColumnsOf<8>;
  return find(static_cast<const char*>(matrix), rows, columns);
}

}  // namespace regraft::tiles
