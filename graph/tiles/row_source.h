#ifndef REGRAFT_GRAPH_TILES_ROW_SOURCE_H_
#define REGRAFT_GRAPH_TILES_ROW_SOURCE_H_

#include <cstdint>
#include <vector>

#include "absl/types/span.h"

namespace regraft {
class RowUpdates;
}

namespace regraft::tiles {

// Tables that a tile program can read. A module that is also one of these takes a tensor of ids for
// each of its features, and gives a list of their rows in float32. Thread-safe.
class RowSource {
 public:
  // Bags of one size, end to end. Each gives the sum of its rows.
  struct Bags {
    int64_t feature;
    int64_t first_id;
    int64_t count;
    int64_t size;
    float* out;
    int64_t out_stride;
  };

  virtual ~RowSource() = default;

  // Each feature's width. Empty if the rows are not in this process's memory.
  virtual std::vector<int64_t> LocalWidths() const = 0;

  // `weights` is null, or has a factor for each id, and `updates` are the call's. False if a bad id
  // is to fail the call.
  virtual bool Read(absl::Span<const Bags> bags, const int64_t* ids, const float* weights,
                    const RowUpdates* updates) const = 0;
};

}  // namespace regraft::tiles

#endif  // REGRAFT_GRAPH_TILES_ROW_SOURCE_H_
