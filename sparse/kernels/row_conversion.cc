#include "regraft/sparse/kernels/row_conversion.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "hwy/base.h"

namespace regraft {
namespace {

template <typename T>
float LoadAs(const uint8_t* bytes, int64_t index) {
  T value;
  hwy::CopyBytes<sizeof(T)>(bytes + index * sizeof(T), &value);
  return hwy::ConvertScalarTo<float>(value);
}

template <typename T>
void StoreAs(float value, uint8_t* bytes, int64_t index) {
  const T narrow = hwy::ConvertScalarTo<T>(value);
  hwy::CopyBytes<sizeof(T)>(&narrow, bytes + index * sizeof(T));
}

float RoundToFp16(float value) { return hwy::F32FromF16(hwy::F16FromF32(value)); }

template <typename T>
absl::Status Narrow(absl::Span<const float> values, RowFormat format, uint8_t* row) {
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    StoreAs<T>(values[i], row, i);
    if (std::isinf(LoadAs<T>(row, i)) && !std::isinf(values[i])) {
      return absl::InvalidArgumentError(absl::StrCat(
          values[i], " is too large for ", RowFormatName(format), "; keep this table in fp32"));
    }
  }
  return absl::OkStatus();
}

template <typename T>
void Widen(const uint8_t* row, int64_t dim, float* values) {
  for (int64_t i = 0; i < dim; ++i) values[i] = LoadAs<T>(row, i);
}

// code = round((value - bias) * inverse_scale). The inverse is not always 1 / scale.
struct Quantization {
  float scale;
  float bias;
  float inverse_scale;
};

Quantization WithFp32Scale(float min, float max) {
  const float range = max - min;
  return {.scale = range / 255.0f, .bias = min, .inverse_scale = 255.0f / (range + 1e-8f)};
}

// The scale comes from the rounded bias and the codes from the rounded scale, so that neither
// rounding adds to the error.
Quantization WithFp16Scale(float min, float max, float max_code) {
  const float bias = RoundToFp16(min);
  float scale = RoundToFp16((max - bias) / max_code);
  if (scale == 0) scale = 1;
  return {.scale = scale, .bias = bias, .inverse_scale = 1 / scale};
}

absl::StatusOr<Quantization> ChooseQuantization(absl::Span<const float> values,
                                                const RowEncoding& encoding, float max_code) {
  float min = values[0];
  float max = values[0];
  for (const float value : values) {
    if (!std::isfinite(value)) {
      return absl::InvalidArgumentError(
          absl::StrCat("cannot quantize ", value,
                       "; repair the weights, or keep this table in a floating-point format"));
    }
    min = std::min(min, value);
    max = std::max(max, value);
  }
  const Quantization result =
      encoding.has_fp32_scale() ? WithFp32Scale(min, max) : WithFp16Scale(min, max, max_code);
  if (!std::isfinite(result.scale) || !std::isfinite(result.bias)) {
    return absl::InvalidArgumentError(
        absl::StrCat("values from ", min, " to ", max, " overflow the ",
                     encoding.has_fp32_scale() ? "fp32" : "fp16", " scale or bias of an ",
                     RowFormatName(encoding.format), " row; keep this table in a wider format"));
  }
  return result;
}

// Rounds `value`, in [0, 2^23), to the nearest integer and ties to even: after the addition it is
// all that fits in the mantissa. std::lrint is a library call on baseline x86.
uint8_t RoundToCode(float value) {
  return static_cast<uint8_t>(std::bit_cast<uint32_t>(value + 0x1p23f));
}

absl::Status Quantize(absl::Span<const float> values, const RowEncoding& encoding, uint8_t* row) {
  const int bits = BitsPerElement(encoding.format);
  const auto max_code = static_cast<float>((1 << bits) - 1);
  ABSL_ASSIGN_OR_RETURN(const Quantization q, ChooseQuantization(values, encoding, max_code));

  const auto store = encoding.has_fp32_scale() ? StoreAs<float> : StoreAs<hwy::float16_t>;
  store(q.scale, row + encoding.scale_bias_offset(), 0);
  store(q.bias, row + encoding.scale_bias_offset(), 1);

  uint8_t* codes = row + encoding.elements_offset();
  std::memset(codes, 0, encoding.element_bytes());
  uint64_t bit = 0;
  for (const float value : values) {
    const uint8_t code = RoundToCode(std::clamp((value - q.bias) * q.inverse_scale, 0.f, max_code));
    codes[bit / 8] |= code << (bit % 8);
    bit += bits;
  }
  return absl::OkStatus();
}

void Dequantize(const uint8_t* row, const RowEncoding& encoding, float* values) {
  const auto load = encoding.has_fp32_scale() ? LoadAs<float> : LoadAs<hwy::float16_t>;
  const float scale = load(row + encoding.scale_bias_offset(), 0);
  const float bias = load(row + encoding.scale_bias_offset(), 1);

  const int bits = BitsPerElement(encoding.format);
  const uint8_t* codes = row + encoding.elements_offset();
  uint64_t bit = 0;
  for (int64_t i = 0; i < encoding.dim; ++i, bit += bits) {
    const int code = (codes[bit / 8] >> (bit % 8)) & ((1 << bits) - 1);
    values[i] = std::fma(static_cast<float>(code), scale, bias);
  }
}

}  // namespace

absl::Status EncodeRow(const float* values, const RowEncoding& encoding, uint8_t* row) {
  const absl::Span<const float> span(values, encoding.dim);
  switch (encoding.format) {
    case RowFormat::kFp32:
      return Narrow<float>(span, encoding.format, row);
    case RowFormat::kFp16:
      return Narrow<hwy::float16_t>(span, encoding.format, row);
    case RowFormat::kBf16:
      return Narrow<hwy::bfloat16_t>(span, encoding.format, row);
    default:
      return Quantize(span, encoding, row);
  }
}

void DecodeRow(const uint8_t* row, const RowEncoding& encoding, float* values) {
  switch (encoding.format) {
    case RowFormat::kFp32:
      std::memcpy(values, row, encoding.row_bytes());
      return;
    case RowFormat::kFp16:
      return Widen<hwy::float16_t>(row, encoding.dim, values);
    case RowFormat::kBf16:
      return Widen<hwy::bfloat16_t>(row, encoding.dim, values);
    default:
      return Dequantize(row, encoding, values);
  }
}

absl::Status ConvertRows(const TableView& source, const RowEncoding& encoding, uint8_t* out,
                         int64_t first_row) {
  std::vector<float> values(encoding.dim);
  for (int64_t row = 0; row < source.rows; ++row, out += encoding.row_bytes()) {
    DecodeRow(source.row(row), source.encoding, values.data());
    ABSL_RETURN_IF_ERROR(EncodeRow(values.data(), encoding, out)).SetPrepend()
        << "row " << first_row + row << ": ";
  }
  return absl::OkStatus();
}

}  // namespace regraft
