#include "regraft/tools/cli/model_summary.h"

#include <set>

#include "absl/status/status_macros.h"
#include "regraft/serialization/requests/value_json.h"
#include "regraft/swap/model.h"
#include "regraft/swap/modules/tables.h"
#include "regraft/swap/signature/derive.h"
#include "regraft/swap/signature/example_request.h"
#include "regraft/swap/sparse_extensions.h"
#include "regraft/tools/cli/flag_names.h"

namespace regraft::cli {
namespace {

std::optional<int64_t> FixedBatch(const Program& program) {
  const auto batch = swap::DeriveSignature(program.graph, program.interface).batch;
  return batch && batch->min == batch->max ? batch->max : std::nullopt;
}

void AddModule(const std::string& path, const Module& module, ModelSummary& summary) {
  const std::vector<TableRef> tables = ListTables(module);
  for (const TableRef& ref : tables) {
    const auto& [name, features, pooling, table] = ref.config;
    summary.tables.push_back({JoinPath(path, ref.module_path), name, table.rows(), table.dim(),
                              std::string(RowFormatName(table.format())),
                              !ref.pooled                ? "none"
                              : pooling == Pooling::kSum ? "sum"
                                                         : "mean",
                              features, static_cast<int64_t>(table.data().nbytes()),
                              !table.store_key().empty(), table.data().storage().data()});
  }
  summary.swapped.push_back({path, module.type_name(), tables.size()});
}

}  // namespace

absl::StatusOr<ModelSummary> Summarize(const Model& model) {
  const Program& program = model.module().program();
  ModelSummary summary{.signature = model.signature(),
                       .fixed_batch = FixedBatch(program),
                       .not_swapped = model.report().not_swapped,
                       .exported_nodes = model.report().exported_nodes,
                       .planned_nodes = model.module().step_count(),
                       .passes = model.report().passes,
                       .warnings = model.report().warnings,
                       .revision = model.revision(),
                       .labels = model.labels()};
  ABSL_ASSIGN_OR_RETURN(summary.census, TakeCensus(model.module(), SparseExtensions()));
  for (std::string& warning : summary.warnings) warning = WithFlagNames(warning);
  for (auto& [path, reason] : summary.not_swapped) reason = WithFlagNames(reason);
  if (const absl::StatusOr<Value> example = swap::ExampleRequest(model.signature()); example.ok()) {
    if (auto json = ToJson(*example, JsonStyle::kBrief); json.ok()) summary.example_request = *json;
  }
  std::set<std::string> seen;
  for (const ir::Node* node : program.graph.Nodes()) {
    if (node->kind() == ir::NodeKind::kCallModule && seen.insert(node->target()).second) {
      AddModule(node->target(), *program.root->Find(node->target()), summary);
    }
  }
  return summary;
}

}  // namespace regraft::cli
