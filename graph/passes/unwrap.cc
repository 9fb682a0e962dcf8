#include "regraft/graph/passes/unwrap.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "regraft/graph/ops/emit.h"
#include "regraft/graph/passes/pass.h"

namespace regraft::ir {
namespace {

// Whether `argument` may be copied to each use of `value`. A list could hold the result of one
// wrapper twice for the next, and a few dozen of those would outgrow any memory.
bool CanStandFor(const Argument& argument, const Value& value) {
  return value.users().empty() || !(argument.As<Argument::List>() || argument.As<std::string>() ||
                                    argument.As<Argument::Subgraph>());
}

// Whether the leading arguments of `source` can stand for the outputs of `node`.
bool CanGiveOutputs(const Node& source, const Node& node) {
  return std::ranges::all_of(node.outputs(), [&](const Value* output) {
    return CanStandFor(source.argument(output->index()), *output);
  });
}

void ReplaceNode(Graph& graph, Node& node, const std::vector<Argument>& results) {
  for (Value* output : node.outputs()) graph.ReplaceUses(*output, results[output->index()]);
  graph.Erase(node);
}

// For wrappers whose first two arguments are the subgraph and one setting.
bool Inline(Graph& graph, Node& wrapper) {
  if (wrapper.Subgraphs().size() != 1) return false;
  const Graph& body = *wrapper.Subgraphs()[0];
  const std::vector<Value*> inputs = body.Inputs();
  if (inputs.size() + 2 != wrapper.arguments().size() ||
      body.output_node().arguments().size() < wrapper.outputs().size() ||
      !CanGiveOutputs(body.output_node(), wrapper)) {
    return false;
  }
  absl::flat_hash_map<const Value*, Argument> outer;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!CanStandFor(wrapper.argument(i + 2), *inputs[i])) return false;
    outer[inputs[i]] = wrapper.argument(i + 2);
  }

  std::vector<Argument> results;
  for (const Node* node : body.Nodes()) {
    if (node->kind() == NodeKind::kInput) continue;
    NodeDef def = node->ToDef();
    for (auto& [name, argument] : def.arguments) {
      argument = argument.MapValues([&](Value* inner) { return outer[inner]; });
      if (def.kind == NodeKind::kOutput) results.push_back(argument);
    }
    if (def.kind == NodeKind::kOutput) break;
    if (def.module_stack.empty()) def.module_stack = wrapper.module_stack();
    for (Value* copy : graph.InsertBefore(wrapper, std::move(def)).outputs()) {
      outer[node->output(copy->index())] = copy;
    }
  }
  ReplaceNode(graph, wrapper, results);
  return true;
}

// A tracepoint returns its leading arguments.
bool DropMarker(Graph& graph, Node& marker) {
  if (!CanGiveOutputs(marker, marker)) return false;
  std::vector<Argument> results;
  for (const Value* output : marker.outputs()) results.push_back(marker.argument(output->index()));
  ReplaceNode(graph, marker, results);
  return true;
}

// with_effects(token, op, arguments...) gives (token, results...).
bool DropToken(Graph& graph, Node& wrapper) {
  const auto* op = wrapper.argument(1).As<std::string>();
  if (!op || wrapper.outputs().empty()) return false;
  NodeDef def = wrapper.ToDef();
  def.target = *op;
  def.arguments.erase(def.arguments.begin(), def.arguments.begin() + 2);
  def.outputs.erase(def.outputs.begin());
  // A lone None is how the wrapper says that the call returns nothing.
  const bool returns_nothing = def.outputs.size() == 1 && def.outputs[0].type == Type() &&
                               wrapper.output(1)->users().empty();
  if (returns_nothing) def.outputs.clear();
  std::vector<Argument> results(wrapper.outputs().size());
  for (Value* result : graph.InsertBefore(wrapper, std::move(def)).outputs()) {
    results[result->index() + 1] = result;
  }
  ReplaceNode(graph, wrapper, results);
  return true;
}

// auto_functionalized_v2(op, arguments..., _all_bases) gives (results..., new bases...). A written
// argument `x` is described by `_x_base_index`, and as a view of that base by further `_x_` ones.
class Defunctionalizer {
 public:
  Defunctionalizer(Graph& graph, Node& wrapper)
      : graph_(graph), wrapper_(wrapper), emit_(graph, wrapper, "written") {}

  bool Run() {
    const auto* op = wrapper_.argument(0).As<std::string>();
    const auto* bases = wrapper_.argument("_all_bases").As<Argument::List>();
    if (!op || !bases || bases->size() > wrapper_.outputs().size() || !Supported(bases->size())) {
      return false;
    }
    const size_t own_results = wrapper_.outputs().size() - bases->size();
    std::vector<Argument> results(own_results);
    for (const Argument& base : *bases) {
      results.emplace_back(
          emit_(ops::Op::kClone, {{"self", base}}, wrapper_.output(results.size())->type()));
    }
    NodeDef call = wrapper_.ToDef();
    call.target = *op;
    call.outputs.resize(own_results);
    call.arguments.clear();
    for (const auto& [name, argument] : absl::MakeSpan(wrapper_.arguments()).subspan(1)) {
      std::string_view written = name;
      if (!absl::ConsumePrefix(&written, "_")) {
        call.arguments.push_back({name, argument});
      } else if (absl::ConsumeSuffix(&written, "_base_index") && !argument.is_none()) {
        const Argument& base = results[own_results + *argument.As<int64_t>()];
        call.arguments.push_back({std::string(written), ViewOf(base, written)});
      }
    }
    for (Value* result : graph_.InsertBefore(wrapper_, std::move(call)).outputs()) {
      results[result->index()] = result;
    }
    ReplaceNode(graph_, wrapper_, results);
    return true;
  }

 private:
  // Lists of written tensors are not, and stay for the executor to refuse.
  bool Supported(size_t bases) const {
    for (const auto& [name, argument] : wrapper_.arguments()) {
      if (!name.starts_with('_') || argument.is_none()) continue;
      const auto* index = argument.As<int64_t>();
      if (name.ends_with("_length")) return false;
      if (name.ends_with("_base_index") && !(index && static_cast<size_t>(*index) < bases)) {
        return false;
      }
    }
    return true;
  }

  Argument ViewOf(const Argument& base, std::string_view name) {
    const auto field = [&](std::string_view suffix) {
      return wrapper_.argument(absl::StrCat("_", name, "_", suffix));
    };
    if (!field("size").is_none()) {
      return emit_(
          ops::Op::kAsStrided,
          {{"", base}, {"", field("size")}, {"", field("stride")}, {"", field("storage_offset")}},
          {});
    }
    if (!field("slice_dim").is_none()) {
      return emit_(ops::Op::kSlice,
                   {{"", base},
                    {"", field("slice_dim")},
                    {"", field("slice_start")},
                    {"", field("slice_end")}},
                   {});
    }
    return base;
  }

  Graph& graph_;
  Node& wrapper_;
  ops::Emitter emit_;
};

}  // namespace

bool UnwrapHigherOrderOperators(Graph& graph) {
  return RewriteEachNode(graph, [](Graph& owner, Node& node) {
    if (node.Calls("higher_order.wrap_with_set_grad_enabled") ||
        node.Calls("higher_order.invoke_subgraph")) {
      return Inline(owner, node);
    }
    if (node.Calls("higher_order._export_tracepoint")) return DropMarker(owner, node);
    if (node.Calls("higher_order.with_effects")) return DropToken(owner, node);
    return node.Calls("higher_order.auto_functionalized_v2") && Defunctionalizer(owner, node).Run();
  });
}

}  // namespace regraft::ir
