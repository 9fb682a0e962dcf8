#ifndef REGRAFT_SWAP_PASSES_PLACEHOLDER_BINDING_H_
#define REGRAFT_SWAP_PASSES_PLACEHOLDER_BINDING_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "regraft/graph/ir/graph.h"
#include "regraft/graph/ir/signature.h"
#include "regraft/swap/passes/jagged_inputs.h"
#include "regraft/swap/passes/module_call.h"

namespace regraft::swap {

// Whether the node is one of TorchRec's `ir_` operators, which stand for a module and cannot run.
bool IsPlaceholder(const ir::Node& node);

// The same, or the operator that `regraft.export` traces in place of a module that has none.
bool IsAnyPlaceholder(const ir::Node& node);

struct PlaceholderBinding {
  Binding binding;
  // Whether the keys are an input's, for want of a signature. A model that relabels its features
  // traces to the same graph.
  bool keys_assumed = false;
};

// Binds an `ir_emb_lookup` or `ir_kt_regroup` by its own arguments and outputs, which are never
// stale. Keys and strides come from `signature`, or if that is null from where the tensors come
// from. `result_spec` is what the module returns.
absl::StatusOr<PlaceholderBinding> BindByPlaceholder(const ir::Graph& graph,
                                                     const ir::Node& placeholder,
                                                     const ir::CallSignature* signature,
                                                     ir::TreeSpec result_spec,
                                                     const JaggedInputs& inputs);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_PASSES_PLACEHOLDER_BINDING_H_
