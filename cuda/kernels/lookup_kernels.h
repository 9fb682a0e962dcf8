// The table-batched lookups. One launch serves all features, whatever their formats and dims.
//
// A thread makes one chunk of one output row, and its neighbours make the rest, so a warp reads a
// table's row as one run of memory.

#ifndef REGRAFT_CUDA_KERNELS_LOOKUP_KERNELS_H_
#define REGRAFT_CUDA_KERNELS_LOOKUP_KERNELS_H_

#include <cstdint>

#include "regraft/cuda/kernels/grid.h"
#include "regraft/cuda/kernels/operands.h"
#include "regraft/cuda/kernels/portable.h"
#include "regraft/cuda/kernels/rows.h"

namespace regraft::cuda {

// One feature's share of a launch.
struct DeviceFeature {
  int64_t first_thread = 0;
  Integers ids;
  int64_t first_place = 0;  // That of its first id in the error record.

  // For pooling. Bag `b` is the ids from `offsets[b] - offsets_base` to the next bag's.
  const int64_t* offsets = nullptr;
  int64_t offsets_base = 0;
  const float* weights = nullptr;  // One per id, or null.

  float* out = nullptr;
  int64_t out_rows = 0;
  int64_t out_stride = 0;
};

// Writes the columns of a chunk that the table has.
template <int kColumns>
REGRAFT_DEVICE void StoreChunk(const Array<float, kColumns>& values, int dim, int chunk,
                               float* row) {
  float* out = row + chunk * kColumns;
  const int count = dim - chunk * kColumns;
  if (count >= kColumns && reinterpret_cast<uintptr_t>(out) % kVectorBytes == 0) {
    REGRAFT_UNROLL
    for (int c = 0; c < kColumns; c += 4) {
      Store(Array<float, 4>{{values[c], values[c + 1], values[c + 2], values[c + 3]}}, out + c);
    }
    return;
  }
  REGRAFT_UNROLL
  for (int c = 0; c < kColumns; ++c) {
    if (c < count) Store(values[c], out + c);
  }
}

// The position of a feature's bad id where there is none.
inline constexpr int64_t kNoBadId = -1;

// One row per bag.
struct PoolRow {
  // A lookup waits on memory, so each thread asks for this many rows before it uses the first.
  static constexpr int kRowsInFlight = 4;

  template <typename Chunk>
  REGRAFT_DEVICE static int64_t Make(const DeviceTable& table, const DeviceFeature& feature,
                                     int64_t bag, int chunk, Array<float, Chunk::kColumns>& sums) {
    const int64_t begin = Load<int64_t>(feature.offsets + bag) - feature.offsets_base;
    const int64_t end = Load<int64_t>(feature.offsets + bag + 1) - feature.offsets_base;
    const bool any_bad = AddRows<Chunk>(table, feature, begin, end, chunk, sums);

    // Bad ids are rare, so a second pass finds them and the first has registers to spare.
    int64_t first_bad = kNoBadId;
    int64_t length = end - begin;
    REGRAFT_NO_UNROLL
    for (int64_t position = end - 1; any_bad && position >= begin; --position) {
      if (!table.IsBad(feature.ids[position])) continue;
      first_bad = position;
      if (table.bad_id_row == table.zero_row()) --length;
    }
    if (table.mean && length > 1) {
      const float share = 1.0F / static_cast<float>(length);
      REGRAFT_UNROLL
      for (int c = 0; c < Chunk::kColumns; ++c) sums[c] *= share;
    }
    return first_bad;
  }

  // Returns whether any id was bad. The descriptors are copies, so the loop has them in registers.
  template <typename Chunk>
  REGRAFT_DEVICE static bool AddRows(const DeviceTable table, const DeviceFeature feature,
                                     int64_t begin, int64_t end, int chunk,
                                     Array<float, Chunk::kColumns>& sums) {
    bool any_bad = false;
    REGRAFT_NO_UNROLL
    for (int64_t first = begin; first < end; first += kRowsInFlight) {
      const int count = end - first < kRowsInFlight ? static_cast<int>(end - first) : kRowsInFlight;
      const auto ids = feature.ids.LoadRun<kRowsInFlight>(first, count);
      Array<Chunk, kRowsInFlight> chunks;
      Array<float, kRowsInFlight> weights;
      REGRAFT_UNROLL
      for (int i = 0; i < kRowsInFlight; ++i) {
        any_bad |= table.IsBad(ids[i]);
        const int64_t row = i < count ? table.RowOf(ids[i]) : table.zero_row();
        chunks[i] = Chunk(table, row, chunk);
        const bool weighted = feature.weights && row != table.zero_row();
        weights[i] = weighted ? Load<float>(feature.weights + first + i) : 1.0F;
      }
      REGRAFT_UNROLL
      for (int i = 0; i < kRowsInFlight; ++i) {
        REGRAFT_UNROLL
        for (int c = 0; c < Chunk::kColumns; ++c) sums[c] += weights[i] * chunks[i][c];
      }
    }
    return any_bad;
  }
};

// One row per id.
struct GatherRow {
  template <typename Chunk>
  REGRAFT_DEVICE static int64_t Make(const DeviceTable& table, const DeviceFeature& feature,
                                     int64_t position, int chunk,
                                     Array<float, Chunk::kColumns>& values) {
    const int64_t id = feature.ids[position];
    const Chunk loaded(table, table.RowOf(id), chunk);
    REGRAFT_UNROLL
    for (int c = 0; c < Chunk::kColumns; ++c) values[c] = loaded[c];
    return table.IsBad(id) ? position : kNoBadId;
  }
};

// `Row::Make` fills in a chunk that starts as zeros, and returns where its first bad id was.
template <typename Row>
struct LookupKernel {
  REGRAFT_DEVICE void operator()(int64_t thread) const {
    const int64_t index = FindJob(features, num_features, thread);
    const DeviceTable& table = tables[index];
    const DeviceFeature& feature = features[index];
    const int64_t row = (thread - feature.first_thread) / table.chunks;
    const auto chunk = static_cast<int>(thread - feature.first_thread - row * table.chunks);
    if (row >= feature.out_rows) return;

    VisitChunkType(table.codec, [&](auto type) {
      using Chunk = typename decltype(type)::type;
      Array<float, Chunk::kColumns> values = {};
      const int64_t bad = Row::template Make<Chunk>(table, feature, row, chunk, values);
      StoreChunk(values, table.dim, chunk, feature.out + row * feature.out_stride);
      if (bad != kNoBadId && chunk == 0 && table.reports_bad_ids) {
        errors->Report(feature.first_place + bad);
      }
    });
  }

  int64_t threads = 0;
  const DeviceTable* tables = nullptr;  // One per feature.
  const DeviceFeature* features = nullptr;
  int64_t num_features = 0;
  ErrorRecord* errors = nullptr;
};

using PoolKernel = LookupKernel<PoolRow>;
using GatherKernel = LookupKernel<GatherRow>;

}  // namespace regraft::cuda

#endif  // REGRAFT_CUDA_KERNELS_LOOKUP_KERNELS_H_
