#include "regraft/graph/operators/index_checks.h"

#include <cstdint>

#include "ATen/core/Tensor.h"
#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "regraft/graph/ops/call.h"

namespace regraft {
namespace {

using Arguments = absl::Span<c10::IValue>;

// The numbers of an optional tensor, on the host.
class Integers {
 public:
  explicit Integers(const c10::IValue& argument) {
    if (!argument.isTensor() || !argument.toTensor().defined()) return;
    tensor_ = argument.toTensor().to(at::kCPU, at::kLong).contiguous();
    all_ = absl::MakeConstSpan(tensor_.const_data_ptr<int64_t>(), tensor_.numel());
  }

  absl::Span<const int64_t> all() const { return all_; }

  // Whether the number at `index` is the first of its row.
  bool StartsRow(size_t index) const { return index == 0 || index % tensor_.size(-1) == 0; }

 private:
  at::Tensor tensor_;
  absl::Span<const int64_t> all_;
};

absl::Status CheckOffsets(const Integers& offsets, int64_t count) {
  int64_t previous = 0;
  for (size_t i = 0; const int64_t offset : offsets.all()) {
    if (offset < 0 || offset > count || (offset < previous && !offsets.StartsRow(i))) {
      return absl::InvalidArgumentError(
          absl::StrCat("offset ", i, " is ", offset,
                       "; offsets must never fall, and lie between 0 and the ", count, " values"));
    }
    previous = offset;
    ++i;
  }
  return absl::OkStatus();
}

absl::Status CheckLengths(const Integers& lengths, int64_t count) {
  int64_t left = count;
  for (size_t i = 0; const int64_t length : lengths.all()) {
    if (lengths.StartsRow(i)) left = count;
    if (length < 0 || length > left) {
      return absl::InvalidArgumentError(absl::StrCat(
          "length ", i, " is ", length,
          "; lengths must not be negative, nor add up to more than the ", count, " values"));
    }
    left -= length;
    ++i;
  }
  return absl::OkStatus();
}

// (weight, indices, ...)
absl::Status CheckIds(Arguments arguments) {
  const at::Tensor& table = arguments[0].toTensor();
  if (table.dim() != 2) return absl::OkStatus();  // The operator says so.
  const int64_t rows = table.size(0);
  const Integers ids(arguments[1]);
  for (const int64_t id : ids.all()) {
    if (id >= 0 && id < rows) continue;
    return absl::InvalidArgumentError(absl::StrCat("id ", id, " is out of range for a table of ",
                                                   rows, " rows; map ids to rows as in training"));
  }
  return absl::OkStatus();
}

// (weight, indices, offsets, ...)
absl::Status CheckBags(Arguments arguments) {
  return CheckOffsets(Integers(arguments[2]), arguments[1].toTensor().numel());
}

// How many of the ids an `embedding_bag` call reads. libtorch's fast kernels stop at the last
// offset, and the others put the rest into the last bag, even if there is none.
//
// (weight, indices, offsets, _, mode, _, per_sample_weights, include_last_offset, [padding_idx])
int64_t CountReadIds(Arguments arguments) {
  const at::Tensor& table = arguments[0].toTensor();
  const at::Tensor& offsets = arguments[2].toTensor();
  const bool has_last_offset = arguments[7].toBool();
  if (offsets.numel() <= (has_last_offset ? 1 : 0)) return 0;
  const bool has_padding =
      arguments.size() > 8 && !arguments[8].isNone() && arguments[8].toInt() >= 0;
  constexpr int64_t kMax = 2;
  const bool is_fast = table.is_cpu() && table.scalar_type() != at::kDouble &&
                       table.stride(-1) == 1 && arguments[4].toInt() != kMax && !has_padding &&
                       (!arguments[6].isTensor() || arguments[6].toTensor().is_contiguous());
  return has_last_offset && is_fast ? offsets[-1].item<int64_t>() : arguments[1].toTensor().numel();
}

absl::Status CheckBagsAndIds(Arguments arguments) {
  ABSL_RETURN_IF_ERROR(CheckBags(arguments));
  const at::Tensor ids = arguments[1].toTensor();
  if (ids.dim() != 1) return CheckIds(arguments);
  const int64_t count = CountReadIds(arguments);
  if (count == 0 && arguments[2].toTensor().numel() <= 1) {
    for (c10::IValue* per_id : {&arguments[1], &arguments[6]}) {
      if (per_id->isTensor()) *per_id = per_id->toTensor().slice(0, 0, 0);
    }
  }
  c10::IValue read[] = {arguments[0], count == ids.numel() ? ids : ids.slice(0, 0, count)};
  return CheckIds(absl::MakeSpan(read));
}

// (data, reduce, lengths, indices, offsets, axis, ...)
absl::Status CheckSegments(Arguments arguments) {
  const int64_t count = arguments[0].toTensor().size(arguments[5].toInt());
  ABSL_RETURN_IF_ERROR(CheckLengths(Integers(arguments[2]), count));
  return CheckOffsets(Integers(arguments[4]), count);
}

}  // namespace

IndexCheck FindIndexCheck(const ir::Node& call) {
  const ops::Op op = ops::Call(call).op();
  if (op == ops::Op::kEmbedding) return CheckIds;
  if (op == ops::Op::kEmbeddingBag) return CheckBagsAndIds;
  if (op == ops::Op::kSegmentReduce) return CheckSegments;
  // Their ids may pass through a map of pruned rows, and they check those themselves.
  const bool is_quantized_bag = call.target().starts_with("quantized.embedding_bag_") &&
                                absl::StrContains(call.target(), "_rowwise_offsets.");
  return is_quantized_bag ? CheckBags : nullptr;
}

}  // namespace regraft
