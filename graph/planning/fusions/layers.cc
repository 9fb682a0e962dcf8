#include "regraft/graph/planning/fusions/layers.h"

#include <algorithm>
#include <optional>
#include <ranges>
#include <utility>

#include "ATen/EmptyTensor.h"
#include "absl/container/flat_hash_set.h"
#include "absl/container/inlined_vector.h"
#include "absl/status/status_macros.h"
#include "regraft/graph/ir/describe.h"
#include "regraft/graph/kernels/linear.h"
#include "regraft/graph/ops/call.h"
#include "regraft/graph/ops/match.h"
#include "regraft/graph/planning/at_load.h"
#include "regraft/graph/planning/fusions/float_operands.h"
#include "regraft/graph/planning/layer_precision.h"
#include "regraft/graph/runtime/memory_limit.h"

namespace regraft {
namespace {

using ops::Capture;
using ops::Made;
using ops::Op;
using ops::Pattern;

constexpr int64_t kMaxOutputs = 1 << 13;
constexpr int64_t kMaxWeights = 1 << 22;

// `input @ weight.T + bias`, or `input @ weight + bias` if it is transposed.
struct Product {
  int64_t inputs() const { return weight->type().sizes[!transposed].constant().value_or(0); }
  int64_t outputs() const { return weight->type().sizes[transposed].constant().value_or(0); }

  ir::Value* input = nullptr;
  ir::Value* weight = nullptr;
  ir::Value* bias = nullptr;  // May stay null.
  bool transposed = false;
};

Pattern FloatConstant(ir::Value*& variable, int64_t rank) {
  return Capture(variable).Where([=](const ir::Value& value) {
    return IsConstant(value) && IsFloatTensor(value) && ops::Rank(value) == rank;
  });
}

std::optional<Product> MatchProduct(const ir::Node& node) {
  const ops::Call call(node);
  if (call.family() != ops::Family::kProduct) return std::nullopt;
  Product product{.transposed = call.op() != Op::kLinear};
  const Pattern input = Capture(product.input).Where([](const ir::Value& value) {
    return IsFloatTensor(value) && ops::Rank(value) > 0;
  });
  const Pattern weight = FloatConstant(product.weight, 2);
  const Pattern bias = FloatConstant(product.bias, 1) | ops::None();
  const Pattern one = ops::Number(1);
  const Pattern layer =
      Made(Op::kLinear, {{"input", input}, {"weight", weight}, {"bias", bias}}) |
      Made(Op::kMatmul, {{"self", input}, {"other", weight}}) |
      Made(Op::kAddMatmul,
           {{"self", bias}, {"mat1", input}, {"mat2", weight}, {"alpha", one}, {"beta", one}});
  if (!layer.Matches(node) || IsConstant(*node.output())) return std::nullopt;
  const int64_t outputs = product.outputs();
  const bool fits = outputs >= 1 && outputs <= kMaxOutputs && product.inputs() >= 1 &&
                    product.inputs() <= kMaxWeights / outputs &&
                    (!product.bias || product.bias->type().sizes[0] == outputs);
  return fits ? std::optional(product) : std::nullopt;
}

// The ReLU that is the only user of `value`, or null.
ir::Node* OnlyRelu(const ir::Value& value) {
  if (value.users().size() != 1) return nullptr;
  ir::Node* user = value.users()[0];
  return (Made(Op::kRelu) | ops::MadeInPlace(Op::kRelu)).Matches(*user) ? user : nullptr;
}

const ir::Argument::List& Items(const ir::Node& node, size_t position) {
  return *node.argument(position).As<ir::Argument::List>();
}

// The layers whose result is the whole input of `layers` and goes nowhere else, or null.
ir::Node* Feeder(const ir::Node& layers, const ir::AliasAnalysis& aliases) {
  if (Items(layers, 0).size() != 1) return nullptr;
  const ir::Value& between = *Items(layers, 0)[0].value();
  ir::Node& feeder = between.producer();
  const auto is_written = [&](const ir::Value* value) { return aliases.IsWritten(value); };
  const bool can_join = feeder.Calls(kLayersOperator) && between.users().size() == 1 &&
                        std::ranges::none_of(feeder.Operands(), is_written);
  return can_join ? &feeder : nullptr;
}

// The arguments of one call that does the work of `chain`, which is listed last first.
std::vector<ir::NamedArgument> ChainedArguments(const std::vector<ir::Node*>& chain) {
  std::vector<ir::NamedArgument> arguments = chain.back()->arguments();
  for (size_t i = 1; i < arguments.size(); ++i) {
    ir::Argument::List all;
    for (const ir::Node* layers : std::views::reverse(chain)) {
      all.insert(all.end(), Items(*layers, i).begin(), Items(*layers, i).end());
    }
    arguments[i].argument = std::move(all);
  }
  return arguments;
}

absl::StatusOr<kernels::PackedLinear> Pack(const Value& weight, const Value& bias, bool transposed,
                                           bool relu, Precision precision) {
  const at::Tensor* matrix = AsFloats(weight);
  if (!matrix || matrix->dim() != 2 || matrix->numel() == 0) return Misfit(weight);
  const int64_t outputs = matrix->size(transposed);
  if (!bias.is_none() && (!AsFloats(bias) || AsFloats(bias)->numel() != outputs)) {
    return Misfit(bias);
  }
  // A broadcast or shared weight is much larger packed than it is in its file.
  MemoryLimit::Charge(
      kernels::PackedLinear::PackedSize(matrix->size(!transposed), outputs, precision),
      sizeof(float));
  const at::Tensor offsets = bias.is_none() ? at::Tensor() : AsFloats(bias)->contiguous();
  return kernels::PackedLinear({.inputs = matrix->size(!transposed),
                                .outputs = outputs,
                                .weights = matrix->const_data_ptr<float>(),
                                .input_stride = matrix->stride(!transposed),
                                .output_stride = matrix->stride(transposed),
                                .bias = bias.is_none() ? nullptr : offsets.const_data_ptr<float>(),
                                .relu = relu,
                                .precision = precision});
}

}  // namespace

bool FuseLinear(ir::Graph& graph, Planning& planning) {
  std::vector<std::pair<ir::Node*, Product>> found;
  for (ir::Node* node : graph.Nodes()) {
    const std::optional<Product> product = MatchProduct(*node);
    if (!product) continue;
    // A weight that is used often is packed each time.
    const int64_t size = kernels::PackedLinear::PackedSize(product->inputs(), product->outputs());
    if (planning.packed_floats.Spend(static_cast<double>(size))) found.emplace_back(node, *product);
  }
  // Last first, so that each is made while the input that it was matched with is still there.
  for (auto& [node, product] : std::views::reverse(found)) {
    ir::Node* relu = OnlyRelu(*node->output());
    ir::NodeDef def = (relu ? relu : node)->ToDef();
    def.target = kLayersOperator;
    def.module_stack = node->module_stack();
    def.arguments = {{"inputs", ir::Argument::List{product.input}},
                     {"weights", ir::Argument::List{product.weight}},
                     {"biases", ir::Argument::List{product.bias ? product.bias : ir::Argument()}},
                     {"transposed", ir::Argument::List{product.transposed}},
                     {"relu", ir::Argument::List{relu != nullptr}}};
    if (planning.dense.precision != Precision::kFloat32) {
      const Precision precision = LayerPrecision(planning.dense, ir::ModulePathOf(*node),
                                                 product.inputs(), product.outputs());
      def.arguments.push_back({"precisions", ir::Argument::List{static_cast<int64_t>(precision)}});
    }
    ir::Value* fused = graph.InsertBefore(*node, std::move(def)).output();
    graph.ReplaceUses(*(relu ? relu : node)->output(), fused);
    if (relu) graph.Erase(*relu);
    graph.Erase(*node);
  }
  return !found.empty();
}

bool ChainLayers(ir::Graph& graph, Planning& planning) {
  const ir::AliasAnalysis aliases(graph, planning.effects);
  const std::vector<ir::Node*> nodes = graph.Nodes();
  absl::flat_hash_set<const ir::Node*> erased;
  for (ir::Node* last : std::views::reverse(nodes)) {
    if (erased.contains(last) || !last->Calls(kLayersOperator)) continue;
    std::vector<ir::Node*> chain = {last};
    while (ir::Node* feeder = Feeder(*chain.back(), aliases)) chain.push_back(feeder);
    if (chain.size() == 1) continue;
    graph.SetArguments(*last, ChainedArguments(chain));
    for (ir::Node* feeder : std::views::drop(chain, 1)) {
      erased.insert(feeder);
      graph.Erase(*feeder);
    }
  }
  return !erased.empty();
}

absl::StatusOr<Kernel> BindLayers(CallSite& site) {
  const auto take = [&](std::string_view name) { return *site.Take(name).As<Value::List>(); };
  const Value::List weights = take("weights");
  const Value::List biases = take("biases");
  const Value::List transposed = take("transposed");
  const Value::List relu = take("relu");
  const Value::List precisions =
      site.node().argument("precisions").is_none()
          ? Value::List(weights.size(), static_cast<int64_t>(Precision::kFloat32))
          : take("precisions");
  std::vector<kernels::PackedLinear> layers;
  int64_t products = 0;
  for (size_t i = 0; i < weights.size(); ++i) {
    ABSL_ASSIGN_OR_RETURN(
        kernels::PackedLinear layer,
        Pack(weights[i], biases[i], *transposed[i].As<bool>(), *relu[i].As<bool>(),
             static_cast<Precision>(*precisions[i].As<int64_t>())));
    if (i > 0 && layer.inputs() != layers.back().outputs()) return Misfit(weights[i]);
    products += layer.inputs() * layer.outputs();
    layers.push_back(std::move(layer));
  }
  return [layers = std::move(layers), products, count = CountPieces(site)](
             Operands operands, absl::Span<Value> outputs, const CallContext&) -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(const Tensors pieces, ReadPieces(operands.first(count), -1, 2));
    absl::InlinedVector<kernels::Columns, 4> inputs;
    int64_t width = 0;
    for (const at::Tensor& piece : pieces) {
      inputs.push_back({piece.const_data_ptr<float>(),
                        piece.dim() == 2 ? piece.stride(0) : piece.size(-1), piece.size(-1)});
      width += piece.size(-1);
    }
    if (width != layers[0].inputs()) return Misfit(*operands[0]);
    at::DimVector sizes(pieces[0].sizes());
    sizes.back() = layers.back().outputs();
    at::Tensor result = at::detail::empty_cpu(sizes, at::kFloat);
    float* out = result.mutable_data_ptr<float>();
    ForRows(result.numel() / sizes.back(), products, [&](int64_t begin, int64_t end) {
      kernels::ApplyLayers(layers, inputs, begin, end, out);
    });
    outputs[0] = std::move(result);
    return absl::OkStatus();
  };
}

}  // namespace regraft
