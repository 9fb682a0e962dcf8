#include "regraft/serving/arrow/answer_table.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "regraft/sparse/host_tensor.h"
#include "regraft/sparse/keyed_tensor.h"
#include "regraft/swap/signature/text.h"

namespace regraft::columns {
namespace {

using Kind = swap::Placement::Kind;
using Port = Signature::Port;

// Empty if Arrow has no such type.
std::string FormatOf(at::ScalarType dtype) {
  static constexpr std::pair<at::ScalarType, std::string_view> kFormats[] = {
      {at::kBool, "b"},   {at::kChar, "c"},  {at::kByte, "C"},   {at::kShort, "s"},
      {at::kUInt16, "S"}, {at::kInt, "i"},   {at::kUInt32, "I"}, {at::kLong, "l"},
      {at::kUInt64, "L"}, {at::kFloat, "f"}, {at::kDouble, "g"}};
  for (const auto& [known, format] : kFormats) {
    if (known == dtype) return std::string(format);
  }
  return "";
}

int64_t DepthOf(const Port& port, const swap::Placement& placement) {
  const int64_t depth = std::ssize(port.shape) - (placement.kind == Kind::kRows ? 1 : 0);
  for (int64_t i = 0; i < std::ssize(port.shape); ++i) {
    if (placement.kind == Kind::kRows && i == placement.axis) continue;
    if (port.shape[i].kind != Signature::Axis::Kind::kFixed || port.shape[i].constant != 1)
      return depth;
  }
  return 0;
}

void AppendLeaves(const Port& port, const Value& value, std::vector<const Value*>& leaves) {
  if (port.kind != Port::Kind::kList && port.kind != Port::Kind::kDict)
    return leaves.push_back(&value);
  const auto* items = value.As<Value::List>();
  for (size_t i = 0; i < port.children.size(); ++i) {
    AppendLeaves(port.children[i], items ? (*items)[i] : (*value.As<Value::Dict>())[i].second,
                 leaves);
  }
}

OwnedArray NewColumn(std::string name, at::ScalarType dtype, int64_t depth) {
  if (depth == 0) return {FormatOf(dtype), std::move(name), {{}, {}}};
  return {"+l",
          std::move(name),
          {{}, OwnedArray::Bytes(sizeof(int32_t))},
          {NewColumn("item", dtype, depth - 1)}};
}

void AppendOffset(OwnedArray& array, int64_t end) {
  const auto narrow = static_cast<int32_t>(end);
  array.Append(1, &narrow, sizeof narrow);
}

// Appends one entry of `sizes`, whose numbers it takes from `next`. Null `next` appends a null.
void AppendCell(OwnedArray& array, at::IntArrayRef sizes, size_t width, const char*& next) {
  if (!array.children.empty()) {
    for (int64_t i = 0; next && i < sizes[0]; ++i)
      AppendCell(array.children[0], sizes.slice(1), width, next);
    AppendOffset(array, array.children[0].length);
  } else if (array.format == "b") {
    OwnedArray::AppendBit(array.buffers[1], array.length, next && *next != 0);
  } else {
    constexpr int64_t kZero = 0;
    array.Append(1, next ? static_cast<const void*>(next) : &kZero, width);
  }
  array.AddEntry(next != nullptr);
  if (next && array.children.empty()) next += width;
}

bool OffsetsFit(const OwnedArray& array) {
  return array.length <= INT32_MAX && std::ranges::all_of(array.children, OffsetsFit);
}

absl::Status TooLarge() {
  return absl::ResourceExhaustedError(
      "a column of the scores would pass 2^31 entries; score fewer rows at a time");
}

}  // namespace

absl::StatusOr<std::vector<Output>> ListOutputs(const Signature& signature,
                                                absl::Span<const swap::Placement> placements) {
  std::vector<Output> outputs;
  const std::vector<const Port*> ports = swap::LeafPorts({&signature.output, 1});
  for (size_t leaf = 0; leaf < ports.size(); ++leaf) {
    const Port& port = *ports[leaf];
    if (port.kind == Port::Kind::kConstant && port.constant.index() == 0) continue;
    // Few readers of tables take halves.
    const at::ScalarType dtype = c10::isReducedFloatingType(port.dtype) ? at::kFloat : port.dtype;
    const bool is_keyed = port.kind == Port::Kind::kKeyedTensor;
    if ((port.kind != Port::Kind::kTensor && !is_keyed) || FormatOf(dtype).empty()) {
      return absl::UnimplementedError(absl::StrCat(
          "no column can hold '", port.name, "', which is ", swap::DescribeType(signature, port),
          "; export a model that returns tensors"));
    }
    const int64_t depth = DepthOf(port, placements[leaf]);
    if (!is_keyed) outputs.push_back({port.name, leaf, placements[leaf], -1, dtype, depth});
    for (int64_t key = 0; key < std::ssize(port.keys); ++key) {
      outputs.push_back({absl::StrCat(port.name, ".", port.keys[key]), leaf, placements[leaf], key,
                         dtype, depth});
    }
  }
  return outputs;
}

absl::Status AnswerTable::Add(const Value& answer, int64_t samples,
                              absl::Span<const int64_t> rows) {
  std::vector<const Value*> leaves;
  AppendLeaves(signature_.output, answer, leaves);
  std::vector<at::Tensor>& tensors = answers_.emplace_back();
  for (const Output& output : outputs_) {
    const Value& leaf = *leaves[output.leaf];
    const auto* keyed = leaf.As<KeyedTensor>();
    const at::Tensor tensor = keyed                   ? (*keyed)[output.key]
                              : leaf.As<at::Tensor>() ? *leaf.As<at::Tensor>()
                                                      : at::Tensor();
    const Kind kind = output.placement.kind;
    const int64_t axis = output.placement.axis;
    const int64_t row_rank = tensor.defined() ? tensor.dim() - (kind == Kind::kRows ? 1 : 0) : -1;
    if (row_rank < output.depth ||
        (kind == Kind::kRows && (axis > row_rank || tensor.size(axis) != samples))) {
      return absl::FailedPreconditionError(absl::StrCat("'", output.name, "' is ", leaf.Describe(),
                                                        ", and not what the export described"));
    }
    const at::Tensor samples_first =
        kind == Kind::kRows ? tensor.movedim(axis, 0) : tensor.unsqueeze(0);
    tensors.push_back(samples_first.to(output.dtype).contiguous());
  }
  for (int64_t i = 0; i < std::ssize(rows); ++i) places_[rows[i]] = {std::ssize(answers_) - 1, i};
  return absl::OkStatus();
}

absl::StatusOr<OwnedArray> AnswerTable::Finish(const std::string& error_column) const {
  OwnedArray batch{.format = "+s", .buffers = {{}}, .length = std::ssize(places_)};
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const Output& output = outputs_[i];
    OwnedArray& column =
        batch.children.emplace_back(NewColumn(output.name, output.dtype, output.depth));
    const size_t width = c10::elementSize(output.dtype);
    for (const auto [answer, sample] : places_) {
      const char* next = nullptr;
      at::IntArrayRef sizes;
      if (answer >= 0) {
        const at::Tensor& tensor = answers_[answer][i];
        sizes = tensor.sizes().slice(1);
        next = tensor.numel() == 0 ? "" : static_cast<const char*>(tensor.const_data_ptr());
        if (output.placement.kind == Kind::kRows) next += sample * RowBytes(tensor);
      }
      AppendCell(column, sizes, width, next);
    }
  }
  if (!error_column.empty()) {
    OwnedArray& texts = batch.children.emplace_back(
        OwnedArray{"u", error_column, {{}, OwnedArray::Bytes(sizeof(int32_t)), {}}});
    for (int64_t row = 0; row < batch.length; ++row) {
      const auto error = errors_.find(row);
      if (error != errors_.end()) texts.Append(2, error->second.data(), error->second.size());
      AppendOffset(texts, std::ssize(texts.buffers[2]));
      texts.AddEntry(error != errors_.end());
    }
    if (texts.buffers[2].size() > INT32_MAX) return TooLarge();
  }
  if (!OffsetsFit(batch)) return TooLarge();
  return batch;
}

}  // namespace regraft::columns
