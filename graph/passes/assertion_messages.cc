#include "regraft/graph/passes/assertion_messages.h"

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "regraft/graph/ir/text.h"
#include "regraft/graph/ops/call.h"

namespace regraft::ir {
namespace {

// The first few inputs from which a value is computed.
using Sources = absl::InlinedVector<std::string_view, 3>;
constexpr size_t kMostSources = 3;

struct Comparison {
  std::string_view op;
  std::string_view words;
  std::string_view mirrored;
};

constexpr Comparison kComparisons[] = {
    {"_operator.eq", "equal", "equal"},
    {"_operator.ne", "differ from", "differ from"},
    {"_operator.lt", "be less than", "be more than"},
    {"_operator.le", "be at most", "be at least"},
    {"_operator.gt", "be more than", "be less than"},
    {"_operator.ge", "be at least", "be at most"},
};

bool HasTorchsMessage(const Node& node) {
  const auto* message = node.argument(1).As<std::string>();
  return ops::Call(node).Is(ops::Op::kAssertScalar) && node.argument(0).value() && message &&
         message->starts_with("Runtime assertion failed");
}

class Reworder {
 public:
  explicit Reworder(const SizeNames& names) : names_(names) {}

  // A subgraph's inputs all come from `outer`.
  void Run(Graph& graph, const std::optional<Sources>& outer = std::nullopt) {
    size_t leaf = 0;
    for (Node* node : graph.Nodes()) {
      const Sources sources = node->kind() == NodeKind::kInput
                                  ? (outer ? *outer : Sources{names_.Input(leaf++)})
                                  : SourcesOfOperands(*node);
      sources_[node] = sources;
      for (Graph* subgraph : node->Subgraphs()) Run(*subgraph, sources);
      if (!HasTorchsMessage(*node)) continue;
      std::vector<NamedArgument> arguments = node->arguments();
      arguments[1].argument =
          absl::StrCat("the export needs ", Need(*node->argument(0).value()),
                       "; check the request, or export the model so that it allows this");
      graph.SetArguments(*node, std::move(arguments));
    }
  }

 private:
  Sources SourcesOfOperands(const Node& node) {
    Sources all;
    for (const Value* operand : node.Operands()) {
      // An input that only lends a tensor its shape is not where the numbers come from.
      if (ops::IsSizeQuery(operand->producer()) && !node.outputs().empty() &&
          node.output()->type().is_tensor()) {
        continue;
      }
      for (const std::string_view source : sources_[&operand->producer()]) {
        if (all.size() < kMostSources && !absl::c_linear_search(all, source)) all.push_back(source);
      }
    }
    return all;
  }

  std::string ComputedFrom(const Value& value) {
    const Sources& sources = sources_[&value.producer()];
    return absl::StrCat(" computed from ",
                        sources.empty() ? "the request" : absl::StrJoin(sources, " and "));
  }

  std::string Name(const Argument& side) {
    const Value* value = side.value();
    if (!value) return Print(side);
    const Type& type = value->type();
    if (type.kind == Type::Kind::kInt && type.sizes.size() == 1) {
      if (std::optional<std::string> name = names_.Name(type.sizes[0])) return *std::move(name);
    }
    return (ops::IsSizeQuery(value->producer()) ? "the size of a tensor" : "a number") +
           ComputedFrom(*value);
  }

  std::string Need(const Value& condition) {
    const Node* test = &condition.producer();
    const bool negated = test->Calls("torch.sym_not") && test->argument(0).value();
    if (negated) test = &test->argument(0).value()->producer();
    const auto* found = std::ranges::find(kComparisons, test->target(), &Comparison::op);
    if (found == std::end(kComparisons)) {
      return absl::StrCat("a condition", ComputedFrom(condition), " to hold");
    }
    const bool mirror = !test->argument(0).value();
    return absl::StrCat(Name(test->argument(mirror ? 1 : 0)), negated ? " not to " : " to ",
                        mirror ? found->mirrored : found->words, " ",
                        Name(test->argument(mirror ? 0 : 1)));
  }

  const SizeNames& names_;
  absl::flat_hash_map<const Node*, Sources> sources_;
};

}  // namespace

void RewordAssertions(Graph& graph, const SizeNames& names) { Reworder(names).Run(graph); }

}  // namespace regraft::ir
