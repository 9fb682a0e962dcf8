#include <algorithm>
#include <cstring>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ATen/core/Tensor.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "regraft/graph/planning/at_load.h"
#include "regraft/graph/planning/fusions/float_operands.h"
#include "regraft/graph/planning/fusions/shared_rows.h"
#include "regraft/graph/runtime/profile.h"

namespace regraft {
namespace {

template <typename T>
std::vector<T> ListOf(const ir::Node& node, std::string_view name) {
  std::vector<T> items;
  for (const ir::Argument& item : *node.argument(name).As<ir::Argument::List>())
    items.push_back(*item.As<T>());
  return items;
}

// To the last bit. It says no where it cannot tell without a copy.
bool HasEqualSlices(const at::Tensor& tensor, int64_t axis) {
  if (tensor.stride(axis) == 0) return true;
  if (!tensor.is_non_overlapping_and_dense()) return false;
  const auto slice = static_cast<size_t>(tensor.stride(axis) * tensor.element_size());
  const size_t slices = slice * tensor.size(axis);
  const auto* bytes = static_cast<const char*>(tensor.const_data_ptr());
  for (size_t at = 0; at < tensor.nbytes(); at += slices) {
    if (std::memcmp(bytes + at, bytes + at + slice, slices - slice) != 0) return false;
  }
  return true;
}

}  // namespace

class OnceIfSharedKernel {
 public:
  explicit OnceIfSharedKernel(CallSite& site)
      : body_(std::move(site.bodies()[0])),
        operand_axes_(ListOf<int64_t>(site.node(), "operand_axes")),
        result_axes_(ListOf<int64_t>(site.node(), "result_axes")),
        may_repeat_(ListOf<bool>(site.node(), "may_repeat")) {
    for (size_t index = 0; const auto& [name, argument] : site.node().arguments()) {
      const ir::Value* operand = argument.value();
      if (!operand) continue;
      if (operand_axes_[index++] >= 0) absl::StrAppend(&label_, " %", operand->name());
      // The body has it already, and may have packed it.
      if (IsConstant(*operand)) site.Take(name);
    }
  }

  absl::Status operator()(Operands operands, absl::Span<Value> outputs,
                          const CallContext& context) const {
    if (const int64_t samples = CountEqualSamples(operands)) {
      if (Profile* profile = context.options().profile) profile->Add(this, label_, "", {});
      ABSL_ASSIGN_OR_RETURN(Value::List results, body_(OneSample(operands, samples), context));
      if (Repeat(results, samples)) return SetOutputs(absl::MakeSpan(results), outputs);
    }
    ABSL_ASSIGN_OR_RETURN(Value::List results, body_(AllSamples(operands), context));
    return SetOutputs(absl::MakeSpan(results), outputs);
  }

 private:
  // 0 unless there are several, and all are equal.
  int64_t CountEqualSamples(Operands operands) const {
    int64_t samples = 0;
    for (size_t i = 0; i < operands.size(); ++i) {
      const int64_t axis = operand_axes_[i];
      if (axis == kMultipleOfBatch && !operands[i]->As<int64_t>()) return 0;
      if (axis < 0) continue;
      const at::Tensor* tensor = AsPlainTensor(*operands[i]);
      if (!tensor || axis >= tensor->dim() || tensor->numel() == 0) return 0;
      if (samples == 0) samples = tensor->size(axis);
      if (samples == 1 || tensor->size(axis) != samples || !HasEqualSlices(*tensor, axis)) return 0;
    }
    return samples;
  }

  Value::List OneSample(Operands operands, int64_t samples) const {
    Value::List inputs(operands.size());
    for (size_t i = 0; i < operands.size(); ++i) {
      const int64_t axis = operand_axes_[i];
      if (axis >= 0) {
        inputs[i] = operands[i]->As<at::Tensor>()->narrow(axis, 0, 1);
      } else {
        inputs[i] = axis == kMultipleOfBatch ? *operands[i]->As<int64_t>() / samples : *operands[i];
      }
    }
    return inputs;
  }

  // With no stride of 0, which a view could pass on to a node that does not take it.
  Value::List AllSamples(Operands operands) const {
    Value::List inputs(operands.size());
    for (size_t i = 0; i < operands.size(); ++i) {
      const at::Tensor* tensor = AsPlainTensor(*operands[i]);
      const bool repeats = tensor && std::ranges::count(tensor->strides(), 0) > 0;
      inputs[i] = repeats ? tensor->contiguous() : *operands[i];
    }
    return inputs;
  }

  // False if the results are not what their types said.
  bool Repeat(Value::List& results, int64_t samples) const {
    for (size_t i = 0; i < results.size(); ++i) {
      const int64_t axis = result_axes_[i];
      const at::Tensor* one = results[i].As<at::Tensor>();
      if (!one || axis < 0 || axis >= one->dim() || one->size(axis) != 1) return false;
      at::DimVector sizes(one->sizes());
      sizes[axis] = samples;
      results[i] = may_repeat_[i] ? one->expand(sizes) : one->expand(sizes).contiguous();
    }
    return true;
  }

  Body body_;
  std::vector<int64_t> operand_axes_;
  std::vector<int64_t> result_axes_;
  std::vector<bool> may_repeat_;
  std::string label_ = "regraft.shared";
};

absl::StatusOr<Kernel> BindOnceIfShared(CallSite& site) { return OnceIfSharedKernel(site); }

}  // namespace regraft
