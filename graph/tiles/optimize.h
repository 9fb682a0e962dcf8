// The passes over a tile program, in their order. Each changes results by rounding at most.

#ifndef REGRAFT_GRAPH_TILES_OPTIMIZE_H_
#define REGRAFT_GRAPH_TILES_OPTIMIZE_H_

#include <string>
#include <string_view>

#include "absl/types/span.h"
#include "regraft/graph/tiles/program.h"

namespace regraft::tiles {

// Folds into a layer the constant scales and shifts that follow it, as of a batch norm, and a ReLU.
void FoldIntoLayers(Program& program);

// Has a layer over a `cat` multiply each distinct piece once. The weights of a sum or difference of
// pieces go to those pieces, and a piece that is repeated along the rows gets a layer of its own.
// So target attention over `[query, past, query - past, query * past]` takes half the products.
void SplitLayers(Program& program);

// Makes one wider layer of those that read the same row.
void JoinSiblingLayers(Program& program);

// Makes one chain of pointwise steps whose results go nowhere else, and of their reduction.
void FuseChains(Program& program);

// Sums looked-up rows as they are read, with or without weights.
void PoolLookups(Program& program);

// Computes a value where a copy would put it: in its part of a `cat` or `stack`, or in the output.
void WriteInPlace(Program& program);

// Has a layer or the pairwise dots read a large input of the program where it lies, and not from a
// `cat` that it is copied to.
void ReadInPlace(Program& program);

struct Optimization {
  std::string_view name;  // By which users disable it.
  void (*run)(Program&);
};

// These decide the weights, and run once.
inline constexpr Optimization kLayerOptimizations[] = {
    {"fold-into-layers", FoldIntoLayers},
    {"split-layers", SplitLayers},
    {"join-sibling-layers", JoinSiblingLayers},
};

// The name of ShareWork, which runs between the two lists.
inline constexpr std::string_view kShareWork = "share-work";

// These leave the weights alone, and run for each plan.
inline constexpr Optimization kStepOptimizations[] = {
    {"fuse-pointwise", FuseChains},
    {"pool-lookups", PoolLookups},
    {"write-in-place", WriteInPlace},
    {"read-in-place", ReadInPlace},
};

using DisabledPasses = absl::Span<const std::string>;

void OptimizeLayers(Program& program, DisabledPasses disabled);
void OptimizeSteps(Program& program, DisabledPasses disabled);

}  // namespace regraft::tiles

#endif  // REGRAFT_GRAPH_TILES_OPTIMIZE_H_
