#include <charconv>
#include <string>
#include <variant>

#include "absl/functional/overload.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "regraft/graph/ir/scanner.h"
#include "regraft/graph/ir/text.h"

namespace regraft::ir {
namespace {

template <typename Range, typename Format>
std::string Join(const Range& items, Format format) {
  return absl::StrJoin(
      items, ", ", [&](std::string* out, const auto& item) { absl::StrAppend(out, format(item)); });
}

std::string Quote(std::string_view text) {
  return absl::StrCat("\"", absl::Utf8SafeCEscape(text), "\"");
}

std::string Name(std::string_view name) { return IsWord(name) ? std::string(name) : Quote(name); }

// The shortest text that reads back as the same number, and never as an integer.
std::string PrintFloat(double number) {
  char buffer[32];
  std::string text(buffer, std::to_chars(buffer, buffer + sizeof buffer, number).ptr);
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

std::string PrintArgument(const Argument& argument, PrintOptions options) {
  const auto print_item = [&](const Argument& item) { return PrintArgument(item, options); };
  return std::visit(
      absl::Overload{
          [](std::monostate) { return std::string("none"); },
          [](Value* value) { return "%" + Name(value->name()); },
          [](bool constant) { return std::string(constant ? "true" : "false"); },
          [](int64_t constant) { return absl::StrCat(constant); },
          [](double constant) { return PrintFloat(constant); },
          [](const std::string& constant) { return Quote(constant); },
          [&](const Argument::List& items) { return "[" + Join(items, print_item) + "]"; },
          [&](const Argument::Subgraph& graph) {
            std::string body = "\n" + Print(*graph, options);
            body.pop_back();
            return "{" + absl::StrReplaceAll(body, {{"\n", "\n  "}}) + "\n}";
          },
      },
      argument.variant());
}

std::string PrintOutput(const Value* value) {
  const bool typed = value->type().kind != Type::Kind::kAny;
  return absl::StrCat("%", Name(value->name()), typed ? ": " + Print(value->type()) : "");
}

std::string PrintCall(const ModuleCall& call) {
  return absl::StrCat(Name(call.path), call.index ? absl::StrCat("@", call.index) : "", ": ",
                      Name(call.type));
}

}  // namespace

std::string_view NodeKindName(NodeKind kind) {
  constexpr std::string_view kNames[] = {"input",     "attribute", "call",  "call_module",
                                         "unflatten", "flatten",   "output"};
  return kNames[static_cast<int>(kind)];
}

std::string Print(const Argument& argument) { return PrintArgument(argument, {}); }

std::string Print(const Type& type) {
  const std::string sizes = "[" + Join(type.sizes, std::mem_fn(&SizeExpr::ToString)) + "]";
  switch (type.kind) {
    case Type::Kind::kTensor:
      return type.dtype + sizes;
    case Type::Kind::kInt:
      return type.sizes.empty() ? "int" : "int" + sizes;
    case Type::Kind::kFloat:
      return "float";
    case Type::Kind::kBool:
      return "bool";
    case Type::Kind::kAny:
      break;
  }
  return "any";
}

std::string Print(const TreeSpec& spec) {
  if (spec.is_leaf() || spec.is_none()) return spec.type;
  std::string text = Name(spec.type);
  if (!spec.keys.empty() || !spec.sizes.empty()) text += "[" + Join(spec.keys, Quote) + "]";
  if (!spec.sizes.empty()) text += "[" + absl::StrJoin(spec.sizes, ", ") + "]";
  return text + "(" + Join(spec.children, [](const TreeSpec& child) { return Print(child); }) + ")";
}

std::string Print(const Node& node, PrintOptions options) {
  const NodeKind kind = node.kind();
  std::string text = Join(node.outputs(), PrintOutput);
  absl::StrAppend(&text, text.empty() ? "" : " = ", NodeKindName(kind));
  if (kind == NodeKind::kFlatten || kind == NodeKind::kUnflatten) {
    absl::StrAppend(&text, " ", Print(node.spec()), " ");
  } else if (kind != NodeKind::kInput && kind != NodeKind::kOutput) {
    absl::StrAppend(&text, " ", Name(node.target()));
  }
  const auto print_named = [&](const NamedArgument& named) {
    return (named.name.empty() ? "" : Name(named.name) + "=") +
           PrintArgument(named.argument, options);
  };
  if (!node.arguments().empty() || (kind != NodeKind::kInput && kind != NodeKind::kAttribute)) {
    absl::StrAppend(&text, "(", Join(node.arguments(), print_named), ")");
  }
  if (options.module_stacks && !node.module_stack().empty()) {
    absl::StrAppend(&text, " in (", Join(node.module_stack(), PrintCall), ")");
  }
  if (!node.lowering_info().empty()) {
    const auto print_entry = [](auto& entry) {
      return Name(entry.first) + ": " + Print(entry.second);
    };
    absl::StrAppend(&text, " with {", Join(node.lowering_info(), print_entry), "}");
  }
  return text;
}

std::string Print(const Graph& graph, PrintOptions options) {
  std::string text;
  for (const Node* node : graph.Nodes()) absl::StrAppend(&text, Print(*node, options), "\n");
  return text;
}

}  // namespace regraft::ir
