#include "regraft/swap/sparse_extensions.h"

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include "ATen/ops/arange.h"
#include "ATen/ops/tensor.h"
#include "absl/base/no_destructor.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "regraft/graph/ir/text.h"
#include "regraft/serialization/jagged_sizes.h"
#include "regraft/serialization/sparse_specs.h"
#include "regraft/sparse/jagged_tensor.h"
#include "regraft/sparse/keyed_jagged_tensor.h"
#include "regraft/sparse/keyed_tensor.h"
#include "regraft/swap/modules/raised_bags.h"

namespace regraft {
namespace {

using enum JaggedField;

absl::Status Expected(std::string_view wanted, const Value& given) {
  return absl::InvalidArgumentError(absl::StrCat("expected ", wanted, ", got ", given.Describe()));
}

at::Tensor OnHost(const at::Tensor& tensor) { return tensor.is_cpu() ? tensor : tensor.cpu(); }

// Without a call of an operator, since this is on the path of every request.
int64_t LastOf(const at::Tensor& offsets) {
  const int64_t at = (offsets.numel() - 1) * offsets.stride(0);
  return offsets.scalar_type() == at::kInt ? offsets.const_data_ptr<int32_t>()[at]
                                           : offsets.const_data_ptr<int64_t>()[at];
}

// Which of its fields a jagged spec has as leaves.
class JaggedContainer : public Container {
 public:
  explicit JaggedContainer(const ir::TreeSpec& spec) {
    for (size_t i = 0; i < present_.size(); ++i) {
      present_[i] = LeafOf(spec, static_cast<JaggedField>(i)).has_value();
    }
  }

  bool Fits(const ir::TreeSpec& spec) const {
    return Has(kValues) && (Has(kLengths) || Has(kOffsets)) &&
           std::ranges::count(present_, true) == static_cast<int64_t>(spec.CountLeaves());
  }

 protected:
  // Undefined where the spec has none.
  struct Fields {
    at::Tensor values, weights, lengths, offsets, strides, inverse_indices;
  };

  bool Has(JaggedField field) const { return present_[static_cast<size_t>(field)]; }

  absl::StatusOr<Fields> Read(absl::Span<const Value> leaves) const {
    std::array<at::Tensor, 6> fields;
    for (size_t i = 0; i < fields.size(); ++i) {
      if (!present_[i]) continue;
      if (!leaves[0].As<at::Tensor>()) return Expected("a tensor", leaves[0]);
      fields[i] = *leaves[0].As<at::Tensor>();
      if (i != static_cast<size_t>(kValues)) fields[i] = OnHost(fields[i]);
      leaves.remove_prefix(1);
    }
    return std::make_from_tuple<Fields>(std::move(fields));
  }

  template <typename Jagged>
  absl::Status AppendBags(const Jagged& jagged, Value::List& leaves) const {
    if (Has(kWeights) && !jagged.has_weights()) {
      return absl::InvalidArgumentError("the model needs a weight for each id, but got no weights");
    }
    leaves.emplace_back(jagged.values());
    if (Has(kWeights)) leaves.emplace_back(jagged.weights());
    if (Has(kLengths)) leaves.emplace_back(jagged.lengths());
    if (Has(kOffsets)) leaves.emplace_back(jagged.offsets());
    return absl::OkStatus();
  }

 private:
  std::array<bool, 6> present_;
};

class JaggedTensorContainer final : public JaggedContainer {
 public:
  using JaggedContainer::JaggedContainer;

  absl::StatusOr<Value> Unflatten(absl::Span<const Value> leaves) const override {
    ABSL_ASSIGN_OR_RETURN(const Fields fields, Read(leaves));
    return Has(kLengths) ? JaggedTensor::FromLengths(fields.values, fields.lengths, fields.weights)
                         : JaggedTensor::FromOffsets(fields.values, fields.offsets, fields.weights);
  }

  absl::Status Flatten(const Value& object, Value::List& leaves) const override {
    const auto* jagged = object.As<JaggedTensor>();
    if (!jagged || Has(kStrides) || Has(kInverseIndices)) return Expected("a JaggedTensor", object);
    return AppendBags(*jagged, leaves);
  }

  std::string Describe(const Value& object) const override {
    const JaggedTensor& jagged = *object.As<JaggedTensor>();
    return absl::StrCat("a batch of ", jagged.batch_size(), " with ", jagged.values().size(0),
                        " values");
  }
};

absl::Status CheckNoneIsGivenOnce(const KeyedJaggedTensor& kjt) {
  if (kjt.has_inverse_indices()) return absl::OkStatus();
  const std::vector<int64_t> strides = kjt.StridePerKey();
  const auto once = std::ranges::find(strides, 1);
  const auto other = std::ranges::find_if(strides, [](int64_t stride) { return stride != 1; });
  if (once == strides.end() || other == strides.end()) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      "feature '", kjt.keys()[once - strides.begin()], "': its batch of 1 disagrees with the ",
      *other, " of '", kjt.keys()[other - strides.begin()],
      "'; give it a bag for each sample, or inverse indices, or name it in LoadOptions::shared"));
}

class KeyedJaggedTensorContainer final : public JaggedContainer {
 public:
  explicit KeyedJaggedTensorContainer(const ir::TreeSpec& spec)
      : JaggedContainer(spec),
        keys_(spec.keys),
        may_have_surplus_(spec.sizes == std::vector{kMayHaveSurplus} && Has(kOffsets)) {}

  absl::StatusOr<Value> Unflatten(absl::Span<const Value> leaves) const override {
    using Kjt = KeyedJaggedTensor;
    ABSL_ASSIGN_OR_RETURN(const Fields fields, Read(leaves));
    const auto& [anywhere, weights, lengths, offsets, strides, inverse_indices] = fields;
    const at::Tensor values = OnHost(anywhere);
    if (may_have_surplus_ && values.dim() == 1 && offsets.dim() == 1 && offsets.numel() > 0) {
      const int64_t used = LastOf(offsets);
      if (used >= 0 && used < values.numel()) {
        ABSL_ASSIGN_OR_RETURN(
            Kjt bags,
            Kjt::FromOffsets(
                keys_, values.slice(0, 0, used), offsets,
                weights.defined() ? weights.slice(0, 0, used - values.numel()) : weights));
        return BagsWithSurplus{std::move(bags), values.numel() - used};
      }
    }
    if (!Has(kStrides)) {
      return Has(kLengths) ? Kjt::FromLengths(keys_, values, lengths, weights)
                           : Kjt::FromOffsets(keys_, values, offsets, weights);
    }
    const at::Tensor per_key = strides.sum(1, false, at::kLong).contiguous();  // Over the ranks.
    const int64_t* first = per_key.const_data_ptr<int64_t>();
    const VariableStride stride{{first, first + per_key.numel()}, inverse_indices};
    return Has(kLengths) ? Kjt::FromLengths(keys_, values, lengths, weights, stride)
                         : Kjt::FromOffsets(keys_, values, offsets, weights, stride);
  }

  absl::Status Flatten(const Value& object, Value::List& leaves) const override {
    const auto* given = object.As<KeyedJaggedTensor>();
    if (!given) return Expected("a KeyedJaggedTensor", object);
    ABSL_ASSIGN_OR_RETURN(KeyedJaggedTensor kjt, given->Select(keys_));
    // The leaves can do without inverse indices only once they are applied, and can be given them
    // only at a fixed stride.
    const bool lacks_inverse = Has(kInverseIndices) != kjt.has_inverse_indices();
    if (kjt.variable_stride() && (lacks_inverse || !Has(kStrides))) {
      ABSL_RETURN_IF_ERROR(CheckNoneIsGivenOnce(kjt));
      ABSL_ASSIGN_OR_RETURN(kjt, kjt.Expand());
    }
    ABSL_RETURN_IF_ERROR(AppendBags(kjt, leaves));
    if (Has(kStrides)) leaves.emplace_back(at::tensor(kjt.StridePerKey()).unsqueeze(1));
    if (Has(kInverseIndices)) {
      leaves.emplace_back(kjt.has_inverse_indices()
                              ? kjt.inverse_indices()
                              : at::arange(kjt.batch_size()).repeat({keys_.size(), 1}));
    }
    return absl::OkStatus();
  }

  std::string Describe(const Value& object) const override {
    const KeyedJaggedTensor& kjt = *object.As<KeyedJaggedTensor>();
    return absl::StrCat("a batch of ", kjt.batch_size(), " with ", kjt.values().numel(), " ids");
  }

 private:
  KeyList keys_;
  bool may_have_surplus_;
};

class KeyedTensorContainer final : public Container {
 public:
  explicit KeyedTensorContainer(const ir::TreeSpec& spec) : keys_(spec.keys), widths_(spec.sizes) {}

  bool Fits(const ir::TreeSpec& spec) const { return spec.CountLeaves() == 1; }

  absl::StatusOr<Value> Unflatten(absl::Span<const Value> leaves) const override {
    const auto* values = leaves[0].As<at::Tensor>();
    if (!values) return Expected("a tensor", leaves[0]);
    return KeyedTensor::Create(keys_, widths_, *values);
  }

  absl::Status Flatten(const Value& object, Value::List& leaves) const override {
    const auto* keyed = object.As<KeyedTensor>();
    if (!keyed) return Expected("a KeyedTensor", object);
    if (keyed->keys() == keys_ && keyed->length_per_key() == widths_) {
      leaves.emplace_back(keyed->values());
      return absl::OkStatus();
    }
    ABSL_ASSIGN_OR_RETURN(const std::vector<int64_t> found, keyed->keys().LocateAll(keys_));
    const auto width_of = [&](int64_t key) { return keyed->length_per_key()[key]; };
    if (!std::ranges::equal(found, widths_, {}, width_of)) {
      return absl::InvalidArgumentError("the keys' widths are not those that were exported");
    }
    ABSL_ASSIGN_OR_RETURN(const auto regrouped, KeyedTensor::Regroup({*keyed}, {keys_}));
    leaves.emplace_back(regrouped[0]);
    return absl::OkStatus();
  }

 private:
  KeyList keys_;
  std::vector<int64_t> widths_;
};

template <typename T>
absl::StatusOr<std::unique_ptr<const Container>> Make(const ir::TreeSpec& spec) {
  if (auto container = std::make_unique<T>(spec); container->Fits(spec)) return container;
  return absl::InvalidArgumentError(absl::StrCat("malformed spec ", ir::Print(spec)));
}

}  // namespace

const Extensions& SparseExtensions() {
  static const absl::NoDestructor<Extensions> kExtensions(Extensions{
      .containers = {{std::string(kJaggedTensorSpec), Make<JaggedTensorContainer>},
                     {std::string(kKeyedJaggedTensorSpec), Make<KeyedJaggedTensorContainer>},
                     {std::string(kKeyedTensorSpec), Make<KeyedTensorContainer>}},
      // Not registered as fbgemm's, since the process may have loaded the real ones.
      .operator_namespaces = {{"fbgemm", "regraft_fbgemm"}},
      .container_sizes = NameJaggedSizes,
  });
  return *kExtensions;
}

}  // namespace regraft
