#include "regraft/serialization/files/safetensors.h"

#include <algorithm>
#include <cstring>
#include <string_view>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "regraft/serialization/files/tensor_view.h"
#include "regraft/serialization/json/json_reader.h"

namespace regraft {
namespace {

constexpr uint64_t kMaxHeaderBytes = 100'000'000;  // The format's own limit.

using NamedDType = std::pair<std::string_view, at::ScalarType>;
constexpr NamedDType kDTypes[] = {
    {"F32", at::kFloat},
    {"F16", at::kHalf},
    {"BF16", at::kBFloat16},
    {"F64", at::kDouble},
    {"I64", at::kLong},
    {"I32", at::kInt},
    {"I16", at::kShort},
    {"I8", at::kChar},
    {"U8", at::kByte},
    {"BOOL", at::kBool},
    {"U16", at::kUInt16},
    {"U32", at::kUInt32},
    {"U64", at::kUInt64},
    {"C64", at::kComplexFloat},
    {"F8_E4M3", at::kFloat8_e4m3fn},
    {"F8_E5M2", at::kFloat8_e5m2},
    {"F8_E4M3FNUZ", at::kFloat8_e4m3fnuz},
    {"F8_E5M2FNUZ", at::kFloat8_e5m2fnuz},
    {"F8_E8M0", at::kFloat8_e8m0fnu},
};

absl::StatusOr<at::Tensor> ReadTensor(const Json& entry, const SharedBytes& data) {
  const uint64_t begin = entry["data_offsets"].At(0).Int();
  const uint64_t end = entry["data_offsets"].At(1).Int();
  ABSL_ASSIGN_OR_RETURN(const SharedBytes storage, data.Slice(begin, end - begin));
  const auto* dtype = std::ranges::find(kDTypes, entry["dtype"].String(), &NamedDType::first);
  if (dtype == std::end(kDTypes)) {
    return ViewAsTensor(storage, {at::kBits8, {std::ssize(storage.bytes)}});
  }
  ABSL_ASSIGN_OR_RETURN(at::Tensor tensor,
                        ViewAsTensor(storage, {dtype->second, entry["shape"].Ints()}));
  if (tensor.nbytes() != end - begin)
    return absl::DataLossError("its shape does not fit its bytes");
  return tensor;
}

}  // namespace

absl::StatusOr<Safetensors> ReadSafetensors(const SharedBytes& file) {
  uint64_t header_size = 0;
  const bool has_header = file.bytes.size() > sizeof header_size && file.bytes[8] == '{';
  if (has_header) std::memcpy(&header_size, file.bytes.data(), sizeof header_size);
  if (!has_header || header_size > kMaxHeaderBytes) {
    return absl::InvalidArgumentError(
        "this is not a safetensors file; write one with safetensors.torch.save_file");
  }
  ABSL_ASSIGN_OR_RETURN(const SharedBytes header_text, file.Slice(sizeof header_size, header_size));
  ABSL_ASSIGN_OR_RETURN(const JsonDocument header, JsonDocument::Parse(header_text.bytes),
                        _.SetPrepend() << "its header is ");
  const SharedBytes data{file.owner, file.bytes.substr(sizeof header_size + header_size)};

  Safetensors contents;
  for (const auto& [name, entry] : header.root().Fields()) {
    if (name == "__metadata__") {
      if (!entry.is_object()) continue;
      for (const auto& [key, value] : entry.Fields())
        contents.metadata.emplace(key,
                                  value.is_string() ? std::string(value.String()) : value.Text());
      continue;
    }
    absl::StatusOr<at::Tensor> tensor = ReadTensor(entry, data);
    ABSL_RETURN_IF_ERROR(header.status().ok() ? tensor.status() : header.status()).SetPrepend()
        << "tensor '" << name << "': ";
    if (!contents.tensors.emplace(name, *std::move(tensor)).second) {
      return absl::InvalidArgumentError(
          absl::StrCat("two tensors are named '", name, "'; write the file again"));
    }
  }
  return contents;
}

}  // namespace regraft
