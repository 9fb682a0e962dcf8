#include "regraft/serving/arrow/numbers.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <concepts>
#include <cstring>
#include <limits>
#include <string>
#include <utility>

#include "ATen/ops/from_blob.h"
#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "regraft/graph/runtime/dtype.h"
#include "regraft/serving/arrow/quoted.h"

namespace regraft::columns {
namespace {

template <typename T>
std::pair<int, double> DigitsAndLargest() {
  return {std::numeric_limits<T>::digits, static_cast<double>(std::numeric_limits<T>::max())};
}

template <typename T>
absl::Status CannotHold(at::ScalarType dtype, T value) {
  const bool is_real = c10::isFloatingType(dtype);
  std::string_view cure;
  if (is_real && std::integral<T>) cure = "; make the column a float if it may be rounded";
  if (!is_real && !std::integral<T> && std::abs(static_cast<double>(value)) >= 0x1p24)
    cure = ", since a float that large may have lost digits; keep ids as integers";
  const std::string number = std::integral<T>
                                 ? absl::StrCat(+value)
                                 : absl::StrFormat("%.17g", static_cast<double>(value));
  return absl::InvalidArgumentError(absl::StrCat("the model takes ", DTypeName(dtype),
                                                 ", which cannot stand for ", number, cure));
}

// As integers are written that have been floats: "7.0", "7.". But "1.000" may be a thousand.
bool HasZeroFraction(std::string_view text) {
  const size_t point = text.find_last_not_of('0');
  return point != std::string_view::npos && text[point] == '.' && !text.ends_with(".000");
}

absl::Status NotANumber(std::string_view text, bool is_real) {
  double number = 0;
  const bool is_number = absl::SimpleAtod(text, &number);
  std::string_view cure;
  if (absl::StrContains(text, ',')) {
    cure = "; write decimals with a point, no separators of thousands, and a list as [1, 2]";
  } else if (is_number && absl::StrContainsIgnoreCase(text, "e")) {
    cure = "; a spreadsheet rounds long ids so, unless their column is text";
  } else if (text == "...") {
    cure = "; the array was cut short when it was saved, so save a list, or use Parquet";
  } else if (text.find_first_of(" |;") != std::string_view::npos || text.starts_with("np.")) {
    cure = "; write a list as [1, 2]";
  }
  return absl::InvalidArgumentError(
      absl::StrCat(Quoted(text), " is not ", is_real ? "a number" : "an integer of 64 bits", cure));
}

}  // namespace

Numbers::Numbers(at::ScalarType dtype) : dtype_(dtype), is_real_(c10::isFloatingType(dtype)) {
  if (is_real_) {
    std::tie(digits_, largest_) = dtype == at::kDouble  ? DigitsAndLargest<double>()
                                  : dtype == at::kFloat ? DigitsAndLargest<float>()
                                  : dtype == at::kHalf  ? DigitsAndLargest<c10::Half>()
                                                        : DigitsAndLargest<c10::BFloat16>();
    return;
  }
  const bool is_signed = c10::isSignedType(dtype);
  max_ = dtype == at::kBool ? 1 : UINT64_MAX >> (64 - 8 * c10::elementSize(dtype) + is_signed);
  min_ = is_signed ? -static_cast<int64_t>(max_) - 1 : 0;
}

template <typename T>
bool Numbers::Fits(T value) const {
  if constexpr (std::integral<T>) {
    if (!is_real_) return std::cmp_greater_equal(value, min_) && std::cmp_less_equal(value, max_);
    const auto bits = static_cast<uint64_t>(value);
    const uint64_t size = std::cmp_less(value, 0) ? -bits : bits;
    return std::bit_width(size) - std::countr_zero(size) <= digits_ && size <= largest_;
  } else {
    const double number = value;
    if (is_real_) return !(std::abs(number) > largest_) || std::isinf(number);
    // From there up, several integers are rounded to each float.
    constexpr auto kExact = static_cast<double>(uint64_t{1} << std::numeric_limits<T>::digits);
    return std::abs(number) < kExact && number == std::trunc(number) &&
           Fits(static_cast<int64_t>(number));
  }
}

template <typename T>
absl::Status Numbers::AppendAll(const T* values, int64_t count) {
  const T* end = values + count;
  const T* unfit = std::find_if_not(values, end, [&](T value) { return Fits(value); });
  if (unfit != end) return CannotHold(dtype_, *unfit);
  if (is_real_) {
    reals_.insert(reals_.end(), values, end);
  } else {
    integers_.insert(integers_.end(), values, end);
  }
  return absl::OkStatus();
}

absl::Status Numbers::AppendDecimal(const void* digits, int64_t scale) {
  __int128 scaled = 0;
  std::memcpy(&scaled, digits, sizeof scaled);
  const long double number = static_cast<long double>(scaled) / std::pow(10.0L, scale);
  if (!is_real_ && scale == 0 && scaled == static_cast<int64_t>(scaled)) {
    const auto whole = static_cast<int64_t>(scaled);
    return AppendAll(&whole, 1);
  }
  const auto rounded = static_cast<double>(number);
  return AppendAll(&rounded, 1);
}

absl::Status Numbers::Append(const Layer& layer, const ArrowArray& array, Range entries) {
  using enum Layer::Kind;
  const auto append = [&](const auto* all) {
    return AppendAll(all + entries.first, entries.count);
  };
  if (layer.kind >= kInt8 && layer.kind <= kUInt64) return VisitIntegers(layer.kind, array, append);
  if (layer.kind == kHalf) return append(Buffer<c10::Half>(array, 1));
  if (layer.kind == kFloat) return append(Buffer<float>(array, 1));
  if (layer.kind == kDouble) return append(Buffer<double>(array, 1));
  for (int64_t i = entries.first; i < entries.end(); ++i) {
    if (layer.kind == kBool) {
      const uint8_t truth = Bit(Buffer<uint8_t>(array, 1), i);
      ABSL_RETURN_IF_ERROR(AppendAll(&truth, 1));
    } else {
      ABSL_RETURN_IF_ERROR(AppendDecimal(Buffer<char>(array, 1) + 16 * i, layer.number));
    }
  }
  return absl::OkStatus();
}

absl::Status Numbers::Append(std::string_view text) {
  if (double real = 0;
      is_real_ && !absl::StrContainsIgnoreCase(text, 'x') && absl::SimpleAtod(text, &real)) {
    if (std::isnan(real)) return absl::InvalidArgumentError("the value is missing; fill it in");
    // Only a word is infinite, and not a number that is too large to read.
    if (std::isfinite(real) || absl::ascii_isalpha(text.back())) return AppendAll(&real, 1);
  }
  if (int64_t whole = 0; absl::SimpleAtoi(text, &whole)) return AppendAll(&whole, 1);
  if (uint64_t whole = 0; absl::SimpleAtoi(text, &whole)) return AppendAll(&whole, 1);
  if (const uint8_t truth = absl::EqualsIgnoreCase(text, "true");
      truth || absl::EqualsIgnoreCase(text, "false")) {
    return AppendAll(&truth, 1);
  }
  if (double real = 0; HasZeroFraction(text) && absl::SimpleAtod(text, &real))
    return AppendAll(&real, 1);
  return NotANumber(text, is_real_);
}

void Numbers::ZeroFrom(int64_t first) {
  if (is_real_) {
    std::fill(reals_.begin() + first, reals_.end(), 0);
  } else {
    std::fill(integers_.begin() + first, integers_.end(), 0);
  }
}

std::string_view Numbers::bytes() const {
  const void* data = is_real_ ? static_cast<const void*>(reals_.data()) : integers_.data();
  return {static_cast<const char*>(data), static_cast<size_t>(8 * size())};
}

at::Tensor Numbers::Wide() {
  return is_real_ ? at::from_blob(reals_.data(), {size()}, at::kDouble)
                  : at::from_blob(integers_.data(), {size()}, at::kLong);
}

}  // namespace regraft::columns
