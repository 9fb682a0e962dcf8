#ifndef REGRAFT_GRAPH_KERNELS_PAIRWISE_DOTS_H_
#define REGRAFT_GRAPH_KERNELS_PAIRWISE_DOTS_H_

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/types/span.h"

namespace regraft::kernels {

// The dot products of chosen pairs among each sample's vectors: the interaction of DLRM and of
// factorization machines. Immutable.
class PairwiseDots {
 public:
  // One vector of every sample, which somebody else owns.
  struct Vector {
    const float* data = nullptr;
    int64_t sample_stride = 0;
  };

  // Products are computed a tile at a time, and only in the tiles that hold a chosen pair.
  static constexpr int kTileRows = 3;
  static constexpr int kTileColumns = 4;
  struct Tile {
    int32_t first_row;
    int32_t first_column;
  };

  // Each pair is two indices of vectors. Pairs may repeat.
  explicit PairwiseDots(absl::Span<const std::pair<int32_t, int32_t>> pairs);

  int64_t size() const { return std::ssize(places_); }

  // For each of samples [begin, end), writes size() entries to that row of `out`. `vectors`
  // have `dim` elements each, and there is one for every index.
  void Apply(absl::Span<const Vector> vectors, int64_t dim, int64_t begin, int64_t end, float* out,
             int64_t out_stride) const;

 private:
  std::vector<Tile> tiles_;
  std::vector<int32_t> places_;  // Of each pair among the tiles' products.
};

}  // namespace regraft::kernels

#endif  // REGRAFT_GRAPH_KERNELS_PAIRWISE_DOTS_H_
