// The kernels of copies.h and offsets.h, against loops that are plainly right.

#include <cstddef>
#include <cstdint>
#include <vector>

#include "gtest/gtest.h"
#include "regraft/cuda/copies.h"
#include "regraft/cuda/offsets.h"
#include "regraft/cuda/testing/kernel_test.h"

namespace regraft::cuda {
namespace {

using Bytes = std::vector<uint8_t>;
using Longs = std::vector<int64_t>;

constexpr uint8_t kUnwritten = 255;

// Between them they move every size of unit.
constexpr int64_t kRowBytes[] = {1, 2, 3, 4, 8, 12, 16, 400};

Bytes Counting(int64_t count, int first = 1) {
  Bytes bytes(count);
  for (int64_t i = 0; i < count; ++i) bytes[i] = (first + i) % 251;
  return bytes;
}

void AppendRow(const Bytes& rows, int64_t row, int64_t row_bytes, Bytes& out) {
  out.insert(out.end(), rows.begin() + row * row_bytes, rows.begin() + (row + 1) * row_bytes);
}

using CopiesTest = KernelTest;

TEST_F(CopiesTest, PermutesValuesAndWeights) {
  const Longs lengths = {2, 1, 0, 0, 3, 1, 1, 0};  // Four keys of two bags.
  const Longs picks = {2, 1, 0, 2, 3};
  const Longs rows = {3, 4, 5, 6, 0, 1, 2, 3, 4, 5, 6, 7};
  for (const int64_t row_bytes : kRowBytes) {
    const Bytes values = Counting(8 * row_bytes), weights = Counting(8 * 4, 100);
    Bytes new_values, new_weights;
    for (const int64_t row : rows) {
      AppendRow(values, row, row_bytes, new_values);
      AppendRow(weights, row, 4, new_weights);
    }
    const auto values_in = OnDevice(values), weights_in = OnDevice(weights);
    const auto values_out = OnDevice(Bytes(new_values.size(), kUnwritten));
    const auto weights_out = OnDevice(Bytes(new_weights.size(), kUnwritten));
    CHECK_OK(PermuteKeys(lengths, 2, picks,
                         {{values_in.data(), values_out.data(), row_bytes},
                          {weights_in.data(), weights_out.data(), 4}},
                         stream_));
    EXPECT_EQ(values_out.Read(), new_values) << row_bytes;
    EXPECT_EQ(weights_out.Read(), new_weights) << row_bytes;
  }
}

TEST_F(CopiesTest, RegroupsWithGapsAndOverlaps) {
  constexpr int64_t kBatch = 37;
  const Longs in_widths = {16, 7}, out_widths = {24, 0, 9};
  const std::vector<Regrouping::Move> moves = {{0, 0, 0, 8, 16}, {1, 0, 2, 1, 5}, {0, 2, 3, 0, 9},
                                               {1, 2, 0, 2, 4},  {1, 2, 6, 3, 1}, {1, 1, 7, 0, 0}};
  for (const int64_t size : {1, 2, 4, 8}) {
    Regrouping regrouping{.moves = moves, .batch = kBatch, .element_bytes = size};
    std::vector<Bytes> inputs, expected;
    std::vector<DeviceArray<uint8_t>> in, out;
    for (const int64_t width : in_widths) {
      inputs.push_back(Counting(kBatch * width * size, width));
      regrouping.inputs.push_back({in.emplace_back(inputs.back(), stream_).data(), width});
    }
    for (const int64_t width : out_widths) {
      const Bytes unwritten(expected.emplace_back(kBatch * width * size).size(), kUnwritten);
      regrouping.outputs.push_back({out.emplace_back(unwritten, stream_).data(), width});
    }
    for (const auto [input, output, from, to, width] : moves) {
      for (int64_t b = 0; b < kBatch; ++b) {
        for (int64_t i = 0; i < width * size; ++i) {
          expected[output][(b * out_widths[output] + to) * size + i] =
              inputs[input][(b * in_widths[input] + from) * size + i];
        }
      }
    }
    CHECK_OK(Regroup(regrouping, stream_));
    for (size_t i = 0; i < out.size(); ++i) EXPECT_EQ(out[i].Read(), expected[i]) << size;
  }
}

TEST_F(CopiesTest, CutsAndPadsNestedBags) {
  struct Case {
    std::vector<Longs> offsets;
    Longs max_lengths;
    Longs rows;  // Of the result, with -1 for padding.
  };
  const Case cases[] = {
      {{{1, 2, 2, 6}}, {3}, {1, -1, -1, -1, -1, -1, 2, 3, 4}},
      {{{0, 3, 4}, {0, 3, 3, 4, 6}}, {2, 2}, {0, 1, -1, -1, 4, 5, -1, -1}},
      {{{0, 6}}, {0}, {}},
      {{{0}}, {3}, {}},
  };
  for (const Case& test : cases) {
    for (const int64_t row_bytes : kRowBytes) {
      const Bytes values = Counting(6 * row_bytes);
      const std::vector element = {std::byte{252}, std::byte{253}};
      const size_t element_bytes = 2 - row_bytes % 2;
      Bytes expected;
      for (const int64_t row : test.rows) {
        if (row >= 0) AppendRow(values, row, row_bytes, expected);
        for (int64_t i = 0; row < 0 && i < row_bytes; ++i) {
          expected.push_back(252 + i % element_bytes);
        }
      }
      const auto in = OnDevice(values), out = OnDevice(Bytes(expected.size(), kUnwritten));
      CHECK_OK(PadJagged(
          {in.data(), row_bytes, test.offsets, test.max_lengths, {element.data(), element_bytes}},
          out.data(), stream_));
      EXPECT_EQ(out.Read(), expected) << row_bytes;
    }
  }
}

class OffsetsTest : public KernelTest {
 protected:
  template <typename T>
  absl::StatusOr<std::vector<T>> Sum(const std::vector<T>& terms, Sums sums, int64_t rows = 1) {
    const auto in = OnDevice(terms);
    const auto out = OnDevice(std::vector<T>(terms.size() + (sums == Sums::kComplete) * rows, -1));
    absl::Status status = RunningSums({in.data(), sizeof(T) == 8}, rows, terms.size() / rows, sums,
                                      out.data(), stream_);
    if (!status.ok()) return status;
    return out.Read();
  }
};

TEST_F(OffsetsTest, SumsLengths) {
  Longs lengths(50'000), offsets = {0};
  for (size_t i = 0; i < lengths.size(); ++i) {
    lengths[i] = i * i % 1'000'003;  // They add up past 2^32.
    offsets.push_back(offsets.back() + lengths[i]);
  }
  EXPECT_EQ(Must(Sum(lengths, Sums::kComplete)), offsets);
  EXPECT_EQ(Must(Sum(Longs{}, Sums::kComplete)), Longs{0});
  EXPECT_EQ(Must(Sum<int32_t>({2, -5, 4}, Sums::kExclusive)), (std::vector{0, 2, -3}));
  EXPECT_EQ(Must(Sum<int32_t>({2, -5, 4}, Sums::kInclusive)), (std::vector{2, -3, 1}));
  EXPECT_EQ(Must(Sum<int32_t>({1, 2, 3, 4}, Sums::kComplete, 2)), (std::vector{0, 1, 3, 0, 3, 7}));
}

TEST_F(OffsetsTest, RefusesOnlySumsThatOverflow) {
  EXPECT_EQ(Sum<int32_t>({0, INT32_MAX, 1}, Sums::kComplete).status().message(),
            "the sum of the first 3 terms overflows int32");
  EXPECT_EQ(Sum<int64_t>({INT64_MIN, -1, 5}, Sums::kInclusive).status().message(),
            "the sum of the first 2 terms overflows int64");
  EXPECT_EQ(Must(Sum<int32_t>({INT32_MAX, 1}, Sums::kExclusive)), (std::vector{0, INT32_MAX}));
  EXPECT_EQ(Must(Sum<int64_t>({INT64_MAX, INT64_MAX}, Sums::kComplete, 2)),
            (Longs{0, INT64_MAX, 0, INT64_MAX}));
}

}  // namespace
}  // namespace regraft::cuda
