#include "regraft/graph/fusion/layers.h"

#include <algorithm>
#include <optional>
#include <ranges>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "regraft/graph/fusion/constants.h"
#include "regraft/graph/fusion/fused_operators.h"
#include "regraft/graph/kernels/linear.h"

namespace regraft::ir {
namespace {

constexpr int64_t kMaxOutputs = 1 << 13;
constexpr int64_t kMaxWeights = 1 << 22;
// The floats of all packed layers together. A weight that is used often is packed each time.
constexpr int64_t kMaxPackedInAll = 1 << 28;

struct Product {
  // Only for one that CanFuse accepts.
  int64_t PackedSize() const {
    const std::vector<SizeExpr>& sizes = weight->type().sizes;
    return kernels::PackedLinear::PackedSize(sizes[!transposed].constant().value_or(0),
                                             sizes[transposed].constant().value_or(0));
  }

  Value* input;
  Value* weight;
  Argument bias;
  bool transposed;
};

bool IsOne(const Argument& factor) {
  return factor.is_none() || factor == Argument(1) || factor == Argument(1.0);
}

std::optional<Product> MatchProduct(const Node& node) {
  const auto at = [&](size_t position) { return node.argument(position).value(); };
  if (node.Calls("aten.linear.default")) return Product{at(0), at(1), node.argument(2), false};
  if (node.Calls("aten.mm.default") || node.Calls("aten.matmul.default")) {
    return Product{at(0), at(1), {}, true};
  }
  if (node.Calls("aten.addmm.default") && IsOne(node.argument("alpha")) &&
      IsOne(node.argument("beta"))) {
    return Product{at(1), at(2), node.argument(0), true};
  }
  return std::nullopt;
}

bool IsFloatConstant(const Value* value, size_t rank) {
  return value && IsConstant(*value) && IsFloatTensor(value->type()) &&
         value->type().sizes.size() == rank;
}

bool CanFuse(const Product& product) {
  if (!product.input || !IsFloatTensor(product.input->type()) ||
      product.input->type().sizes.empty() || !IsFloatConstant(product.weight, 2)) {
    return false;
  }
  const std::vector<SizeExpr>& sizes = product.weight->type().sizes;
  const int64_t inputs = sizes[!product.transposed].constant().value_or(0);
  const int64_t outputs = sizes[product.transposed].constant().value_or(0);
  if (inputs < 1 || outputs < 1 || outputs > kMaxOutputs || inputs > kMaxWeights / outputs) {
    return false;
  }
  const Value* bias = product.bias.value();
  return product.bias.is_none() || (IsFloatConstant(bias, 1) && bias->type().sizes[0] == outputs);
}

// The ReLU that is the only user of `value`, or null.
Node* OnlyRelu(const Value& value) {
  if (value.users().size() != 1) return nullptr;
  Node* user = value.users()[0];
  const bool is_relu = user->Calls("aten.relu.default") || user->Calls("aten.relu_.default");
  return is_relu && user->outputs().size() == 1 ? user : nullptr;
}

const Argument::List& Items(const Node& node, size_t position) {
  return *node.argument(position).As<Argument::List>();
}

// The layers whose result is the whole input of `layers` and goes nowhere else, or null.
Node* Feeder(const Node& layers, const AliasAnalysis& aliases) {
  if (Items(layers, 0).size() != 1) return nullptr;
  const Value& between = *Items(layers, 0)[0].value();
  Node& feeder = between.producer();
  const auto is_written = [&](const Value* value) { return aliases.IsWritten(value); };
  const bool can_join = feeder.Calls(kLayersOperator) && between.users().size() == 1 &&
                        std::ranges::none_of(feeder.Operands(), is_written);
  return can_join ? &feeder : nullptr;
}

// The arguments of one call that does the work of `chain`, which is listed last first.
std::vector<NamedArgument> ChainedArguments(const std::vector<Node*>& chain) {
  std::vector<NamedArgument> arguments = chain.back()->arguments();
  for (size_t i = 1; i < arguments.size(); ++i) {
    Argument::List all;
    for (const Node* layers : std::views::reverse(chain)) {
      all.insert(all.end(), Items(*layers, i).begin(), Items(*layers, i).end());
    }
    arguments[i].argument = std::move(all);
  }
  return arguments;
}

}  // namespace

bool FuseLinear(Graph& graph) {
  std::vector<std::pair<Node*, Product>> found;
  int64_t budget = kMaxPackedInAll;
  for (Node* node : graph.Nodes()) {
    const std::optional<Product> product = MatchProduct(*node);
    if (!product || node->outputs().size() != 1 || IsConstant(*node->output()) ||
        !CanFuse(*product) || product->PackedSize() > budget) {
      continue;
    }
    budget -= product->PackedSize();
    found.emplace_back(node, *product);
  }
  // Last first, so that each is made while the input that it was matched with is still there.
  for (auto& [node, product] : std::views::reverse(found)) {
    Node* relu = OnlyRelu(*node->output());
    NodeDef def = (relu ? relu : node)->ToDef();
    def.target = kLayersOperator;
    def.module_stack = node->module_stack();
    def.arguments = {{"inputs", Argument::List{product.input}},
                     {"weights", Argument::List{product.weight}},
                     {"biases", Argument::List{product.bias}},
                     {"transposed", Argument::List{product.transposed}},
                     {"relu", Argument::List{relu != nullptr}}};
    Value* fused = graph.InsertBefore(*node, std::move(def)).output();
    graph.ReplaceUses(*(relu ? relu : node)->output(), fused);
    if (relu) graph.Erase(*relu);
    graph.Erase(*node);
  }
  return !found.empty();
}

bool ChainLayers(Graph& graph, const EffectsOracle& oracle) {
  const AliasAnalysis aliases(graph, oracle);
  const std::vector<Node*> nodes = graph.Nodes();
  absl::flat_hash_set<const Node*> erased;
  for (Node* last : std::views::reverse(nodes)) {
    if (erased.contains(last) || !last->Calls(kLayersOperator)) continue;
    std::vector<Node*> chain = {last};
    while (Node* feeder = Feeder(*chain.back(), aliases)) chain.push_back(feeder);
    if (chain.size() == 1) continue;
    graph.SetArguments(*last, ChainedArguments(chain));
    for (Node* feeder : std::views::drop(chain, 1)) {
      erased.insert(feeder);
      graph.Erase(*feeder);
    }
  }
  return !erased.empty();
}

}  // namespace regraft::ir
