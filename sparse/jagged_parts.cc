#include "regraft/sparse/jagged_parts.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "ATen/core/Tensor.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "regraft/sparse/host_tensor.h"

namespace regraft {
namespace {

using BagNamer = absl::FunctionRef<std::string(int64_t)>;

// The two loops below have no branches. They work in unsigned arithmetic, where a negative number
// and an overflow both set the top bit, and look for the culprit only afterwards.
bool HasTopBit(uint64_t bits) { return bits >> 63 != 0; }

template <typename T>
absl::StatusOr<Bags> ReadLengths(absl::Span<const T> lengths, const at::Tensor& tensor,
                                 BagNamer name_bag) {
  at::Tensor offsets = NewHostTensor({std::ssize(lengths) + 1}, at::kLong);
  int64_t* offset = MutableElements<int64_t>(offsets).data();
  *offset = 0;
  uint64_t sum = 0;
  uint64_t seen = 0;
  for (const T length : lengths) {
    sum += static_cast<uint64_t>(length);
    seen |= sum | static_cast<uint64_t>(length);
    *++offset = static_cast<int64_t>(sum);
  }
  if (!HasTopBit(seen)) return Bags{tensor, std::move(offsets), static_cast<int64_t>(sum)};

  const auto negative = std::ranges::find_if(lengths, [](T length) { return length < 0; });
  if (negative == lengths.end()) {
    return absl::InvalidArgumentError("lengths add up to more than 2^63 - 1");
  }
  return absl::InvalidArgumentError(absl::StrCat(
      name_bag(negative - lengths.begin()), " has length ", *negative, "; an empty bag has 0"));
}

template <typename T>
absl::StatusOr<Bags> ReadOffsets(absl::Span<const T> offsets, const at::Tensor& tensor,
                                 BagNamer name_bag) {
  if (offsets.front() != 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("offsets must start at 0, but start at ", offsets.front()));
  }
  at::Tensor lengths = NewHostTensor({std::ssize(offsets) - 1}, tensor.scalar_type());
  T* length = MutableElements<T>(lengths).data();
  uint64_t seen = 0;
  for (size_t i = 1; i < offsets.size(); ++i) {
    const auto end = static_cast<uint64_t>(offsets[i]);
    const uint64_t step = end - static_cast<uint64_t>(offsets[i - 1]);
    seen |= end | step;
    length[i - 1] = static_cast<T>(step);
  }
  if (HasTopBit(seen)) {
    const int64_t bag = std::ranges::is_sorted_until(offsets) - offsets.begin() - 1;
    return absl::InvalidArgumentError(absl::StrCat("offsets must not fall, but ", name_bag(bag),
                                                   " runs from ", offsets[bag], " to ",
                                                   offsets[bag + 1]));
  }
  if (tensor.scalar_type() == at::kLong) return Bags{std::move(lengths), tensor, offsets.back()};

  at::Tensor wide = NewHostTensor({std::ssize(offsets)}, at::kLong);
  std::ranges::copy(offsets, MutableElements<int64_t>(wide).begin());
  return Bags{std::move(lengths), std::move(wide), offsets.back()};
}

}  // namespace

absl::StatusOr<int64_t> CountBags(const at::Tensor& encoded, BagEncoding encoding) {
  const std::string_view name = encoding == BagEncoding::kLengths ? "lengths" : "offsets";
  if (!IsHostTensor(encoded) || !IsIndexType(encoded.scalar_type()) || encoded.dim() != 1) {
    return absl::InvalidArgumentError(absl::StrCat(
        name, " must be a 1-D CPU tensor of int32 or int64, but got ", DescribeTensor(encoded)));
  }
  if (encoding == BagEncoding::kLengths) return encoded.numel();
  if (encoded.numel() == 0) {
    return absl::InvalidArgumentError("offsets are empty; they start with 0 even with no bags");
  }
  return encoded.numel() - 1;
}

absl::StatusOr<Bags> ReadBags(at::Tensor encoded, BagEncoding encoding, BagNamer name_bag) {
  if (!encoded.is_contiguous()) encoded = encoded.contiguous();
  return VisitIndices(encoded, [&](auto elements) {
    return encoding == BagEncoding::kLengths ? ReadLengths(elements, encoded, name_bag)
                                             : ReadOffsets(elements, encoded, name_bag);
  });
}

absl::Status CheckValueCount(const Bags& bags, BagEncoding encoding, int64_t num_values) {
  if (bags.num_values == num_values) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      encoding == BagEncoding::kLengths ? "lengths add up to " : "offsets end at ", bags.num_values,
      ", but there are ", num_values, " values; each value belongs to exactly one bag"));
}

absl::StatusOr<at::Tensor> ReadWeights(at::Tensor weights, int64_t num_values) {
  if (!weights.defined()) return weights;
  if (!IsHostTensor(weights) || !weights.is_floating_point() || weights.dim() != 1) {
    return absl::InvalidArgumentError(absl::StrCat(
        "weights must be a 1-D floating-point CPU tensor, but got ", DescribeTensor(weights)));
  }
  if (weights.numel() != num_values) {
    return absl::InvalidArgumentError(absl::StrCat("there are ", weights.numel(), " weights for ",
                                                   num_values, " values; give one for each"));
  }
  if (weights.scalar_type() != at::kFloat) weights = weights.to(at::kFloat);
  return weights.contiguous();
}

}  // namespace regraft
