// Compiled once per SIMD target, hence the guard that toggles.
#if defined(REGRAFT_SPARSE_KERNELS_ROW_READER_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef REGRAFT_SPARSE_KERNELS_ROW_READER_INL_H_
#undef REGRAFT_SPARSE_KERNELS_ROW_READER_INL_H_
#else
#define REGRAFT_SPARSE_KERNELS_ROW_READER_INL_H_
#endif

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "hwy/highway.h"
#include "regraft/sparse/kernels/row_encoding.h"

HWY_BEFORE_NAMESPACE();
namespace regraft::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

static_assert(std::endian::native == std::endian::little, "rows are little-endian");

struct ScaleBias {
  float scale;
  float bias;
};

// `bytes` holds an fp16 for each lane of `d`.
template <class D, class Bytes>
HWY_INLINE hn::Vec<D> PromoteFp16(D d, Bytes bytes) {
  const auto promoted = hn::PromoteTo(d, hn::BitCast(hn::Rebind<hwy::float16_t, D>(), bytes));
  if constexpr (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2) return promoted;
  // Where Highway has to emulate this, infinities and NaNs come out as numbers from 2^16 up.
  const auto special = hn::Ge(hn::Abs(promoted), hn::Set(d, 65536.0f));
  return hn::IfThenElse(special, hn::Or(promoted, hn::Inf(d)), promoted);
}

// Reads a table's rows a vector at a time. Rows are read as bytes, so they need no alignment.
template <RowFormat kFormat, bool kFp32Scale = false>
class RowReader {
  static constexpr int kBits = BitsPerElement(kFormat);

 public:
  static constexpr bool kQuantized = IsQuantized(kFormat);

  // Codes narrower than a byte are unpacked from one or two 32-bit words, which limits the lanes.
  using D = std::conditional_t<(kBits < 8), hn::CappedTag<float, 16>, hn::ScalableTag<float>>;
  using V = hn::Vec<D>;
  static constexpr size_t kLanes = hn::MaxLanes(D());
  static constexpr size_t kVectorBytes = kLanes * kBits / 8;

  // Reads from `column` on, which is a multiple of kLanes.
  HWY_INLINE RowReader(const TableView& table, size_t column)
      : elements_(table.data + column / kLanes * kVectorBytes),
        scale_bias_(table.data),
        row_stride_(table.row_stride) {
    if constexpr (kQuantized) {
      const RowEncoding encoding{kFormat, table.encoding.layout, table.encoding.dim};
      elements_ += encoding.elements_offset();
      scale_bias_ += encoding.scale_bias_offset();
    }
  }

  // The `vector`th kLanes elements, or codes, of a row. With kPartial, only the first `count` are
  // read and the other lanes mean nothing.
  template <bool kPartial>
  HWY_INLINE V Load(int64_t row, size_t vector, size_t count) const {
    const uint8_t* bytes = elements_ + row * row_stride_ + vector * kVectorBytes;
    const size_t size = kPartial ? (count * kBits + 7) / 8 : kVectorBytes;
    if constexpr (kBits < 8) {
      return Unpack<kPartial>(bytes, size);
    } else {
      const hn::FixedTag<uint8_t, kVectorBytes> d8;
      return Widen(kPartial ? hn::LoadN(d8, bytes, size) : hn::LoadU(d8, bytes));
    }
  }

  HWY_INLINE ScaleBias LoadScaleBias(int64_t row) const {
    const uint8_t* bytes = scale_bias_ + row * row_stride_;
    if constexpr (kFp32Scale) {
      ScaleBias result;
      std::memcpy(&result.scale, bytes, sizeof(float));
      std::memcpy(&result.bias, bytes + sizeof(float), sizeof(float));
      return result;
    } else {
      const auto pair = PromoteFp16(hn::Full64<float>(), hn::LoadU(hn::Full32<uint8_t>(), bytes));
      return {hn::GetLane(pair), hn::ExtractLane(pair, 1)};
    }
  }

 private:
  template <class Bytes>
  static HWY_INLINE V Widen(Bytes bytes) {
    const D d;
    if constexpr (kFormat == RowFormat::kFp32) {
      return hn::BitCast(d, bytes);
    } else if constexpr (kFormat == RowFormat::kFp16) {
      return PromoteFp16(d, bytes);
    } else if constexpr (kFormat == RowFormat::kBf16) {
      return hn::PromoteTo(d, hn::BitCast(hn::Rebind<hwy::bfloat16_t, D>(), bytes));
    } else {
      return hn::ConvertTo(d, hn::PromoteTo(hn::RebindToSigned<D>(), bytes));
    }
  }

  template <bool kPartial>
  static HWY_INLINE uint32_t LoadWord(const uint8_t* bytes, size_t size) {
    uint32_t word = 0;
    if constexpr (kPartial) {
      for (size_t i = 0; i < size; ++i) word |= uint32_t{bytes[i]} << (8 * i);
    } else {
      std::memcpy(&word, bytes, std::min(kVectorBytes, sizeof(word)));
    }
    return word;
  }

  template <bool kPartial>
  static HWY_INLINE V Unpack(const uint8_t* bytes, size_t size) {
    constexpr size_t kWord = sizeof(uint32_t);
    const hn::RebindToUnsigned<D> du;
    auto words = hn::Set(du, LoadWord<kPartial>(bytes, std::min(size, kWord)));
    if (kVectorBytes > kWord && size > kWord) {
      const auto second = hn::Set(du, LoadWord<kPartial>(bytes + kWord, size - kWord));
      words = hn::IfThenElse(hn::FirstN(du, kLanes / 2), words, second);
    }
    const auto shifts = hn::And(hn::Mul(hn::Iota(du, 0), hn::Set(du, kBits)), hn::Set(du, 31));
    const auto codes = hn::And(hn::Shr(words, shifts), hn::Set(du, (1 << kBits) - 1));
    return hn::ConvertTo(D(), hn::BitCast(hn::RebindToSigned<D>(), codes));
  }

  const uint8_t* elements_;
  const uint8_t* scale_bias_;
  int64_t row_stride_;
};

}  // namespace regraft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // REGRAFT_SPARSE_KERNELS_ROW_READER_INL_H_
