#ifndef REGRAFT_GRAPH_PLANNING_LAYER_PRECISION_H_
#define REGRAFT_GRAPH_PLANNING_LAYER_PRECISION_H_

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "absl/strings/strip.h"
#include "regraft/graph/kernels/packed_linear.h"
#include "regraft/graph/runtime/dense_options.h"

namespace regraft {

// Whether `path` is that of `module`, or of one inside it.
inline bool IsWithin(std::string_view path, std::string_view module) {
  return absl::ConsumePrefix(&path, module) && (path.empty() || path.starts_with('.'));
}

// For a layer of the module at `path`.
inline Precision LayerPrecision(const DenseOptions& options, std::string_view path, int64_t inputs,
                                int64_t outputs) {
  const auto holds_it = [&](std::string_view module) { return IsWithin(path, module); };
  if (std::ranges::any_of(options.fp32_modules, holds_it)) return Precision::kFloat32;
  return kernels::PrecisionFor(options.precision, inputs, outputs);
}

}  // namespace regraft

#endif  // REGRAFT_GRAPH_PLANNING_LAYER_PRECISION_H_
