#include "regraft/swap/lowering/program_json.h"

#include "regraft/graph/runtime/dtype.h"
#include "regraft/serialization/graph_json/graph_json.h"

namespace regraft {

absl::StatusOr<std::string> ToGraphJson(const Program& program) {
  WeightDescriptors weights;
  program.root->ForEach([&](const std::string& path, const Module& module) {
    for (const auto& [name, weight] : module.buffers()) {
      if (!weight.defined()) continue;
      weights[JoinPath(path, name)] = {.dtype = std::string(DTypeName(weight.scalar_type())),
                                       .shape = weight.sizes().vec(),
                                       .stride = weight.strides().vec(),
                                       .requires_grad = weight.requires_grad(),
                                       .is_quantized = weight.is_quantized()};
    }
  });
  return ToGraphJson(program.graph, weights);
}

}  // namespace regraft
