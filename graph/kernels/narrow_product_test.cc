// Layers in bfloat16 and int8, against sums in double precision. A target that lacks an instruction
// emulates it.

#include <algorithm>
#include <cmath>
#include <vector>

#include "regraft/graph/kernels/product.h"
#include "regraft/graph/kernels/testing.h"

namespace regraft::kernels {
namespace {

using ::testing::Each;
using ::testing::FloatNear;
using ::testing::IsNan;
using ::testing::Pointwise;
using enum Precision;

// `weights` is [outputs, inputs].
PackedLinear Pack(const Floats& weights, int64_t inputs, Precision precision,
                  const float* bias = nullptr, bool relu = false) {
  return PackedLinear({inputs, std::ssize(weights) / inputs, weights.data(), 1, inputs, bias, relu,
                       nullptr, precision});
}

Floats Apply(const PackedLinear& layer, const Floats& in) {
  const int64_t rows = std::ssize(in) / layer.inputs();
  Floats out(rows * layer.outputs());
  ApplyLayer(layer, rows, {in.data(), layer.inputs()}, {out.data(), layer.outputs()},
             {{0, layer.inputs()}, {0, layer.outputs()}});
  return out;
}

TEST_P(KernelsTest, NarrowLayersAreNearTheReferenceAndWriteNothingElse) {
  for (int trial = 0; trial < 60; ++trial) {
    const Precision precision = trial % 2 ? kInt8 : kBFloat16;
    const int64_t rows = trial < 2 ? 101 : Between(1, 14);
    const int64_t inputs = trial % 20 > 17 ? 2100 : Between(1, 300), outputs = Between(1, 120);
    const bool relu = Between(0, 1), transposed = Between(0, 1);
    const Floats weights = Random(outputs * inputs), bias = Random(outputs),
                 in = Random(rows * inputs);
    const Matrix<const float> matrix{in.data(), transposed ? 1 : inputs, transposed ? rows : 1};
    Floats expected;
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t output = 0; output < outputs; ++output) {
        double sum = bias[output];
        for (int64_t k = 0; k < inputs; ++k)
          sum +=
              weights[output * inputs + k] * in[row * matrix.row_stride + k * matrix.column_stride];
        expected.push_back(static_cast<float>(relu ? std::max(sum, 0.0) : sum));
      }
      expected.push_back(700);
    }
    Floats out(expected.size(), 700);
    const PackedLinear layer = Pack(weights, inputs, precision, bias.data(), relu);
    const int64_t cut = outputs / 32 * 16;
    for (const Range some : {Range{0, cut}, Range{cut, outputs}})
      ApplyLayer(layer, rows, matrix, {out.data(), outputs + 1}, {{0, inputs}, some});
    // Six standard deviations of the rounding errors' sum.
    const float tolerance =
        std::sqrt(static_cast<float>(inputs)) * (precision == kInt8 ? 0.025f : 0.005f);
    ASSERT_THAT(out, Pointwise(FloatNear(tolerance), expected)) << trial;
  }
}

// Every product is as large as it can be, and of one sign.
TEST_P(KernelsTest, Int8DoesNotSaturate) {
  constexpr int64_t kInputs = 1024;
  Floats weights(2 * kInputs, 1), in(kInputs, 3);
  std::fill(weights.begin() + kInputs, weights.end(), -1);
  for (int64_t i = 0; i < kInputs; i += 64) in[i] = 0;
  const float sum = 3.0f * kInputs * 63 / 64;
  EXPECT_THAT(Apply(Pack(weights, kInputs, kInt8), in),
              Pointwise(FloatNear(sum / 63), {sum, -sum}));
}

TEST_P(KernelsTest, ANarrowRowOwesNothingToItsNeighbours) {
  constexpr int64_t kInputs = 200, kOutputs = 40, kRows = 13;
  for (const Precision precision : {kInt8, kBFloat16}) {
    const PackedLinear layer = Pack(Random(kInputs * kOutputs), kInputs, precision);
    Floats all, alone;
    for (int64_t row = 0; row < kRows; ++row) {
      const Floats in = Random(kInputs, std::pow(10.0f, static_cast<float>(row - 6)));
      all.insert(all.end(), in.begin(), in.end());
      for (const float result : Apply(layer, in)) alone.push_back(result);
    }
    EXPECT_EQ(Apply(layer, all), alone);
  }
}

TEST_P(KernelsTest, Int8BlocksAreConvertedByThemselves) {
  constexpr int64_t kInputs = 300, kOutputs = 20;
  Floats weights = Random(kInputs * kOutputs), in = Random(kInputs);
  const int64_t block = PackedLinear::BlockSize(kInputs, kInt8);
  // An input that no output reads would swamp the others if the row had one scale.
  Floats expected(kOutputs);
  for (int64_t output = 0; output < kOutputs; ++output) {
    std::fill_n(&weights[output * kInputs], block, 0);
    for (int64_t k = block; k < kInputs; ++k)
      expected[output] += weights[output * kInputs + k] * in[k];
  }
  in[0] = 1e6;
  const PackedLinear layer = Pack(weights, kInputs, kInt8);
  EXPECT_THAT(Apply(layer, in), Pointwise(FloatNear(0.3f), expected));
  Floats out(kOutputs, NAN);
  ApplyLayer(layer, 1, {&in[block]}, {out.data()},
             {{block, kInputs}, {0, kOutputs}, Terms::AddTo::kZero});
  EXPECT_THAT(out, Pointwise(FloatNear(0.3f), expected));
}

TEST_P(KernelsTest, Int8KeepsWhatIsNotFiniteToItsRowOrItsOutput) {
  constexpr int64_t kInputs = 150, kOutputs = 17;
  Floats weights = Random(kInputs * kOutputs);
  const PackedLinear layer = Pack(weights, kInputs, kInt8, nullptr, /*relu=*/true);
  for (const float odd : {NAN, INFINITY, -INFINITY}) {
    for (int64_t place = 0; place < kInputs; ++place) {
      Floats in(2 * kInputs, 0);
      in[place] = odd;
      const Floats out = Apply(layer, in);
      ASSERT_THAT(Floats(out.begin(), out.begin() + kOutputs), Each(IsNan())) << place;
      ASSERT_THAT(Floats(out.begin() + kOutputs, out.end()), Each(0)) << place;
    }
  }
  weights[kInputs] = INFINITY;
  const Floats out = Apply(Pack(weights, kInputs, kInt8), Random(kInputs));
  EXPECT_EQ(std::ranges::count_if(out, [](float sum) { return std::isnan(sum); }), 1);
  EXPECT_THAT(out[1], IsNan());
}

}  // namespace
}  // namespace regraft::kernels
