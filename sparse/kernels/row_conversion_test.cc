#include "regraft/sparse/kernels/row_conversion.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <random>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/status_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "regraft/sparse/kernels/reference_lookup.h"
#include "regraft/sparse/kernels/row_format.h"

namespace regraft {
namespace {

using ::absl_testing::IsOkAndHolds;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using enum RowFormat;
using enum RowLayout;

using ByteRows = std::vector<std::vector<uint8_t>>;

absl::StatusOr<std::vector<uint8_t>> Encode(const std::vector<float>& values, RowFormat format,
                                            RowLayout layout = kFused) {
  const RowEncoding encoding{format, layout, std::ssize(values)};
  std::vector<uint8_t> row(encoding.row_bytes(), 0xFF);
  absl::Status status = EncodeRow(values.data(), encoding, row.data());
  if (!status.ok()) return status;
  return row;
}

MATCHER_P(Refuses, message, "") {
  return testing::ExplainMatchResult(HasSubstr(message), arg.status().message(), result_listener);
}

ByteRows EncodeAwkwardRows(RowFormat format, RowLayout layout) {
  const std::vector<std::vector<float>> rows = {
      {0.1, -0.73, 1.9, 0.333, 2.5, -1.25, 0, 7.1},
      {3, 3, 3, 3, 3, 3, 3, 3},
      // An fp16 bias rounds to above the maximum.
      {1000.3, 1000.31, 1000.32, 1000.33, 1000.34, 1000.35, 1000.36, 1000.37},
      // An fp16 scale rounds to zero.
      {1e-9, 2e-9, 0, 0, 0, 3e-9, 0, 0},
      // Ties.
      {0, 0.5, 1.5, 2.5, 3, 1, 2, 0.25},
  };
  ByteRows encoded;
  for (const std::vector<float>& row : rows) encoded.push_back(Encode(row, format, layout).value());
  return encoded;
}

// The bytes in these tests are the output of fbgemm_gpu 1.9.0.
TEST(RowConversionTest, FusedRowsAreFbgemms) {
  const ByteRows int8 = {{41, 16, 96, 48, 115, 0, 38, 255, 186, 31, 6, 61, 0, 0, 160, 191},
                         {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 64, 64},
                         {0, 36, 73, 109, 146, 182, 219, 255, 240, 239, 143, 57, 51, 19, 122, 68},
                         {20, 39, 0, 0, 0, 59, 0, 0, 135, 247, 78, 45, 0, 0, 0, 0},
                         {0, 42, 128, 212, 255, 85, 170, 21, 193, 192, 64, 60, 0, 0, 0, 0}};
  const ByteRows int4 = {{18, 54, 7, 242, 116, 56, 0, 189},
                         {0, 0, 0, 0, 0, 60, 0, 66},
                         {255, 255, 255, 255, 112, 160, 209, 99},
                         {0, 0, 0, 0, 0, 60, 0, 0},
                         {48, 216, 95, 26, 102, 50, 0, 0}};
  const ByteRows int2 = {{80, 193, 145, 65, 0, 189},
                         {0, 0, 0, 60, 0, 66},
                         {255, 255, 140, 169, 209, 99},
                         {0, 0, 0, 60, 0, 0},
                         {160, 39, 0, 60, 0, 0}};
  EXPECT_EQ(EncodeAwkwardRows(kInt8, kFused), int8);
  EXPECT_EQ(EncodeAwkwardRows(kInt4, kFused), int4);
  EXPECT_EQ(EncodeAwkwardRows(kInt2, kFused), int2);
}

TEST(RowConversionTest, TableBatchedRowsAreFbgemmsWithScaleAndBiasFirst) {
  ByteRows int8 = {{41, 16, 96, 48, 115, 0, 38, 255, 49, 40, 0, 189},
                   {0, 0, 0, 0, 0, 0, 0, 0, 0, 60, 0, 66},
                   {255, 255, 255, 255, 255, 255, 255, 255, 45, 144, 209, 99},
                   {0, 0, 0, 0, 0, 0, 0, 0, 0, 60, 0, 0},
                   {0, 43, 128, 213, 255, 85, 170, 21, 6, 34, 0, 0}};
  for (std::vector<uint8_t>& row : int8) std::ranges::rotate(row, row.end() - 4);
  EXPECT_EQ(EncodeAwkwardRows(kInt8, kTableBatched), int8);
}

TEST(RowConversionTest, HalvesRoundToEven) {
  EXPECT_THAT(Encode({1 + 0x1p-11f, 1 + 0x3p-11f}, kFp16),
              IsOkAndHolds(ElementsAre(0x00, 0x3C, 0x02, 0x3C)));
  EXPECT_THAT(Encode({1 + 0x1p-8f, 1 + 0x3p-8f}, kBf16),
              IsOkAndHolds(ElementsAre(0x80, 0x3F, 0x82, 0x3F)));
}

void ExpectRoundTrip(const std::vector<float>& values, RowFormat format, RowLayout layout) {
  const RowEncoding encoding{format, layout, std::ssize(values)};
  const std::vector<uint8_t> row = Encode(values, format, layout).value();
  std::vector<float> decoded(values.size());
  DecodeRow(row.data(), encoding, decoded.data());
  // Values span less than 2, so this is half a step, and the rounding of a 16-bit float.
  const double half_step = IsQuantized(format) ? 1.0 / ((1 << BitsPerElement(format)) - 1) : 0;
  for (int64_t i = 0; i < encoding.dim; ++i) {
    EXPECT_EQ(decoded[i], static_cast<float>(ReferenceElement({row.data(), 1, 0, encoding}, 0, i)));
    EXPECT_NEAR(decoded[i], values[i], half_step + 0x1p-9);
  }
}

TEST(RowConversionTest, RoundTripsInEveryFormatAndDim) {
  std::mt19937 random(1);
  std::vector<float> values;
  while (values.size() < 20) {
    values.push_back(std::uniform_real_distribution(-1.0f, 1.0f)(random));
    for (const RowFormat format : {kFp32, kFp16, kBf16, kInt8, kInt4, kInt2}) {
      SCOPED_TRACE(testing::Message() << RowFormatName(format) << ", dim " << values.size());
      ExpectRoundTrip(values, format, kFused);
      ExpectRoundTrip(values, format, kTableBatched);
    }
  }
}

TEST(RowConversionTest, RefusesWhatAFormatCannotHold) {
  const float inf = std::numeric_limits<float>::infinity();
  EXPECT_THAT(Encode({1, std::nanf("")}, kInt8), Refuses("cannot quantize nan"));
  EXPECT_THAT(Encode({-inf, 1}, kInt4), Refuses("cannot quantize -inf"));
  EXPECT_THAT(Encode({0, 1e6}, kInt4), Refuses("overflow the fp16 scale or bias of an int4 row"));
  EXPECT_THAT(Encode({-7e4, -7e4}, kInt8, kTableBatched), Refuses("overflow the fp16"));
  EXPECT_THAT(Encode({-3e38, 3e38}, kInt8), Refuses("overflow the fp32"));
  EXPECT_THAT(Encode({7e4}, kFp16), Refuses("70000 is too large for fp16"));
  ABSL_EXPECT_OK(Encode({0, 1e6}, kInt8));
  ABSL_EXPECT_OK(Encode({inf}, kFp16));
}

TEST(RowConversionTest, AChunksErrorNamesTheRowOfTheWholeTable) {
  const float rows[] = {1, 2, 3, std::nanf("")};
  const TableView chunk{reinterpret_cast<const uint8_t*>(rows), 2, 8, RowEncoding{.dim = 2}};
  std::vector<uint8_t> out(20);
  EXPECT_THAT(ConvertRows(chunk, {kInt8, kFused, 2}, out.data(), /*first_row=*/100).message(),
              HasSubstr("row 101: cannot quantize"));
}

TEST(RowFormatTest, NamesParse) {
  EXPECT_THAT(ParseRowFormat("bf16"), IsOkAndHolds(kBf16));
  for (const RowFormat format : {kFp32, kFp16, kBf16, kInt8, kInt4, kInt2}) {
    EXPECT_THAT(ParseRowFormat(RowFormatName(format)), IsOkAndHolds(format));
  }
  EXPECT_THAT(ParseRowFormat("int3"), Refuses("use one of fp32, fp16, bf16, int8, int4, int2"));
}

}  // namespace
}  // namespace regraft
