#include "regraft/swap/signature/port_axes.h"

#include <algorithm>
#include <optional>
#include <type_traits>
#include <utility>
#include <variant>

#include "absl/strings/str_cat.h"
#include "regraft/graph/runtime/dtype.h"
#include "regraft/serialization/jagged_sizes.h"
#include "regraft/serialization/sparse_specs.h"
#include "regraft/swap/lowering/mark_inputs.h"

namespace regraft::swap {
namespace {

using ir::SizeExpr;
using Op = SizeExpr::Op;
using Place = PlacedSize::Place;
using Port = Signature::Port;

ir::Type TypeOf(const ir::Argument& leaf) {
  return leaf.value() ? leaf.value()->type() : ir::Type();
}

c10::ScalarType DTypeOf(const ir::Type& type) {
  return ParseDType(type.dtype).value_or(c10::ScalarType::Undefined);
}

// Only inputs have a solver.
class Lister {
 public:
  explicit Lister(SizeSolver* solver) : solver_(solver) {}

  PortAxes List(const ir::TreeSpec& spec, absl::Span<const ir::Argument> leaves, Port& root) && {
    Add(spec, leaves, root);
    return {std::move(sizes_), std::move(slots_)};
  }

 private:
  void Add(const ir::TreeSpec& spec, absl::Span<const ir::Argument> leaves, Port& port) {
    ++ports_;
    port.keys = spec.keys;
    if (spec.is_none()) {
      port.kind = Port::Kind::kConstant;
    } else if (spec.is_leaf()) {
      AddLeaf(leaves[0], port);
    } else if (spec.type == kKeyedJaggedTensorSpec || spec.type == kJaggedTensorSpec) {
      AddJagged(spec, leaves, port);
    } else if (spec.type == kKeyedTensorSpec && !leaves.empty()) {
      port.kind = Port::Kind::kKeyedTensor;
      port.widths = spec.sizes;
      AddShape(TypeOf(leaves[0]), Place::kFirst, port);
    } else if (spec.type == ir::TreeSpec::kList || spec.type == ir::TreeSpec::kDict) {
      const bool is_list = spec.type == ir::TreeSpec::kList && spec.keys.empty();
      port.kind = is_list ? Port::Kind::kList : Port::Kind::kDict;
      port.children.resize(spec.children.size());
      for (size_t i = 0; i < spec.children.size(); ++i) {
        port.children[i].name =
            is_list ? absl::StrCat(port.name, "[", i, "]")
                    : absl::StrCat(port.name, port.name.empty() ? "" : ".", spec.keys[i]);
        const size_t count = spec.children[i].CountLeaves();
        Add(spec.children[i], leaves.first(count), port.children[i]);
        leaves.remove_prefix(count);
      }
    }
  }

  void AddLeaf(const ir::Argument& leaf, Port& port) {
    if (!leaf.value()) {
      return std::visit(
          [&]<typename T>(const T& constant) {
            if constexpr (!std::is_pointer_v<T> &&
                          std::is_assignable_v<decltype(port.constant), T>) {
              port.kind = Port::Kind::kConstant;
              port.constant = constant;
            }
          },
          leaf.variant());
    }
    const ir::Value& value = *leaf.value();
    const ir::Argument& fixed = value.producer().argument(0);
    if (value.producer().kind() == ir::NodeKind::kInput && !fixed.is_none() && !fixed.value()) {
      return AddLeaf(fixed, port);
    }
    const ir::Type& type = value.type();
    if (type.is_tensor()) {
      AddTensor(value, port);
    } else if (type.is_scalar()) {
      port.kind = Port::Kind::kNumber;
      port.dtype = type.kind == ir::Type::Kind::kInt     ? c10::kLong
                   : type.kind == ir::Type::Kind::kFloat ? c10::kDouble
                                                         : c10::kBool;
      if (type.kind != ir::Type::Kind::kInt) return;
      AddAxis(type.sizes.empty() ? SizeExpr() : type.sizes[0], Place::kNever,
              {&port, &port.count, "value"});
    }
  }

  void AddTensor(const ir::Value& value, Port& port) {
    port.kind = Port::Kind::kTensor;
    const bool is_flat_input = solver_ && value.type().sizes.size() == 1;
    const bool is_ids = is_flat_input && HasMark(value, kAllowPartial);
    const bool is_offsets = is_flat_input && HasMark(value, kRequiresPadding);
    AddShape(value.type(),
             is_ids       ? Place::kOther
             : is_offsets ? Place::kOffsets
                          : Place::kFirst,
             port);
    if (!is_flat_input) return;
    slots_.back().is_ids = is_ids;
    slots_.back().may_be_offsets = !is_ids && value.type().dtype.starts_with("int");
  }

  void AddJagged(const ir::TreeSpec& spec, absl::Span<const ir::Argument> leaves, Port& port) {
    const bool is_keyed = spec.type == kKeyedJaggedTensorSpec;
    port.kind = is_keyed ? Port::Kind::kKeyedJaggedTensor : Port::Kind::kJaggedTensor;
    port.weighted = LeafOf(spec, JaggedField::kWeights).has_value();
    port.variable_stride = LeafOf(spec, JaggedField::kStrides).has_value();
    std::vector<ir::Type> types(leaves.size());
    std::ranges::transform(leaves, types.begin(), TypeOf);
    const auto dtype_of = [&](std::optional<size_t> leaf) {
      return DTypeOf(leaf ? types[*leaf] : ir::Type());
    };
    const std::optional<size_t> lengths = LeafOf(spec, JaggedField::kLengths);
    const std::optional<size_t> offsets = LeafOf(spec, JaggedField::kOffsets);
    port.lengths_dtype = dtype_of(lengths ? lengths : offsets);
    port.weights_dtype = dtype_of(LeafOf(spec, JaggedField::kWeights));
    const JaggedSizes jagged(spec, types);
    const int64_t keys = is_keyed ? std::ssize(spec.keys) : 1;
    if (solver_ && offsets && !types[*offsets].sizes.empty()) {
      solver_->Equate(types[*offsets].sizes[0], SizeExpr::Apply(Op::kAdd, {jagged.bags, 1}));
    }
    if (solver_ && !port.variable_stride) solver_->Divide(jagged.bags, keys);
    AddAxis(jagged.batch, Place::kBags, {&port, &port.count, "bags"});

    const size_t first = slots_.size();
    if (!types.empty()) AddShape(types[0], Place::kNever, port);
    if (!solver_ || slots_.size() == first) return;
    slots_[first].noun = "ids";
    slots_[first].is_ids = true;
    const SizeExpr bags = SizeExpr::Apply(Op::kMul, {sizes_[first - 1].size, keys});
    if (port.weighted) solver_->Equate(jagged.weights, jagged.values);
    solver_->PreferEqual(jagged.values, bags);
  }

  void AddShape(const ir::Type& type, Place first, Port& port) {
    port.dtype = DTypeOf(type);
    port.shape.resize(type.sizes.size());
    const bool may_be_sequence =
        first == Place::kFirst && (type.sizes.size() > 2 || type.dtype.starts_with("int"));
    for (size_t i = 0; i < type.sizes.size(); ++i) {
      const Place rest = i == 1 && may_be_sequence ? Place::kSecond : Place::kOther;
      AddAxis(type.sizes[i], i == 0 ? first : rest,
              {&port, &port.shape[i], absl::StrCat("dim", i)});
    }
  }

  void AddAxis(SizeExpr size, Place place, PortAxes::Slot slot) {
    sizes_.push_back(
        {solver_ && !size.known() ? solver_->NewSymbol() : std::move(size), place, ports_});
    slots_.push_back(std::move(slot));
  }

  SizeSolver* solver_;
  size_t ports_ = 0;
  std::vector<PlacedSize> sizes_;
  std::vector<PortAxes::Slot> slots_;
};

}  // namespace

PortAxes ListInputs(const ir::Graph& graph, const ir::TreeSpec& spec, Port& root,
                    SizeSolver& solver) {
  const std::vector<ir::Value*> inputs = graph.Inputs();
  return Lister(&solver).List(spec, ir::Argument::List(inputs.begin(), inputs.end()), root);
}

PortAxes ListOutputs(const ir::Graph& graph, const ir::TreeSpec& spec, Port& root) {
  ir::Argument::List leaves;
  for (const auto& [name, leaf] : graph.output_node().arguments()) leaves.push_back(leaf);
  return Lister(nullptr).List(spec, leaves, root);
}

}  // namespace regraft::swap
