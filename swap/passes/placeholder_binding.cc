#include "regraft/swap/passes/placeholder_binding.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "regraft/serialization/sparse_specs.h"

namespace regraft::swap {
namespace {

using enum JaggedField;
using Tree = ir::CallSignature::Tree;

absl::Status Unbound(std::string_view why) { return absl::FailedPreconditionError(why); }

absl::Status UnknownKeys() {
  return Unbound(
      "the export does not say which features it is given; export with this module's path in "
      "preserve_module_call_signature");
}

// Appends the strides and inverse indices that the signature names, which the placeholder lacks.
absl::Status AppendStrides(const ir::Graph& graph, const ir::Node& placeholder, const Tree& tree,
                           ir::Argument::List& fields) {
  for (const JaggedField field : {kStrides, kInverseIndices}) {
    const std::optional<size_t> leaf = LeafOf(tree.spec, field);
    ir::Value* value = leaf ? graph.Find(tree.leaves[*leaf].value_name) : nullptr;
    if (leaf &&
        !(value && value->type().sizes.size() == 2 && value->type().dtype.starts_with("int") &&
          value->producer().IsBefore(placeholder))) {
      return Unbound("its call signature has lost the strides; export without decomposing");
    }
    fields.push_back(value ? ir::Argument(value) : ir::Argument());
  }
  return absl::OkStatus();
}

// ir_emb_lookup([values, weights, lengths, offsets], batch size, widths)
absl::StatusOr<PlaceholderBinding> BindLookup(const ir::Graph& graph, const ir::Node& placeholder,
                                              ir::Argument::List fields, const Tree* tree,
                                              ir::TreeSpec result_spec,
                                              const JaggedInputs& inputs) {
  const ir::Argument widths =
      ir::Argument::List(result_spec.sizes.begin(), result_spec.sizes.end());
  if (fields.size() < 4 || !fields[0].value() ||
      (tree && tree->spec.type != kKeyedJaggedTensorSpec) || result_spec.type != kKeyedTensorSpec ||
      placeholder.argument(2) != widths ||
      placeholder.outputs().size() != result_spec.sizes.size()) {
    return Unbound("its placeholder does not fit its metadata");
  }
  fields.resize(4);
  if (!fields[2].is_none()) fields[3] = {};  // Offsets beside lengths are only a cache.
  const JaggedInputs::Input* input = inputs.WithBounds(fields[fields[2].is_none() ? 3 : 2].value());
  if (!tree && !(input && input->field(kValues) == fields[0].value())) return UnknownKeys();

  if (tree && tree->leaves.size() == tree->spec.CountLeaves()) {
    ABSL_RETURN_IF_ERROR(AppendStrides(graph, placeholder, *tree, fields));
  } else if (input) {
    for (ir::Value* stride : {input->field(kStrides), input->field(kInverseIndices)}) {
      fields.push_back(stride ? ir::Argument(stride) : ir::Argument());
    }
  }
  return PlaceholderBinding{
      .binding = {.operands = {{"", KeyedJagged(tree ? tree->spec.keys : input->keys, fields)}},
                  .result_spec = std::move(result_spec),
                  .columns = {placeholder.outputs().begin(), placeholder.outputs().end()}},
      .keys_assumed = !tree};
}

// ir_kt_regroup([each keyed tensor's values], batch size, widths)
absl::StatusOr<PlaceholderBinding> BindRegroup(const ir::Node& placeholder,
                                               const ir::Argument::List& values, const Tree* tree,
                                               ir::TreeSpec result_spec) {
  Structure list{tree ? tree->spec : ir::TreeSpec{std::string(ir::TreeSpec::kList)}, values};
  for (size_t i = 0; !tree && i < values.size(); ++i) {
    const ir::Value* value = values[i].value();
    if (!value || value->producer().spec().type != kKeyedTensorSpec) return UnknownKeys();
    list.spec.children.push_back(value->producer().spec());
  }
  if (list.spec.CountLeaves() != values.size() ||
      result_spec.CountLeaves() != placeholder.outputs().size()) {
    return Unbound("its placeholder does not fit its metadata");
  }
  return PlaceholderBinding{
      .binding = {.operands = {{"", std::move(list)}},
                  .result_spec = std::move(result_spec),
                  .results = {placeholder.outputs().begin(), placeholder.outputs().end()}},
      .keys_assumed = !tree};
}

}  // namespace

bool IsPlaceholder(const ir::Node& node) {
  return node.kind() == ir::NodeKind::kCall && node.target().starts_with("torchrec.ir_");
}

bool IsAnyPlaceholder(const ir::Node& node) {
  return IsPlaceholder(node) ||
         (node.kind() == ir::NodeKind::kCall && node.target().starts_with("regraft.placeholder"));
}

absl::StatusOr<PlaceholderBinding> BindByPlaceholder(const ir::Graph& graph,
                                                     const ir::Node& placeholder,
                                                     const ir::CallSignature* signature,
                                                     ir::TreeSpec result_spec,
                                                     const JaggedInputs& inputs) {
  const auto* tensors = placeholder.argument(0).As<ir::Argument::List>();
  const Tree* tree =
      signature && !signature->operands.empty() ? &signature->operands[0].tree : nullptr;
  if (!tensors || placeholder.outputs().empty()) return Unbound("its placeholder is malformed");
  if (placeholder.Calls("torchrec.ir_kt_regroup.default")) {
    return BindRegroup(placeholder, *tensors, tree, std::move(result_spec));
  }
  return BindLookup(graph, placeholder, *tensors, tree, std::move(result_spec), inputs);
}

}  // namespace regraft::swap
