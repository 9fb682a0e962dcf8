#include "regraft/tools/cli/model_summary.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "regraft/graph/ir/text.h"
#include "regraft/serialization/requests/value_json.h"
#include "regraft/serialization/sparse_specs.h"
#include "regraft/swap/model.h"
#include "regraft/swap/modules/tables.h"
#include "regraft/tools/cli/example_request.h"

namespace regraft::cli {
namespace {

std::string DescribeLeaf(const ir::Argument& leaf) {
  if (!leaf.value()) return "always " + ir::Print(leaf);
  const ir::Node& producer = leaf.value()->producer();
  const bool is_fixed = producer.kind() == ir::NodeKind::kInput && !producer.arguments().empty();
  return is_fixed ? DescribeLeaf(producer.argument(0)) : ir::Print(leaf.value()->type());
}

std::string DescribeContainer(const ir::TreeSpec& spec) {
  return absl::StrCat(spec.type, spec.keys.empty() ? "" : " of ", absl::StrJoin(spec.keys, ", "),
                      LeafOf(spec, JaggedField::kWeights) ? "; with weights" : "",
                      LeafOf(spec, JaggedField::kStrides) ? "; variable stride" : "");
}

void AddPorts(const ir::TreeSpec& spec, absl::Span<const ir::Argument> leaves,
              const std::string& name, std::vector<ModelSummary::Port>& ports) {
  if (spec.is_leaf()) return ports.push_back({name, DescribeLeaf(leaves[0])});
  if (spec.is_none()) return ports.push_back({name, "always null"});
  if (spec.type != ir::TreeSpec::kList && spec.type != ir::TreeSpec::kDict) {
    return ports.push_back({name, DescribeContainer(spec)});
  }
  for (size_t i = 0; i < spec.children.size(); ++i) {
    AddPorts(spec.children[i], leaves,
             spec.keys.empty() ? absl::StrCat(name, "[", i, "]") : JoinPath(name, spec.keys[i]),
             ports);
    leaves.remove_prefix(spec.children[i].CountLeaves());
  }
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
                              !table.store_key().empty()});
  }
  summary.swapped.push_back({path, module.type_name(), tables.size()});
}

}  // namespace

ModelSummary Summarize(const Model& model) {
  const Program& program = model.module().program();
  ModelSummary summary{.fixed_batch = program.interface.fixed_batch,
                       .not_swapped = model.report().not_swapped,
                       .exported_nodes = model.report().exported_nodes,
                       .planned_nodes = model.module().step_count(),
                       .passes = model.report().passes,
                       .warnings = model.report().warnings};
  const std::vector<ir::Value*> inputs = program.graph.Inputs();
  AddPorts(program.interface.inputs, ir::Argument::List(inputs.begin(), inputs.end()), "",
           summary.inputs);
  ir::Argument::List results;
  for (const auto& [name, result] : program.graph.output_node().arguments())
    results.push_back(result);
  AddPorts(program.interface.outputs, results, "result", summary.outputs);

  if (const absl::StatusOr<Value> example = ExampleRequest(program); example.ok()) {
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
