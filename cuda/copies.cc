#include "regraft/cuda/copies.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <numeric>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/status_macros.h"
#include "absl/types/span.h"
#include "regraft/cuda/kernels/copy_kernels.h"
#include "regraft/cuda/staging.h"

namespace regraft::cuda {
namespace {

// The most bytes that one instruction can move, given where rows start and how long they are.
int WidestUnit(const void* from, const void* to, std::initializer_list<int64_t> sizes) {
  uint64_t bits =
      reinterpret_cast<uintptr_t>(from) | reinterpret_cast<uintptr_t>(to) | kVectorBytes;
  for (const int64_t size : sizes) bits |= size;
  return static_cast<int>(bits & -bits);
}

const std::byte* Advance(const void* data, int64_t bytes) {
  return static_cast<const std::byte*>(data) + bytes;
}
std::byte* Advance(void* data, int64_t bytes) { return static_cast<std::byte*>(data) + bytes; }

// Cuts an output wherever a move starts or ends, and gives each piece to the last move over it.
void AddRectangles(const Regrouping& regrouping, int64_t output, std::vector<Rectangle>& result) {
  const auto [out, out_width] = regrouping.outputs[output];
  std::vector<const Regrouping::Move*> moves;
  std::vector<int64_t> cuts = {0, out_width};
  for (const Regrouping::Move& move : regrouping.moves) {
    if (move.output != output) continue;
    moves.push_back(&move);
    cuts.insert(cuts.end(), {move.to, move.to + move.width});
  }
  std::ranges::sort(cuts);
  cuts.erase(std::ranges::unique(cuts).begin(), cuts.end());

  const int64_t bytes = regrouping.element_bytes;
  const size_t first_piece = result.size();
  for (size_t i = 0; i + 1 < cuts.size(); ++i) {
    result.push_back({.to = Advance(out, cuts[i] * bytes),
                      .to_stride = out_width * bytes,
                      .rows = regrouping.batch,
                      .row_bytes = (cuts[i + 1] - cuts[i]) * bytes});
  }
  for (const Regrouping::Move* move : moves) {
    const auto [in, in_width] = regrouping.inputs[move->input];
    for (auto cut = std::ranges::lower_bound(cuts, move->to); *cut < move->to + move->width;
         ++cut) {
      Rectangle& piece = result[first_piece + (cut - cuts.begin())];
      piece.from = Advance(in, (move->from + *cut - move->to) * bytes);
      piece.from_stride = in_width * bytes;
    }
  }
}

}  // namespace

absl::Status CopyRectangles(absl::Span<const Rectangle> rectangles, Stream& stream) {
  CopyKernel kernel;
  Staging staging;
  std::vector<CopyKernel::Job> jobs;
  jobs.reserve(rectangles.size());  // `staging` points into it.
  for (const Rectangle& r : rectangles) {
    if (r.rows == 0 || r.row_bytes == 0) continue;
    const int unit = WidestUnit(r.from, r.to, {r.from_stride, r.to_stride, r.row_bytes});
    jobs.push_back({.first_thread = kernel.threads,
                    .from = static_cast<const std::byte*>(r.from),
                    .from_stride = r.from_stride,
                    .to = static_cast<std::byte*>(r.to),
                    .to_stride = r.to_stride,
                    .units_per_row = r.row_bytes / unit,
                    .unit_bytes = unit});
    if (!r.from_rows.empty()) staging.Add(r.from_rows, &jobs.back().from_rows);
    kernel.threads += r.rows * jobs.back().units_per_row;
  }
  if (jobs.empty()) return absl::OkStatus();
  kernel.num_jobs = std::ssize(jobs);
  staging.Add(jobs, &kernel.jobs);
  ABSL_ASSIGN_OR_RETURN(const Buffer staged, staging.Upload(stream));
  return stream.Launch(kernel);
}

absl::Status PermuteKeys(absl::Span<const int64_t> lengths, int64_t bags_per_key,
                         absl::Span<const int64_t> picks, absl::Span<const JaggedCopy> copies,
                         Stream& stream) {
  std::vector<int64_t> offsets(lengths.size() + 1);
  std::partial_sum(lengths.begin(), lengths.end(), offsets.begin() + 1);
  std::vector<Rectangle> runs;
  runs.reserve(picks.size() * copies.size());
  int64_t next = 0;
  for (const int64_t pick : picks) {
    const int64_t first = offsets[pick * bags_per_key];
    const int64_t count = offsets[(pick + 1) * bags_per_key] - first;
    for (const JaggedCopy& copy : copies) {
      runs.push_back({.from = Advance(copy.from, first * copy.row_bytes),
                      .to = Advance(copy.to, next * copy.row_bytes),
                      .rows = 1,
                      .row_bytes = count * copy.row_bytes});
    }
    next += count;
  }
  return CopyRectangles(runs, stream);
}

absl::Status Regroup(const Regrouping& regrouping, Stream& stream) {
  if (regrouping.batch == 0) return absl::OkStatus();
  std::vector<Rectangle> rectangles;
  for (int64_t output = 0; output < std::ssize(regrouping.outputs); ++output) {
    AddRectangles(regrouping, output, rectangles);
  }
  return CopyRectangles(rectangles, stream);
}

absl::Status PadJagged(const Padding& padding, void* out, Stream& stream) {
  const int64_t bags = std::ssize(padding.offsets[0]) - 1;
  if (bags == 0 || padding.row_bytes == 0 || std::ranges::min(padding.max_lengths) == 0) {
    return absl::OkStatus();
  }
  const int unit = WidestUnit(padding.values, out, {padding.row_bytes});
  PadKernel kernel{.values = static_cast<const std::byte*>(padding.values),
                   .out = static_cast<std::byte*>(out),
                   .num_levels = static_cast<int>(padding.offsets.size()),
                   .dense_rows_per_bag = 1,
                   .units_per_row = padding.row_bytes / unit,
                   .unit_bytes = unit};
  std::array<std::byte, kVectorBytes> pattern;
  for (int i = 0; i < kVectorBytes; ++i) pattern[i] = padding.element[i % padding.element.size()];
  Staging staging;
  staging.Add(pattern, &kernel.padding);
  for (int level = kernel.num_levels - 1; level >= 0; --level) {
    staging.Add(padding.offsets[level], &kernel.levels[level].offsets);
    kernel.levels[level].dense_rows_per_entry = kernel.dense_rows_per_bag;
    kernel.dense_rows_per_bag *= padding.max_lengths[level];
  }
  kernel.threads = bags * kernel.dense_rows_per_bag * kernel.units_per_row;
  ABSL_ASSIGN_OR_RETURN(const Buffer staged, staging.Upload(stream));
  return stream.Launch(kernel);
}

}  // namespace regraft::cuda
