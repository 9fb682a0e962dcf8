#include "regraft/swap/lowering/staging.h"

#include <utility>
#include <vector>

#include "ATen/ops/cat.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

namespace regraft::swap {
namespace {

using batch::Flow;
using Kind = InputStaging::Kind;

// How many samples the input holds.
absl::StatusOr<int64_t> BatchOf(const InputStaging& input, const at::Tensor& tensor, int64_t most) {
  const int64_t bags = tensor.size(0) - (input.kind == Kind::kOffsets ? 1 : 0);
  if (bags <= 0 || bags % input.keys != 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("'", input.name, "' has ", tensor.size(0),
                     " entries, but padding needs one whole sample at least"));
  }
  if (bags / input.keys > most) {
    return absl::InvalidArgumentError(absl::StrCat("'", input.name, "' has a batch of ",
                                                   bags / input.keys, ", but the maximum is ", most,
                                                   "; split the request"));
  }
  return bags / input.keys;
}

at::Tensor PadWithZeros(const at::Tensor& tensor, int64_t keys, int64_t batch) {
  const at::Tensor per_key = tensor.unflatten(0, {keys, -1});
  std::vector<int64_t> sizes = per_key.sizes().vec();
  sizes[1] = batch;
  const at::Tensor buffer = tensor.new_zeros(sizes);
  buffer.narrow(1, 0, per_key.size(1)).copy_(per_key);
  return buffer.flatten(0, 1);
}

at::Tensor PadOffsets(const at::Tensor& offsets, int64_t keys, int64_t batch) {
  const at::Tensor ends = offsets.slice(0, 1).view({keys, -1});
  const at::Tensor added = ends.slice(1, -1).expand({keys, batch - ends.size(1)});
  return at::cat({offsets.slice(0, 0, 1), at::cat({ends, added}, 1).flatten()});
}

at::Tensor CutSamples(const at::Tensor& tensor, const Flow& flow, int64_t padded, int64_t batch) {
  const int64_t outer = flow.outer.constant().value_or(1);
  return tensor.unflatten(flow.axis, {outer, padded, tensor.size(flow.axis) / (outer * padded)})
      .narrow(flow.axis + 1, 0, batch)
      .flatten(flow.axis, flow.axis + 2)
      .contiguous();
}

}  // namespace

absl::StatusOr<StagedRequest> Stage(const PaddingPlan& plan, Value::List leaves) {
  const InputStaging* first = nullptr;
  int64_t batch = plan.batch;
  for (size_t i = 0; i < leaves.size(); ++i) {
    const InputStaging& input = plan.inputs[i];
    if (input.kind == Kind::kAsItIs) continue;
    const auto* tensor = leaves[i].As<at::Tensor>();
    if (!tensor) return absl::InvalidArgumentError(absl::StrCat("'", input.name, "' is no tensor"));
    if (input.kind == Kind::kPartial) {
      if (!input.max_size || tensor->size(0) <= *input.max_size) continue;
      return absl::InvalidArgumentError(absl::StrCat("'", input.name, "' has ", tensor->size(0),
                                                     " entries, but the maximum is ",
                                                     *input.max_size, "; split the request"));
    }
    ABSL_ASSIGN_OR_RETURN(const int64_t given, BatchOf(input, *tensor, plan.batch));
    if (first && given != batch) {
      return absl::InvalidArgumentError(absl::StrCat("the inputs' batch sizes disagree: '",
                                                     first->name, "' has ", batch, " and '",
                                                     input.name, "' has ", given));
    }
    if (!first) first = &input;
    batch = given;
    if (batch == plan.batch) continue;
    leaves[i] =
        (input.kind == Kind::kOffsets ? PadOffsets : PadWithZeros)(*tensor, input.keys, plan.batch);
  }
  return StagedRequest{std::move(leaves), batch};
}

absl::StatusOr<Value::List> CutBack(const PaddingPlan& plan, int64_t batch, Value::List leaves) {
  for (size_t i = 0; i < leaves.size(); ++i) {
    const Flow& flow = plan.outputs[i];
    if (!flow.has_batch_axis()) continue;
    const auto* tensor = leaves[i].As<at::Tensor>();
    if (!tensor) return absl::InvalidArgumentError(absl::StrCat("output ", i, " is no tensor"));
    if (flow.kind != Flow::Kind::kOffsets) {
      leaves[i] = CutSamples(*tensor, flow, plan.batch, batch);
    } else {
      const at::Tensor ends = CutSamples(tensor->slice(flow.axis, 1), flow, plan.batch, batch);
      leaves[i] = at::cat({tensor->slice(flow.axis, 0, 1), ends}, flow.axis);
    }
  }
  return leaves;
}

}  // namespace regraft::swap
