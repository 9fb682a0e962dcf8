#include "regraft/graph/planning/fusions/float_operands.h"

#include "absl/strings/str_cat.h"

namespace regraft {

absl::Status Misfit(const Value& given) {
  return absl::InvalidArgumentError(
      absl::StrCat("it got ", given.Describe(), ", which does not fit its other operands"));
}

const at::Tensor* AsPlainTensor(const Value& value) {
  const auto* tensor = value.As<at::Tensor>();
  const bool is_plain = tensor && tensor->is_cpu() && tensor->layout() == at::kStrided &&
                        !tensor->is_neg() && !tensor->is_nested();
  return is_plain ? tensor : nullptr;
}

const at::Tensor* AsFloats(const Value& value) {
  const at::Tensor* tensor = AsPlainTensor(value);
  return tensor && tensor->scalar_type() == at::kFloat && tensor->dim() > 0 ? tensor : nullptr;
}

size_t CountPieces(const CallSite& site) {
  return site.node().argument("inputs").As<ir::Argument::List>()->size();
}

absl::StatusOr<Tensors> ReadPieces(Operands pieces, int64_t axis, int64_t max_strided_rank) {
  Tensors tensors;
  for (const Value* piece : pieces) {
    const at::Tensor* tensor = AsFloats(*piece);
    const at::Tensor* first = pieces[0]->As<at::Tensor>();
    if (!tensor || tensor->dim() != first->dim()) return Misfit(*piece);
    for (int64_t i = 0; i < first->dim(); ++i) {
      const bool is_joined = i == (axis < 0 ? first->dim() - 1 : axis);
      if (!is_joined && tensor->size(i) != first->size(i)) return Misfit(*piece);
    }
    const bool as_it_is =
        tensor->is_contiguous() || (tensor->dim() <= max_strided_rank && tensor->stride(-1) == 1);
    tensors.push_back(as_it_is ? *tensor : tensor->contiguous());
  }
  return tensors;
}

}  // namespace regraft
