#include <iostream>
#include <string>
#include <utility>

#include "ATen/ops/scalar_tensor.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "regraft/graph/runtime/catch_exceptions.h"
#include "regraft/serialization/files/mapped_file.h"
#include "regraft/serialization/model_file/reader.h"
#include "regraft/serialization/requests/value_json.h"
#include "regraft/swap/verify/answer_difference.h"
#include "regraft/tools/cli/commands.h"
#include "regraft/tools/cli/comparison.h"
#include "regraft/tools/cli/input_file.h"
#include "regraft/tools/cli/load.h"

namespace regraft::cli {
namespace {

// Undefined for a value that holds no floats of its own.
at::Tensor FloatsOf(const Value& value) {
  at::Tensor tensor;
  if (const auto* plain = value.As<at::Tensor>()) tensor = *plain;
  if (const auto* keyed = value.As<KeyedTensor>()) tensor = keyed->values();
  if (const auto* bags = value.As<JaggedTensor>()) tensor = bags->values();
  if (const auto* kjt = value.As<KeyedJaggedTensor>()) tensor = kjt->values();
  if (const auto* number = value.As<double>()) tensor = at::scalar_tensor(*number, at::kDouble);
  return tensor.defined() && tensor.is_floating_point() ? tensor : at::Tensor();
}

// As [lists, items]. The items lie along the first axis that has several: the samples, or else the
// scores of the one sample.
at::Tensor AsLists(const at::Tensor& scores) {
  const at::Tensor squeezed = scores.squeeze();
  const int64_t items = squeezed.dim() > 0 ? squeezed.size(0) : 1;
  return squeezed.reshape({items, -1}).t().to(at::kDouble).contiguous();
}

// The two have one structure and the same shapes.
void AddScores(const std::string& name, const Value& reference, const Value& candidate,
               Comparison& comparison) {
  if (const auto* items = reference.As<Value::List>()) {
    for (size_t i = 0; i < items->size(); ++i) {
      AddScores(absl::StrCat(name, "[", i, "]"), (*items)[i], (*candidate.As<Value::List>())[i],
                comparison);
    }
  } else if (const auto* entries = reference.As<Value::Dict>()) {
    for (const auto& [key, item] : *entries) {
      const Value* other = candidate.Find(key);
      if (other) AddScores(absl::StrCat(name, ".", key), item, *other, comparison);
    }
  } else if (const at::Tensor floats = FloatsOf(reference);
             floats.defined() && floats.numel() > 0) {
    const at::Tensor expected = AsLists(floats), actual = AsLists(FloatsOf(candidate));
    const auto items = static_cast<size_t>(expected.size(1));
    for (int64_t list = 0; list < expected.size(0); ++list) {
      comparison.scores[name].Add({expected.const_data_ptr<double>() + list * items, items},
                                  {actual.const_data_ptr<double>() + list * items, items},
                                  comparison.top_k);
    }
  }
}

absl::Status AddAnswers(const Value& reference, const Value& candidate, Comparison& comparison) {
  ABSL_ASSIGN_OR_RETURN(const std::string expected, ToJson(reference));
  ABSL_ASSIGN_OR_RETURN(const std::string actual, ToJson(candidate));
  ABSL_ASSIGN_OR_RETURN(const swap::AnswerDifference difference,
                        swap::CompareAnswers(actual, expected),
                        _.SetPrepend() << "the candidate answers in another form: ");
  for (const auto& [place, overlap] : difference.overlaps)
    comparison.ids[absl::StrCat("result", absl::StripPrefix(place, "the answer"))].Add(overlap);
  AddScores("result", reference, candidate, comparison);
  ++comparison.requests;
  return absl::OkStatus();
}

// `--weights` is for whichever side is an export.
absl::StatusOr<Model> LoadSide(LoadFlags flags) {
  if (const auto file = MapFile(flags.model);
      file.ok() && model_file::HasMagic(file->bytes) && !flags.retrained) {
    flags.weights.clear();
  }
  return Load(flags);
}

// Without the flags whose cost one would want to know.
LoadFlags ForReference(LoadFlags flags, const std::string& path) {
  const LoadFlags defaults;
  flags.model = path;
  flags.dense = defaults.dense;
  flags.fp32_modules.clear();
  flags.device = defaults.device;
  flags.disabled_passes.clear();
  flags.deltas.clear();
  if (std::exchange(flags.retrained, false)) flags.weights.clear();
  return flags;
}

}  // namespace

absl::Status Compare(const LoadFlags& load, const CompareFlags& flags) {
  ABSL_ASSIGN_OR_RETURN(const Model reference, LoadSide(ForReference(load, flags.reference)));
  ABSL_ASSIGN_OR_RETURN(const Model candidate, LoadSide(load));
  if (load.dense != "fp32" && candidate.module().options().dense.precision == Precision::kFloat32) {
    return absl::FailedPreconditionError(
        "--dense has no effect here, so its cost cannot be measured; compare on a machine like the "
        "one that will serve");
  }
  InputFile input;
  ABSL_RETURN_IF_ERROR(input.Open(flags.input));
  Comparison comparison{.top_k = flags.top_k};
  ABSL_RETURN_IF_ERROR(
      input.ForEach(reference.module().program(), [&](const Arguments& request) -> absl::Status {
        ABSL_ASSIGN_OR_RETURN(const Value expected, reference.Run(request),
                              _.SetPrepend() << "the reference: ");
        ABSL_ASSIGN_OR_RETURN(const Value actual, candidate.Run(request),
                              _.SetPrepend() << "the candidate: ");
        return CatchExceptions([&] { return AddAnswers(expected, actual, comparison); });
      }));
  if (comparison.requests == 0)
    return absl::InvalidArgumentError(flags.input + " holds no requests");
  std::cout << (flags.json ? ToJson(comparison) : ToText(comparison));
  return Judge(comparison, flags);
}

}  // namespace regraft::cli
