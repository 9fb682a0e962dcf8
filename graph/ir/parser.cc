#include <memory>
#include <string>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "regraft/graph/ir/node_limit.h"
#include "regraft/graph/ir/scanner.h"
#include "regraft/graph/ir/size_parser.h"
#include "regraft/graph/ir/text.h"
#include "regraft/graph/ir/verifier.h"

namespace regraft::ir {
namespace {

// Appends the items of a list whose opening bracket has been read.
template <typename T, typename Parse>
absl::Status ParseItems(Scanner& scanner, std::string_view close, std::vector<T>& items,
                        Parse parse) {
  return scanner.List(close, [&]() -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(T item, parse(scanner));
    items.push_back(std::move(item));
    return absl::OkStatus();
  });
}

absl::StatusOr<std::string> ParseName(Scanner& scanner) {
  if (scanner.Peek() == '"') return scanner.Quoted();
  const std::string_view word = scanner.Word();
  if (word.empty()) return scanner.Error("expected a name");
  return std::string(word);
}

template <typename Int>
absl::StatusOr<Int> ParseInt(Scanner& scanner) {
  if (Int number = 0; absl::SimpleAtoi(scanner.Number(), &number)) return number;
  return scanner.Error("expected an integer");
}

absl::StatusOr<TreeSpec> ParseSpec(Scanner& scanner) {
  if (scanner.Consume(TreeSpec::kLeaf)) return TreeSpec();
  if (scanner.Consume(TreeSpec::kNone)) return TreeSpec::None();
  TreeSpec spec;
  ABSL_ASSIGN_OR_RETURN(spec.type, ParseName(scanner));
  if (scanner.Consume("[")) {
    ABSL_RETURN_IF_ERROR(ParseItems(scanner, "]", spec.keys, ParseName));
  }
  if (scanner.Consume("[")) {
    ABSL_RETURN_IF_ERROR(ParseItems(scanner, "]", spec.sizes, ParseInt<int64_t>));
  }
  ABSL_RETURN_IF_ERROR(scanner.Expect("("));
  ABSL_RETURN_IF_ERROR(ParseItems(scanner, ")", spec.children, ParseSpec));
  return spec;
}

absl::StatusOr<Type> ParseType(Scanner& scanner) {
  const std::string_view name = scanner.Word();
  if (!scanner.Consume("[")) {
    if (name == "int") return Type{Type::Kind::kInt};
    if (name == "float") return Type{Type::Kind::kFloat};
    if (name == "bool") return Type{Type::Kind::kBool};
    return scanner.Error("expected a type");
  }
  Type type = name == "int" ? Type{Type::Kind::kInt} : Type::Tensor(std::string(name), {});
  ABSL_RETURN_IF_ERROR(
      ParseItems(scanner, "]", type.sizes, [](Scanner& in) { return ParseSizeExpr(in); }));
  return type;
}

absl::StatusOr<ValueDef> ParseOutput(Scanner& scanner) {
  ValueDef output;
  ABSL_RETURN_IF_ERROR(scanner.Expect("%"));
  ABSL_ASSIGN_OR_RETURN(output.name, ParseName(scanner));
  if (scanner.Consume(":")) {
    ABSL_ASSIGN_OR_RETURN(output.type, ParseType(scanner));
  }
  return output;
}

absl::StatusOr<ModuleCall> ParseModuleCall(Scanner& scanner) {
  ModuleCall call;
  ABSL_ASSIGN_OR_RETURN(call.path, ParseName(scanner));
  if (scanner.Consume("@")) {
    ABSL_ASSIGN_OR_RETURN(call.index, ParseInt<int>(scanner));
  }
  ABSL_RETURN_IF_ERROR(scanner.Expect(":"));
  ABSL_ASSIGN_OR_RETURN(call.type, ParseName(scanner));
  return call;
}

absl::StatusOr<NodeKind> ParseKind(Scanner& scanner) {
  for (int i = 0; i <= static_cast<int>(NodeKind::kOutput); ++i) {
    const auto kind = static_cast<NodeKind>(i);
    if (scanner.Consume(NodeKindName(kind))) return kind;
  }
  return scanner.Error("expected the kind of a node");
}

// Parses nodes into one graph, in which it resolves the names of values.
class GraphParser {
 public:
  GraphParser(Scanner& scanner, Graph& graph) : scanner_(scanner), graph_(graph) {}

  absl::Status ParseNodes() {
    while (!scanner_.AtEnd() && scanner_.Peek() != '}') {
      ABSL_RETURN_IF_ERROR(CheckNodeCount(graph_.size() + 1));
      ABSL_ASSIGN_OR_RETURN(NodeDef def, ParseNode());
      const std::vector<ValueDef> wished = def.outputs;
      for (const Value* output : graph_.Append(std::move(def)).outputs()) {
        const std::string& name = wished[output->index()].name;
        if (output->name() != name) return scanner_.Error("%" + name + " is defined twice");
      }
    }
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<NodeDef> ParseNode() {
    NodeDef def;
    if (scanner_.Peek() == '%') {
      ABSL_RETURN_IF_ERROR(ParseItems(scanner_, "=", def.outputs, ParseOutput));
    }
    ABSL_ASSIGN_OR_RETURN(def.kind, ParseKind(scanner_));
    if (def.kind == NodeKind::kFlatten || def.kind == NodeKind::kUnflatten) {
      ABSL_ASSIGN_OR_RETURN(def.spec, ParseSpec(scanner_));
    } else if (def.kind != NodeKind::kInput && def.kind != NodeKind::kOutput) {
      ABSL_ASSIGN_OR_RETURN(def.target, ParseName(scanner_));
    }
    if (scanner_.Consume("(")) {
      ABSL_RETURN_IF_ERROR(
          ParseItems(scanner_, ")", def.arguments, [&](Scanner&) { return ParseNamed(); }));
    }
    if (scanner_.Consume("in")) {
      ABSL_RETURN_IF_ERROR(scanner_.Expect("("));
      ABSL_RETURN_IF_ERROR(ParseItems(scanner_, ")", def.module_stack, ParseModuleCall));
    }
    if (scanner_.Consume("with")) {
      ABSL_RETURN_IF_ERROR(scanner_.Expect("{"));
      ABSL_RETURN_IF_ERROR(scanner_.List("}", [&] { return ParseEntry(def.lowering_info); }));
    }
    return def;
  }

  absl::Status ParseEntry(LoweringInfo& info) {
    ABSL_ASSIGN_OR_RETURN(const std::string key, ParseName(scanner_));
    ABSL_RETURN_IF_ERROR(scanner_.Expect(":"));
    ABSL_ASSIGN_OR_RETURN(info[key], ParseArgument());
    return absl::OkStatus();
  }

  absl::StatusOr<NamedArgument> ParseNamed() {
    NamedArgument named;
    if (Scanner ahead = scanner_;
        (ahead.Peek() == '"' ? ahead.Quoted().ok() : !ahead.Word().empty()) && ahead.Consume("=")) {
      ABSL_ASSIGN_OR_RETURN(named.name, ParseName(scanner_));
      scanner_ = ahead;
    }
    ABSL_ASSIGN_OR_RETURN(named.argument, ParseArgument());
    return named;
  }

  absl::StatusOr<Argument> ParseArgument() {
    if (scanner_.Consume("none")) return Argument();
    if (scanner_.Consume("true")) return Argument(true);
    if (scanner_.Consume("false")) return Argument(false);
    if (scanner_.Peek() == '"') return scanner_.Quoted();
    if (scanner_.Consume("%")) {
      ABSL_ASSIGN_OR_RETURN(const std::string name, ParseName(scanner_));
      if (Value* value = graph_.Find(name)) return Argument(value);
      return scanner_.Error("%" + name + " is not defined");
    }
    if (scanner_.Consume("[")) {
      Argument::List items;
      ABSL_RETURN_IF_ERROR(
          ParseItems(scanner_, "]", items, [&](Scanner&) { return ParseArgument(); }));
      return Argument(std::move(items));
    }
    if (scanner_.Consume("{")) {
      auto subgraph = std::make_shared<Graph>();
      ABSL_RETURN_IF_ERROR(GraphParser(scanner_, *subgraph).ParseNodes());
      ABSL_RETURN_IF_ERROR(scanner_.Expect("}"));
      return Argument(std::move(subgraph));
    }
    const std::string_view text = scanner_.Number();
    if (int64_t number = 0; absl::SimpleAtoi(text, &number)) return Argument(number);
    if (double number = 0; absl::SimpleAtod(text, &number)) return Argument(number);
    return scanner_.Error("expected an argument");
  }

  Scanner& scanner_;
  Graph& graph_;
};

}  // namespace

absl::StatusOr<Graph> ParseGraph(std::string_view text) {
  Scanner scanner(text);
  Graph graph;
  ABSL_RETURN_IF_ERROR(GraphParser(scanner, graph).ParseNodes());
  if (!scanner.AtEnd()) return scanner.Error("expected a node");
  ABSL_RETURN_IF_ERROR(Verify(graph));
  return graph;
}

absl::StatusOr<TreeSpec> ParseTreeSpec(std::string_view text) {
  Scanner scanner(text);
  ABSL_ASSIGN_OR_RETURN(TreeSpec spec, ParseSpec(scanner));
  if (!scanner.AtEnd()) return scanner.Error("expected the end of the spec");
  ABSL_RETURN_IF_ERROR(Verify(spec));
  return spec;
}

}  // namespace regraft::ir
