#include "regraft/serving/protocol/wire_tensor.h"

#include <algorithm>
#include <cstring>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "regraft/serving/protocol/datatypes.h"
#include "regraft/sparse/host_tensor.h"

namespace regraft::serving {
namespace {

constexpr size_t kMaxAxes = 64;

absl::StatusOr<std::vector<std::string>> ReadTexts(std::string_view bytes) {
  std::vector<std::string> texts;
  while (!bytes.empty()) {
    uint32_t size = 0;
    if (bytes.size() >= sizeof size) std::memcpy(&size, bytes.data(), sizeof size);
    if (bytes.size() < sizeof size + size) {
      return absl::InvalidArgumentError(
          "the data ends within a text; give each its length in four bytes, lowest first");
    }
    texts.emplace_back(bytes.substr(sizeof size, size));
    bytes.remove_prefix(sizeof size + size);
  }
  return texts;
}

}  // namespace

std::string_view WireTensor::datatype() const {
  return DatatypeOf(is_text() ? at::ScalarType::Undefined : numbers.scalar_type())->name;
}

std::vector<int64_t> WireTensor::shape() const {
  return is_text() ? std::vector<int64_t>{std::ssize(texts)} : numbers.sizes().vec();
}

absl::Status CheckShape(absl::Span<const int64_t> shape, int64_t count) {
  if (shape.size() > kMaxAxes)
    return absl::InvalidArgumentError(absl::StrCat("the shape has more than ", kMaxAxes, " axes"));
  const auto refuse = [&](const auto&... why) {
    return absl::InvalidArgumentError(
        absl::StrCat("the shape [", absl::StrJoin(shape, ", "), "] ", why...));
  };
  int64_t product = 1;
  for (const int64_t size : shape) {
    if (size < 0) return refuse("has a negative size; give the tensor's own sizes");
    if (__builtin_mul_overflow(product, size, &product)) return refuse("is too large");
  }
  return product == count ? absl::OkStatus()
                          : refuse("has ", product, " elements, but the data has ", count);
}

absl::StatusOr<WireTensor> ReadRaw(at::ScalarType dtype, absl::Span<const int64_t> shape,
                                   std::string_view bytes) {
  WireTensor tensor;
  if (dtype == at::ScalarType::Undefined) {
    ABSL_ASSIGN_OR_RETURN(tensor.texts, ReadTexts(bytes));
    ABSL_RETURN_IF_ERROR(CheckShape(shape, std::ssize(tensor.texts)));
    return tensor;
  }
  const size_t width = c10::elementSize(dtype);
  if (bytes.size() % width != 0) {
    return absl::InvalidArgumentError(absl::StrCat("the data has ", bytes.size(),
                                                   " bytes, but each ", DatatypeOf(dtype)->name,
                                                   " takes ", width));
  }
  ABSL_RETURN_IF_ERROR(CheckShape(shape, bytes.size() / width));
  ABSL_ASSIGN_OR_RETURN(tensor.numbers, TryNewHostTensor({shape.data(), shape.size()}, dtype));
  char* out = static_cast<char*>(tensor.numbers.mutable_data_ptr());
  if (dtype == at::kBool) {
    std::ranges::transform(bytes, out, [](char byte) { return byte != 0; });
  } else {
    std::ranges::copy(bytes, out);
  }
  return tensor;
}

void AppendRaw(const WireTensor& tensor, std::string& bytes) {
  for (const std::string& text : tensor.texts) {
    const auto size = static_cast<uint32_t>(text.size());
    bytes.append(reinterpret_cast<const char*>(&size), sizeof size).append(text);
  }
  if (!tensor.is_text())
    bytes.append(static_cast<const char*>(tensor.numbers.const_data_ptr()),
                 tensor.numbers.nbytes());
}

absl::Status CheckParameter(std::string_view name) {
  if (name != "classification" && name != "shared_memory_region") return absl::OkStatus();
  return absl::UnimplementedError(
      absl::StrCat("the parameter '", name, "' is not supported; send and ask for plain tensors"));
}

}  // namespace regraft::serving
