// Tables as the kernels read them.
//
// A thread reads one chunk of a row with one load. Rows are laid out anew on upload so that every
// chunk is whole and aligned, whatever the dim:
//
//   [ chunk | chunk | ... | last chunk, padded | scale, bias (if quantized) ]

#ifndef REGRAFT_CUDA_KERNELS_ROWS_H_
#define REGRAFT_CUDA_KERNELS_ROWS_H_

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "regraft/cuda/kernels/portable.h"

namespace regraft::cuda {

// The integer ones have an fp16 scale and bias unless they say otherwise.
enum class RowCodec : uint8_t { kFp32, kFp16, kBf16, kInt8WithFp32Scale, kInt8, kInt4, kInt2 };

// As many as fit in one load, up to the eight sums that a thread keeps in registers.
constexpr int ChunkColumns(int bits_per_element) { return bits_per_element == 32 ? 4 : 8; }

struct DeviceTable {
  // A row of zeros follows the last. A thread with nothing to read reads that, and need not branch.
  REGRAFT_DEVICE int64_t zero_row() const { return rows; }

  REGRAFT_DEVICE bool Has(int64_t id) const {
    return static_cast<uint64_t>(id) < static_cast<uint64_t>(rows);
  }
  // A pruned id reads the zero row, and is not bad.
  REGRAFT_DEVICE bool IsPruned(int64_t id) const { return pruned_ids && id == -1; }
  REGRAFT_DEVICE bool IsBad(int64_t id) const { return !Has(id) && !IsPruned(id); }
  REGRAFT_DEVICE int64_t RowOf(int64_t id) const {
    return Has(id) ? id : IsPruned(id) ? zero_row() : bad_id_row;
  }

  const std::byte* data = nullptr;
  int64_t rows = 0;
  int64_t bad_id_row = 0;  // What a bad id reads: row 0 or the zero row.
  uint32_t row_stride = 0;
  int32_t scale_offset = 0;
  int32_t dim = 0;
  int32_t chunks = 0;
  RowCodec codec = RowCodec::kFp32;
  bool mean = false;
  bool reports_bad_ids = false;
  bool pruned_ids = false;
};

// A chunk's constructor only loads, and `operator[]` decodes a column. So a thread can start
// several loads before it waits for any.
template <RowCodec kCodec>
class FloatChunk {
  using Element = std::conditional_t<kCodec == RowCodec::kFp32, float, uint16_t>;

 public:
  static constexpr int kColumns = ChunkColumns(8 * sizeof(Element));

  FloatChunk() = default;
  REGRAFT_DEVICE FloatChunk(const DeviceTable& table, int64_t row, int chunk)
      : elements_(Load<Elements>(table.data + row * table.row_stride + chunk * sizeof(Elements))) {}

  REGRAFT_DEVICE float operator[](int column) const {
    if constexpr (kCodec == RowCodec::kFp32) {
      return elements_[column];
    } else if constexpr (kCodec == RowCodec::kFp16) {
      return HalfToFloat(elements_[column]);
    } else {
      return BitCast<float>(uint32_t{elements_[column]} << 16);
    }
  }

 private:
  using Elements = Array<Element, kColumns>;

  Elements elements_;
};

// `Codes` is the unsigned integer that a chunk fills. `Scale` is float, or uint16_t for fp16.
template <typename Codes, typename Scale>
class QuantizedChunk {
  static constexpr int kBits = sizeof(Codes);  // Eight codes take a byte for each of their bits.

 public:
  static constexpr int kColumns = ChunkColumns(kBits);
  static_assert(kColumns == 8);

  QuantizedChunk() = default;
  REGRAFT_DEVICE QuantizedChunk(const DeviceTable& table, int64_t row, int chunk) {
    const std::byte* bytes = table.data + row * table.row_stride;
    codes_ = Load<Codes>(bytes + chunk * sizeof(Codes));
    scale_bias_ = Load<Array<Scale, 2>>(bytes + table.scale_offset);
  }

  REGRAFT_DEVICE float operator[](int column) const {
    const auto code = static_cast<uint32_t>(codes_ >> (column * kBits)) & ((1 << kBits) - 1);
    return static_cast<float>(code) * Widen(scale_bias_[0]) + Widen(scale_bias_[1]);
  }

 private:
  REGRAFT_DEVICE static float Widen(float value) { return value; }
  REGRAFT_DEVICE static float Widen(uint16_t half) { return HalfToFloat(half); }

  Codes codes_;
  Array<Scale, 2> scale_bias_;
};

// Calls `visit(std::type_identity<Chunk>())` with the chunk type of `codec`.
template <typename Visitor>
REGRAFT_DEVICE void VisitChunkType(RowCodec codec, Visitor visit) {
  switch (codec) {
    case RowCodec::kFp32:
      return visit(std::type_identity<FloatChunk<RowCodec::kFp32>>());
    case RowCodec::kFp16:
      return visit(std::type_identity<FloatChunk<RowCodec::kFp16>>());
    case RowCodec::kBf16:
      return visit(std::type_identity<FloatChunk<RowCodec::kBf16>>());
    case RowCodec::kInt8WithFp32Scale:
      return visit(std::type_identity<QuantizedChunk<uint64_t, float>>());
    case RowCodec::kInt8:
      return visit(std::type_identity<QuantizedChunk<uint64_t, uint16_t>>());
    case RowCodec::kInt4:
      return visit(std::type_identity<QuantizedChunk<uint32_t, uint16_t>>());
    case RowCodec::kInt2:
      return visit(std::type_identity<QuantizedChunk<uint16_t, uint16_t>>());
  }
}

}  // namespace regraft::cuda

#endif  // REGRAFT_CUDA_KERNELS_ROWS_H_
