#include "regraft/swap/passes/swap_modules.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "regraft/graph/partition/region.h"
#include "regraft/graph/passes/dead_code.h"
#include "regraft/swap/modules/adapter.h"
#include "regraft/swap/modules/sparse_modules.h"
#include "regraft/swap/passes/placeholder_binding.h"
#include "regraft/swap/passes/signature_binding.h"

namespace regraft::swap {
namespace {

using CallId = std::pair<std::string, int>;
using NodeSet = absl::flat_hash_set<const ir::Node*>;

// What one of our modules that has a placeholder returns.
std::optional<ir::TreeSpec> NativeResultSpec(const Module& module) {
  const auto* processed = Unwrap<FeatureProcessedEmbeddingBagCollection>(&module);
  if (const auto* lookup =
          processed ? &processed->lookup() : Unwrap<EmbeddingBagCollection>(&module)) {
    return KeyedTensorSpec(lookup->output_keys(), lookup->output_widths());
  }
  const auto* regroup = Unwrap<KTRegroupAsDict>(&module);
  if (!regroup) return std::nullopt;
  return ir::TreeSpec{.type = std::string(ir::TreeSpec::kDict),
                      .keys = regroup->keys().names(),
                      .children = std::vector<ir::TreeSpec>(regroup->keys().size())};
}

// The placeholder that is all of the region's own `forward`, or null. A class of the user's may do
// more around one, and so is bound by its signature.
const ir::Node* OwnPlaceholder(const ir::Region& region) {
  if (!region.call.type.starts_with("torchrec.")) return nullptr;
  const auto found = std::ranges::find_if(region.nodes, [&](const ir::Node* node) {
    return IsPlaceholder(*node) && node->module_stack().back().path == region.call.path;
  });
  return found == region.nodes.end() ? nullptr : *found;
}

class Swapper {
 public:
  Swapper(Program& program, absl::Span<const ir::CallSignature> signatures,
          const ir::EffectsOracle& oracle, SwapLog& log)
      : program_(program), inputs_(program.graph, program.interface), oracle_(oracle), log_(log) {
    for (const ir::CallSignature& signature : signatures) {
      signatures_[{signature.path, signature.call_index}] = &signature;
    }
  }

  // Tries the outermost calls that have not been tried. False if there were none.
  bool SwapOutermost() {
    const std::vector<ir::Region> regions =
        ir::PartitionByModule(program_.graph, [&](const ir::ModuleCall& call) {
          const Module* module = program_.root->Find(call.path);
          return module && !module->is_stand_in() &&
                 !tried_.contains(CallId(call.path, call.index));
        });
    if (regions.empty()) return false;
    const ir::AliasAnalysis aliases(program_.graph, oracle_);
    NodeSet superseded;
    for (const ir::Region& region : regions) {
      tried_.emplace(region.call.path, region.call.index);
      if (const absl::Status status = Swap(region, aliases); !status.ok()) {
        log_.refusals.emplace(region.call.path, status.message());
        continue;
      }
      // What leaks from a swapped module stays as traced, its inner modules' nodes included.
      for (const ir::Node* node : region.nodes) {
        superseded.insert(node);
        for (const ir::ModuleCall& call : node->module_stack())
          tried_.emplace(call.path, call.index);
      }
    }
    if (!superseded.empty()) {
      ir::EliminateDeadCode(program_.graph, oracle_, superseded);
      changed_ = true;
    }
    return true;
  }

  bool changed() const { return changed_; }

 private:
  absl::Status Swap(const ir::Region& region, const ir::AliasAnalysis& aliases) {
    const Module& module = *program_.root->Find(region.call.path);
    ABSL_ASSIGN_OR_RETURN(const Binding binding, Bind(region, module, aliases));
    // The region's own writes to a result belong to its traced computation, and must die with it.
    const NodeSet inside(region.nodes.begin(), region.nodes.end());
    const bool writes = std::ranges::any_of(
        region.nodes, [&](const ir::Node* node) { return !aliases.Writes(*node).empty(); });
    InsertModuleCall(program_.graph, {region.call.path, module.type_name(), region.call.index},
                     binding,
                     [&](const ir::Node& user) { return !writes || !inside.contains(&user); });
    return absl::OkStatus();
  }

  absl::StatusOr<Binding> Bind(const ir::Region& region, const Module& module,
                               const ir::AliasAnalysis& aliases) {
    const std::optional<ir::CallSignature> signature = SignatureOf(region);
    std::optional<ir::TreeSpec> result_spec = NativeResultSpec(module);
    if (!result_spec && signature) result_spec = signature->result.spec;

    if (const ir::Node* placeholder = OwnPlaceholder(region); placeholder && result_spec) {
      ABSL_ASSIGN_OR_RETURN(
          PlaceholderBinding bound,
          BindByPlaceholder(program_.graph, *placeholder, signature ? &*signature : nullptr,
                            *result_spec, inputs_));
      if (bound.keys_assumed) {
        log_.warnings.push_back(absl::StrCat(
            "module '", region.call.path,
            "' has no call signature, so its features are assumed to keep their names; to be "
            "sure, export with its path in preserve_module_call_signature"));
      }
      return std::move(bound.binding);
    }
    if (!signature) return absl::FailedPreconditionError("its call signature was not preserved");
    return BindBySignature(program_.graph, region, *signature, aliases);
  }

  std::optional<ir::CallSignature> SignatureOf(const ir::Region& region) const {
    if (region.call.path.empty() && region.call.index == 0) return RootSignature();
    const auto found = signatures_.find(CallId(region.call.path, region.call.index));
    return found == signatures_.end() ? std::nullopt : std::optional(*found->second);
  }

  // The root's signature is the program's own interface.
  std::optional<ir::CallSignature> RootSignature() const {
    const std::vector<ir::Value*> inputs = program_.graph.Inputs();
    if (inputs.size() != program_.interface.inputs.CountLeaves()) return std::nullopt;
    ir::CallSignature signature{.result = {program_.interface.outputs}};
    auto input = inputs.begin();
    for (const ir::TreeSpec& spec : program_.interface.inputs.children) {
      ir::CallSignature::Tree& tree = signature.operands.emplace_back().tree;
      tree.spec = spec;
      for (size_t left = spec.CountLeaves(); left > 0; --left)
        tree.leaves.push_back({(*input++)->name()});
    }
    for (const auto& [name, result] : program_.graph.output_node().arguments()) {
      signature.result.leaves.push_back(result.value()
                                            ? ir::CallSignature::Leaf{result.value()->name()}
                                            : ir::CallSignature::Leaf{"", result});
    }
    return signature;
  }

  Program& program_;
  const JaggedInputs inputs_;
  const ir::EffectsOracle& oracle_;
  SwapLog& log_;
  absl::flat_hash_map<CallId, const ir::CallSignature*> signatures_;
  absl::flat_hash_set<CallId> tried_;
  bool changed_ = false;
};

}  // namespace

bool SwapModules(Program& program, absl::Span<const ir::CallSignature> signatures,
                 const ir::EffectsOracle& oracle, SwapLog& log) {
  Swapper swapper(program, signatures, oracle, log);
  while (swapper.SwapOutermost()) {
  }
  return swapper.changed();
}

}  // namespace regraft::swap
