#include "regraft/serialization/graph_json/graph_json.h"

#include <algorithm>
#include <set>
#include <string_view>
#include <utility>
#include <variant>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/functional/overload.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "regraft/graph/ir/text.h"
#include "regraft/serialization/json/json_writer.h"

namespace regraft {
namespace {

using ir::NodeKind;

constexpr std::string_view kReservedKeys[] = {"shape",   "stride", "dtype",  "requires_grad",
                                              "name",    "args",   "kwargs", "is_quantized",
                                              "op_code", "target", "users"};

absl::Status CheckLoweringInfo(const ir::Graph& graph) {
  for (const ir::Node* node : graph.Nodes()) {
    for (const auto& [key, entry] : node->lowering_info()) {
      if (!absl::c_linear_search(kReservedKeys, key)) continue;
      return absl::InvalidArgumentError(
          absl::StrCat("the lowering info '", key, "' clashes with a field of the graph JSON; ",
                       "rename it in: ", ir::Print(*node, {.module_stacks = false})));
    }
    for (const ir::Graph* subgraph : node->Subgraphs()) {
      ABSL_RETURN_IF_ERROR(CheckLoweringInfo(*subgraph));
    }
  }
  return absl::OkStatus();
}

std::string_view OpCode(NodeKind kind) {
  switch (kind) {
    case NodeKind::kInput:
      return "placeholder";
    case NodeKind::kAttribute:
      return "get_attr";
    case NodeKind::kCallModule:
      return "call_module";
    case NodeKind::kOutput:
      return "output";
    case NodeKind::kCall:
    case NodeKind::kUnflatten:
    case NodeKind::kFlatten:
      break;
  }
  return "call_function";
}

std::string ListText(const std::vector<ir::SizeExpr>& sizes) {
  const auto append = [](std::string* text, const ir::SizeExpr& size) { *text += size.ToString(); };
  return absl::StrCat("[", absl::StrJoin(sizes, ", ", append), "]");
}

std::vector<ir::SizeExpr> ContiguousStrides(const std::vector<ir::SizeExpr>& sizes) {
  std::vector<ir::SizeExpr> strides(sizes.size(), 1);
  for (size_t i = sizes.size(); i-- > 1;) {
    strides[i - 1] = ir::SizeExpr::Apply(ir::SizeExpr::Op::kMul, {strides[i], sizes[i]});
  }
  return strides;
}

// As in torch.fx, a node is one value. Several results are one node, and a `getitem` for each.
bool HasItems(const ir::Node& node) {
  return node.outputs().size() > 1 || node.kind() == NodeKind::kFlatten;
}

class DocumentWriter {
 public:
  DocumentWriter(const ir::Graph& graph, const WeightDescriptors& weights, JsonWriter& json)
      : graph_(graph), weights_(weights), json_(json) {
    std::set<std::string> taken;
    for (const ir::Node* node : graph.Nodes()) {
      if (node->outputs().size() == 1 && !HasItems(*node)) {
        names_[node] = node->output()->name();
        continue;
      }
      const std::string_view stem = ir::NodeKindName(node->kind());
      std::string name(stem);
      for (size_t n = taken.size(); graph.Find(name) || !taken.insert(name).second; ++n) {
        name = absl::StrCat(stem, "_", n);
      }
      names_[node] = std::move(name);
    }
  }

  void Write() {
    json_.Object([&] {
      json_.Key("modules").Object([&] { ForEachTarget(NodeKind::kCallModule, &Self::Module); });
      json_.Key("weights").Object([&] { ForEachTarget(NodeKind::kAttribute, &Self::Weight); });
      json_.Key("nodes").Array([&] {
        for (const ir::Node* node : graph_.Nodes()) {
          json_.Object([&] { NodeFields(*node); });
          if (!HasItems(*node)) continue;
          for (const ir::Value* item : node->outputs()) json_.Object([&] { ItemFields(*item); });
        }
      });
    });
  }

 private:
  using Self = DocumentWriter;

  void ForEachTarget(NodeKind kind, void (Self::*fields)(const ir::Node&)) {
    std::set<std::string_view> seen;
    for (const ir::Node* node : graph_.Nodes()) {
      if (node->kind() != kind || !seen.insert(node->target()).second) continue;
      json_.Key(node->target()).Object([&] { (this->*fields)(*node); });
    }
  }

  void Module(const ir::Node& call) {
    const std::string prefix = call.target().empty() ? "" : call.target() + ".";
    json_.Key("modules").Object([] {});
    json_.Key("weights").Object([&] {
      for (auto weight = weights_.lower_bound(prefix);
           weight != weights_.end() && weight->first.starts_with(prefix); ++weight) {
        json_.Key(weight->first.substr(prefix.size())).Object([&] { Descriptor(weight->second); });
      }
    });
    json_.Key("nodes").Array([] {});
  }

  void Weight(const ir::Node& attribute) {
    const auto weight = weights_.find(attribute.target());
    if (weight == weights_.end()) return Descriptor(attribute.output()->type());
    Descriptor(weight->second);
  }

  void Descriptor(const WeightDescriptor& weight) {
    Descriptor(weight, {weight.shape.begin(), weight.shape.end()},
               {weight.stride.begin(), weight.stride.end()});
  }

  void Descriptor(const ir::Type& type) {
    if (type.is_tensor()) Descriptor({type.dtype}, type.sizes, ContiguousStrides(type.sizes));
  }

  void Descriptor(const WeightDescriptor& tensor, const std::vector<ir::SizeExpr>& shape,
                  const std::vector<ir::SizeExpr>& stride) {
    json_.Key("shape").Write(ListText(shape));
    json_.Key("stride").Write(ListText(stride));
    json_.Key("dtype").Write("torch." + tensor.dtype);
    json_.Key("requires_grad").Write(tensor.requires_grad);
    json_.Key("is_quantized").Write(tensor.is_quantized);
  }

  void NodeFields(const ir::Node& node) {
    const bool is_value = node.outputs().size() == 1 && !HasItems(node);
    if (node.kind() == NodeKind::kAttribute) {
      Weight(node);
    } else if (is_value) {
      Descriptor(node.output()->type());
    }
    json_.Key("name").Write(names_[&node]);
    json_.Key("op_code").Write(OpCode(node.kind()));
    json_.Key("target").Write(Target(node));
    Arguments(node);
    if (is_value) {
      Users(*node.output());
    } else {
      json_.Key("users").Array([&] {
        for (const ir::Value* item : node.outputs()) Reference(item->name());
      });
    }
    for (const auto& [key, entry] : node.lowering_info()) {
      json_.Key(key);
      Argument(entry);
    }
  }

  void ItemFields(const ir::Value& item) {
    Descriptor(item.type());
    json_.Key("name").Write(item.name());
    json_.Key("op_code").Write("call_function");
    json_.Key("target").Write("_operator.getitem");
    json_.Key("args").Array([&] {
      Reference(names_[&item.producer()]);
      json_.Write(item.index());
    });
    json_.Key("kwargs").Object([] {});
    Users(item);
  }

  static bool HasSpec(const ir::Node& node) {
    return node.kind() == NodeKind::kFlatten || node.kind() == NodeKind::kUnflatten;
  }

  static std::string Target(const ir::Node& node) {
    if (HasSpec(node)) return absl::StrCat("regraft.", ir::NodeKindName(node.kind()));
    if (node.kind() == NodeKind::kInput) return node.output()->name();
    return node.kind() == NodeKind::kOutput ? "output" : node.target();
  }

  void Arguments(const ir::Node& node) {
    json_.Key("args").Array([&] {
      for (const auto& [name, argument] : node.arguments()) {
        if (name.empty()) Argument(argument);
      }
    });
    json_.Key("kwargs").Object([&] {
      for (const auto& [name, argument] : node.arguments()) {
        if (name.empty()) continue;
        json_.Key(name);
        Argument(argument);
      }
      if (HasSpec(node)) json_.Key("spec").Write(ir::Print(node.spec()));
    });
  }

  void Argument(const ir::Argument& argument) {
    const auto write_items = [&](const ir::Argument::List& items) {
      json_.Array([&] {
        for (const ir::Argument& item : items) Argument(item);
      });
    };
    std::visit(absl::Overload{[&](std::monostate) { json_.Null(); },
                              [&](ir::Value* value) { Reference(value->name()); }, write_items,
                              [&](const ir::Argument::Subgraph& graph) {
                                DocumentWriter(*graph, weights_, json_).Write();
                              },
                              [&](const auto& constant) { json_.Write(constant); }},
               argument.variant());
  }

  // Each once, in the graph's order.
  void Users(const ir::Value& value) {
    std::vector<const ir::Node*> users(value.users().begin(), value.users().end());
    std::ranges::sort(users, [](const ir::Node* a, const ir::Node* b) { return a->IsBefore(*b); });
    users.erase(std::ranges::unique(users).begin(), users.end());
    json_.Key("users").Array([&] {
      for (const ir::Node* user : users) Reference(names_[user]);
    });
  }

  void Reference(std::string_view name) {
    json_.Object([&] {
      json_.Key("is_node").Write(true);
      json_.Key("name").Write(name);
    });
  }

  const ir::Graph& graph_;
  const WeightDescriptors& weights_;
  JsonWriter& json_;
  absl::flat_hash_map<const ir::Node*, std::string> names_;
};

}  // namespace

absl::StatusOr<std::string> ToGraphJson(const ir::Graph& graph, const WeightDescriptors& weights) {
  ABSL_RETURN_IF_ERROR(CheckLoweringInfo(graph));
  JsonWriter json;
  DocumentWriter(graph, weights, json).Write();
  return std::move(json).Finish();
}

}  // namespace regraft
