// Chains and the functions of rows on every SIMD target of the machine, against double precision.

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <vector>

#include "regraft/graph/kernels/pointwise.h"
#include "regraft/graph/kernels/rows.h"
#include "regraft/graph/kernels/testing.h"

namespace regraft::kernels {
namespace {

using ::testing::FloatNear;
using ::testing::Pointwise;

void ExpectClose(float actual, double exact) {
  const auto expected = static_cast<float>(exact);
  if (!std::isfinite(expected)) {
    EXPECT_THAT(actual, testing::NanSensitiveFloatEq(expected));
  } else {
    EXPECT_NEAR(actual, expected, 5e-7 * (1 + std::abs(expected)));
  }
}

TEST_P(KernelsTest, FunctionsOfOneOperand) {
  using enum Function;
  const std::pair<Function, double (*)(double)> functions[] = {
      {kAbs, std::abs},
      {kSqrt, std::sqrt},
      {kExp, std::exp},
      {kExpm1, std::expm1},
      {kLog, std::log},
      {kLog1p, std::log1p},
      {kErf, std::erf},
      {kTanh, std::tanh},
      {kRelu, [](double x) { return x < 0 ? 0 : x; }},
      {kSigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }},
      {kSilu, [](double x) { return x / (1 + std::exp(-x)); }},
      {kGelu, [](double x) { return x * (1 + std::erf(x / std::sqrt(2))) / 2; }}};
  Floats in = {NAN,   INFINITY, -INFINITY, 0,     -0.0f, -1,   1e-40f, 1e-20f,
               3e38f, -3e38f,   88.7f,     88.8f, -103,  -200, 1e9f,   -1e9f};
  for (const float scale : {0.01f, 1.0f, 2.5f, 80.0f})
    std::ranges::copy(Random(301, scale), std::back_inserter(in));
  for (const auto& [function, exact] : functions) {
    Floats out(in.size());
    RunChain({{{function}}}, 1, std::ssize(in), {{in.data(), 0, 1}}, {out.data()});
    for (size_t i = 0; i < in.size(); ++i) {
      SCOPED_TRACE(testing::Message()
                   << "function " << static_cast<int>(function) << " of " << in[i]);
      ExpectClose(out[i], exact(in[i]));
    }
  }
}

TEST_P(KernelsTest, ExpKeepsTheSmallestNumbers) {
  const float in = -100;
  float out = 0;
  RunChain({{{Function::kExp}}}, 1, 1, {{&in, 0, 1}}, {&out});
  EXPECT_NEAR(out, std::exp(-100.0), 2e-45);
}

// max(a * b, c) or a * b, for operands of any strides, and reduced along any axes.
TEST_P(KernelsTest, ChainsTakeAnyStridesAndReduce) {
  for (int trial = 0; trial < 300; ++trial) {
    SCOPED_TRACE(trial);
    const int64_t rows = Between(1, 40);
    const int64_t columns = trial % 10 == 0 ? Between(500, 600) : Between(1, 70);
    const std::pair<int64_t, int64_t> layouts[] = {{columns + 1, 1}, {1, rows}, {2 * columns, 2},
                                                   {0, 1},           {1, 0},    {0, 0}};
    const Floats data = Random(2 * rows * columns + 3);
    std::vector<ChainInput> inputs;
    for (int i = 0; i < 3; ++i) {
      const auto [row_stride, column_stride] = layouts[Between(0, 5)];
      inputs.push_back({data.data() + i, row_stride, column_stride});
    }
    const auto reduction = static_cast<Reduction>(Between(0, 3));
    const auto [row_stride, column_stride] =
        layouts[reduction == Reduction::kNone ? Between(0, 2) : Between(0, 5)];

    Floats expected(data.size(), NAN);
    for (int64_t i = 0; i < rows * columns; ++i) {
      const auto at = [&](const ChainInput& in) {
        return static_cast<const float*>(
            in.data)[i / columns * in.row_stride + i % columns * in.column_stride];
      };
      const float product = at(inputs[0]) * at(inputs[1]);
      const float value = trial % 3 == 0 ? product : std::max(product, at(inputs[2]));
      float& out = expected[i / columns * row_stride + i % columns * column_stride];
      out = std::isnan(out)                ? value
            : reduction == Reduction::kSum ? out + value
            : reduction == Reduction::kMax ? std::max(out, value)
                                           : std::min(out, value);
    }
    Floats actual(data.size(), NAN);
    Chain chain{{{Function::kMul, {~0, ~1}}}, reduction};
    if (trial % 3 != 0) chain.operations.push_back({Function::kMax, {0, ~2}});
    RunChain(chain, rows, columns, inputs, {actual.data(), row_stride, column_stride});
    for (size_t i = 0; i < actual.size(); ++i) {
      ASSERT_THAT(
          actual[i],
          testing::NanSensitiveFloatNear(
              expected[i], 1e-4 + (std::isnan(expected[i]) ? 0 : 3e-4 * std::abs(expected[i]))));
    }
  }
}

TEST_P(KernelsTest, RowsMatchTheReference) {
  constexpr int64_t kRows = 19;
  for (const int64_t width : {1, 5, 16, 50, 129}) {
    const Floats in = Random(kRows * width, 4), scale = Random(width), shift = Random(width);
    Floats weights, normal;
    for (auto row = in.begin(); row != in.end(); row += width) {
      const auto sum = [&](auto of) {
        return std::transform_reduce(row, row + width, 0.0, std::plus(), of);
      };
      const double total = sum([](double x) { return std::exp(x); });
      const double mean = sum([](double x) { return x; }) / width;
      const double deviation =
          std::sqrt(sum([&](double x) { return (x - mean) * (x - mean); }) / width + 0.01);
      for (int64_t i = 0; i < width; ++i) {
        weights.push_back(std::exp(row[i]) / total);
        normal.push_back((row[i] - mean) / deviation * scale[i] + shift[i]);
      }
    }
    Floats out(in.size());
    Softmax(kRows, width, {in.data(), width}, /*is_safe=*/false, {out.data(), width});
    EXPECT_THAT(out, Pointwise(FloatNear(1e-6f), weights));
    LayerNorm(kRows, width, {in.data(), width}, 0.01f, scale.data(), shift.data(),
              {out.data(), width});
    EXPECT_THAT(out, Pointwise(FloatNear(2e-6f), normal));
  }
}

TEST_P(KernelsTest, SoftmaxOfRowsThatAreMaskedOrSpoiled) {
  const Floats in = {-INFINITY, -INFINITY, -INFINITY, 3, NAN, -INFINITY, INFINITY, 0};
  Floats out(in.size());
  const auto nan = testing::IsNan();
  Softmax(4, 2, {in.data(), 2}, /*is_safe=*/false, {out.data(), 2});
  EXPECT_THAT(out, testing::ElementsAre(nan, nan, 0, 1, nan, nan, nan, nan));
  Softmax(4, 2, {in.data(), 2}, /*is_safe=*/true, {out.data(), 2});
  EXPECT_THAT(out, testing::ElementsAre(0, 0, 0, 1, nan, nan, nan, nan));
}

}  // namespace
}  // namespace regraft::kernels
