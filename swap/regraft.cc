#include "regraft/swap/regraft.h"

#include <algorithm>
#include <iterator>
#include <ranges>
#include <set>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "regraft/graph/ir/verifier.h"
#include "regraft/graph/passes/copy_on_write.h"
#include "regraft/graph/passes/dead_code.h"
#include "regraft/graph/passes/flatten_pairs.h"
#include "regraft/graph/passes/no_ops.h"
#include "regraft/graph/passes/pass.h"
#include "regraft/graph/passes/split_cat.h"
#include "regraft/graph/passes/tracing_assertions.h"
#include "regraft/graph/passes/unlift.h"
#include "regraft/graph/passes/unwrap.h"
#include "regraft/graph/planning/table.h"
#include "regraft/graph/runtime/catch_exceptions.h"
#include "regraft/graph/runtime/schema_effects.h"
#include "regraft/serialization/inherit_state.h"
#include "regraft/serialization/module_walks.h"
#include "regraft/swap/hazards.h"
#include "regraft/swap/lost_writes.h"
#include "regraft/swap/lowering/mark_inputs.h"
#include "regraft/swap/missing_weights.h"
#include "regraft/swap/passes/converter_pairs.h"
#include "regraft/swap/passes/max_norm.h"
#include "regraft/swap/passes/raise_lookups.h"
#include "regraft/swap/passes/swap_modules.h"
#include "regraft/swap/passes/weight_views.h"
#include "regraft/swap/sparse_extensions.h"
#include "regraft/swap/stand_ins.h"
#include "regraft/swap/unswapped_placeholders.h"

namespace regraft {
namespace {

absl::StatusOr<ModulePtr> RebuildModules(const ExportedProgram& exported,
                                         const Serializer& serializer,
                                         const RegraftOptions& options) {
  ABSL_ASSIGN_OR_RETURN(ModulePtr root, swap::BuildStandIns(exported));
  // First, so that a compound module is never rebuilt around a child that is being replaced.
  for (const auto& [path, make] : std::views::reverse(options.replacements)) {
    const Module* stand_in = root->Find(path);
    if (!stand_in) {
      return absl::NotFoundError(absl::StrCat("there is no module '", path, "' to replace"));
    }
    ABSL_ASSIGN_OR_RETURN(ModulePtr module, make(*stand_in),
                          _.SetPrepend() << "module '" << path << "': ");
    if (!module) continue;
    InheritState(*stand_in, *module);
    if (path.empty()) {
      root = std::move(module);
    } else {
      root->SetChild(path, std::move(module));
    }
  }
  return DeserializeModules(std::move(root), serializer, options.lookup.device);
}

// The passes, in order. They refer to all four arguments.
std::vector<ir::Pass> Pipeline(const ExportedProgram& exported, const RegraftOptions& options,
                               Program& program, swap::SwapLog& log) {
  const ir::EffectsOracle effects = SchemaEffects(SparseExtensions());
  const auto with_effects = [&](bool (*pass)(ir::Graph&, const ir::EffectsOracle&)) {
    return [=](ir::Graph& graph) { return pass(graph, effects); };
  };
  const auto raising = [&](auto pass) {
    return [&, pass, effects](ir::Graph&) { return pass(program, effects, options.lookup); };
  };
  // The last point at which every write is there, and is to a weight that the user knows by name.
  const auto expose_views = [&, effects](ir::Graph& graph) -> absl::StatusOr<bool> {
    const ir::AliasAnalysis aliases(graph, effects);
    ABSL_RETURN_IF_ERROR(swap::CheckNoLostWrites(program, aliases));
    absl::c_move(swap::WarnOfWrites(graph, aliases), std::back_inserter(log.warnings));
    return swap::ExposeWeightViews(program, aliases);
  };
  std::vector<ir::Pass> passes = {
      {"unlift", [&](ir::Graph& graph) { return ir::Unlift(graph, exported.lifted); }},
      {"unwrap", ir::UnwrapHigherOrderOperators},
      {"drop-cache-hints", swap::DropCacheHints},
      {"drop-tracing-assertions", ir::DropTracingAssertions},
      {"remove-no-ops", ir::RemoveNoOps},
      {"expose-weight-views", expose_views},
      {"scale-looked-up-rows", swap::ScaleLookedUpRows},
      {"swap-modules",
       [&, effects](ir::Graph&) {
         return SwapModules(program, exported.signatures, effects, log);
       }},
      {"raise-embedding-bags", raising(swap::RaiseEmbeddingBags)},
      {"raise-quantized-lookups", raising(swap::RaiseQuantizedLookups)},
      {"remove-flatten-pairs", with_effects(ir::RemoveFlattenPairs)},
      {"cancel-converter-pairs", swap::CancelConverterPairs},
      {"cancel-split-cat", with_effects(ir::CancelSplitAndCat)},
      {"remove-dead-code", [=](ir::Graph& graph) { return ir::EliminateDeadCode(graph, effects); }},
      {swap::kRaiseEmbeddings, raising(swap::RaiseEmbeddings)},
      {"copy-before-writing", with_effects(ir::CopyBeforeWriting)},
      {"mark-placeholders", swap::MarkInputs},
  };
  // GraphModule runs these. They stand here so that their names are known too.
  for (const std::string_view name : PlanningPassNames()) {
    passes.push_back({std::string(name), [](ir::Graph&) { return false; }});
  }
  return passes;
}

absl::StatusOr<Regrafted> RegraftOrThrow(ExportedProgram exported, const Serializer& serializer,
                                         const RegraftOptions& options) {
  ABSL_RETURN_IF_ERROR(ir::Verify(exported.graph));
  RegraftReport report;
  report.exported_nodes =
      std::ranges::count(exported.graph.Nodes(), ir::NodeKind::kCall, &ir::Node::kind);
  ABSL_ASSIGN_OR_RETURN(ModulePtr root, RebuildModules(exported, serializer, options));

  swap::SwapLog log{.warnings = std::move(exported.warnings)};
  root->ForEach([&](const std::string& path, const Module& module) {
    if (module.is_stand_in() && module.buffers().contains(kMetadataBuffer)) {
      log.refusals[path] =
          "no serializer could rebuild it, or one of its children, from the metadata";
    }
  });
  Program program{std::move(exported.graph), std::move(exported.interface), std::move(root)};
  ABSL_ASSIGN_OR_RETURN(report.passes, ir::RunPasses(Pipeline(exported, options, program, log),
                                                     program.graph, options.disabled_passes));
  for (const auto& [path, why] : log.refusals) {
    if (options.replacements.contains(path)) {
      return absl::FailedPreconditionError(
          absl::StrCat("cannot replace module '", path, "': ", why));
    }
  }
  ABSL_RETURN_IF_ERROR(swap::CheckNoPlaceholders(program, log.refusals));
  ABSL_RETURN_IF_ERROR(swap::CheckNoMissingWeights(program, exported.pickled));
  if (auto warning = swap::WarnOfChance(program.graph)) log.warnings.push_back(*warning);
  report.not_swapped = std::move(log.refusals);
  std::set<std::string_view> warned;
  for (const std::string& warning : log.warnings) {
    if (warned.insert(warning).second) report.warnings.push_back(warning);
  }
  ABSL_ASSIGN_OR_RETURN(auto module, GraphModule::Create(std::move(program), SparseExtensions(),
                                                         {options.disabled_passes,
                                                          options.lookup.device, options.dense}));
  return Regrafted{std::move(module),
                   std::move(report),
                   std::move(exported.stored_requests),
                   std::move(exported.findings),
                   std::move(exported.checksums),
                   std::move(exported.labels)};
}

}  // namespace

absl::StatusOr<Regrafted> Regraft(ExportedProgram exported, const Serializer& serializer,
                                  const RegraftOptions& options) {
  return CatchExceptions([&] { return RegraftOrThrow(std::move(exported), serializer, options); });
}

}  // namespace regraft
