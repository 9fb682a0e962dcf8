#include "regraft/sparse/kernels/reference_lookup.h"

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <variant>
#include <vector>

namespace regraft {
namespace {

uint32_t Read16(const uint8_t* bytes) { return bytes[0] | bytes[1] << 8; }

double ReadFp32(const uint8_t* bytes) {
  return std::bit_cast<float>(Read16(bytes) | Read16(bytes + 2) << 16);
}

double ReadBf16(const uint8_t* bytes) { return std::bit_cast<float>(Read16(bytes) << 16); }

double ReadFp16(const uint8_t* bytes) {
  const auto bits = static_cast<int>(Read16(bytes));
  const double sign = bits >> 15 ? -1 : 1;
  const int exponent = (bits >> 10) & 31;
  const int mantissa = bits & 1023;
  if (exponent == 0) return sign * std::ldexp(mantissa, -24);
  if (exponent < 31) return sign * std::ldexp(1024 + mantissa, exponent - 25);
  return mantissa == 0 ? sign * std::numeric_limits<double>::infinity() : std::nan("");
}

double ReadQuantized(const uint8_t* row, const RowEncoding& encoding, int bits, int64_t column) {
  const int per_byte = 8 / bits;
  const bool fused = encoding.layout == RowLayout::kFused;
  const uint8_t* codes = fused ? row : row + 4;
  const uint8_t* affine = fused ? row + (encoding.dim + per_byte - 1) / per_byte : row;
  const int code = (codes[column / per_byte] >> (column % per_byte * bits)) % (1 << bits);
  if (fused && bits == 8) return code * ReadFp32(affine) + ReadFp32(affine + 4);
  return code * ReadFp16(affine) + ReadFp16(affine + 2);
}

// What an id contributes.
struct Term {
  std::vector<double> row;
  bool counted = true;
};

int64_t IdAt(const LookupRequest& request, int64_t position) {
  return std::visit([&](const auto* ids) -> int64_t { return ids[position]; }, request.ids);
}

// Nothing if the id fails the lookup.
std::optional<Term> ReadTerm(const LookupRequest& request, const TableView& table, int64_t id) {
  Term term{.row = std::vector<double>(table.encoding.dim)};
  if (request.IsPruned(table, id)) return term;
  if (id < 0 || id >= table.rows) {
    if (request.bad_ids == BadIdPolicy::kSkip) return Term{.row = term.row, .counted = false};
    if (request.bad_ids == BadIdPolicy::kError || table.rows == 0) return std::nullopt;
    id = 0;
  }
  for (int64_t c = 0; c < table.encoding.dim; ++c) term.row[c] = ReferenceElement(table, id, c);
  return term;
}

void WriteRow(const FeatureLookup& feature, int64_t index, const std::vector<double>& row) {
  float* out = feature.out + index * feature.out_stride;
  for (const double value : row) *out++ = static_cast<float>(value);
}

// Calls `visit(feature, bag, terms)` for each bag.
template <typename Visit>
std::optional<BadId> ForEachBag(const LookupRequest& request, Visit visit) {
  for (int64_t f = 0; f < std::ssize(request.features); ++f) {
    const FeatureLookup& feature = request.features[f];
    for (int64_t bag = 0; bag < feature.num_bags; ++bag) {
      std::vector<Term> terms;
      for (int64_t i = feature.offsets[bag]; i < feature.offsets[bag + 1]; ++i) {
        const std::optional<Term> term = ReadTerm(request, *feature.table, IdAt(request, i));
        if (!term) return BadId{.feature = f, .bag = bag, .id = IdAt(request, i)};
        terms.push_back(*term);
      }
      visit(feature, bag, terms);
    }
  }
  return std::nullopt;
}

}  // namespace

double ReferenceElement(const TableView& table, int64_t row, int64_t column) {
  const uint8_t* bytes = table.data + row * table.row_stride;
  switch (table.encoding.format) {
    case RowFormat::kFp32:
      return ReadFp32(bytes + 4 * column);
    case RowFormat::kFp16:
      return ReadFp16(bytes + 2 * column);
    case RowFormat::kBf16:
      return ReadBf16(bytes + 2 * column);
    case RowFormat::kInt8:
      return ReadQuantized(bytes, table.encoding, 8, column);
    case RowFormat::kInt4:
      return ReadQuantized(bytes, table.encoding, 4, column);
    case RowFormat::kInt2:
      return ReadQuantized(bytes, table.encoding, 2, column);
  }
  return std::nan("");
}

std::optional<BadId> ReferencePoolBags(const LookupRequest& request) {
  return ForEachBag(request, [&](const FeatureLookup& feature, int64_t bag, const auto& terms) {
    std::vector<double> sum(feature.table->encoding.dim);
    int64_t position = feature.offsets[bag];
    double count = 0;
    for (const Term& term : terms) {
      const double weight = request.weights != nullptr ? request.weights[position++] : 1;
      for (int64_t c = 0; c < std::ssize(sum); ++c) sum[c] += weight * term.row[c];
      if (term.counted) ++count;
    }
    if (feature.pooling == Pooling::kMean && count > 0) {
      for (double& value : sum) value /= count;
    }
    WriteRow(feature, bag, sum);
  });
}

std::optional<BadId> ReferenceGatherRows(const LookupRequest& request) {
  return ForEachBag(request, [](const FeatureLookup& feature, int64_t bag, const auto& terms) {
    int64_t index = feature.offsets[bag] - feature.offsets[0];
    for (const Term& term : terms) WriteRow(feature, index++, term.row);
  });
}

}  // namespace regraft
