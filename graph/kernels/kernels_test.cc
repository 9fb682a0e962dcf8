// The dense kernels on every SIMD target of the machine, against sums in double precision.

#include <cmath>
#include <vector>

#include "regraft/graph/kernels/linear.h"
#include "regraft/graph/kernels/pairwise_dots.h"
#include "regraft/graph/kernels/testing.h"

namespace regraft::kernels {
namespace {

using ::testing::FloatNear;
using ::testing::Pointwise;

Floats Reference(const PackedLinear::Source& layer, const Floats& input) {
  Floats output;
  for (int64_t n = 0; n < layer.outputs; ++n) {
    double sum = layer.bias ? layer.bias[n] : 0;
    for (int64_t k = 0; k < layer.inputs; ++k) {
      sum += double{input[k]} * layer.weights[n * layer.output_stride + k * layer.input_stride];
    }
    output.push_back(static_cast<float>(layer.relu && sum < 0 ? 0 : sum));
  }
  return output;
}

TEST_P(KernelsTest, LayersMatchTheReference) {
  for (const int64_t rows : {0, 1, 2, 3, 4, 5, 6, 7, 11, 16, 97, 200}) {
    SCOPED_TRACE(rows);
    std::vector<Floats> storage;
    std::vector<Columns> inputs;
    int64_t width = 0;
    for (const int64_t part : {Between(0, 3), Between(250, 300), Between(1, 20)}) {
      inputs.push_back({storage.emplace_back(Random(rows * (part + 3))).data(), part + 3, part});
      width += part;
    }
    std::vector<PackedLinear::Source> sources;
    for (int64_t left = Between(1, 3); left > 0; --left) {
      const int64_t outputs = Between(1, 90);
      const bool transposed = Between(0, 1);
      sources.push_back({width, outputs, storage.emplace_back(Random(width * outputs, 0.2f)).data(),
                         transposed ? outputs : 1, transposed ? 1 : width,
                         Between(0, 1) ? storage.emplace_back(Random(outputs)).data() : nullptr,
                         Between(0, 1) == 1});
      width = outputs;
    }
    const std::vector<PackedLinear> layers(sources.begin(), sources.end());

    Floats expected;
    Floats row_by_row(rows * width);
    for (int64_t row = 0; row < rows; ++row) {
      Floats values;
      for (const auto& [data, stride, count] : inputs) {
        values.insert(values.end(), data + row * stride, data + row * stride + count);
      }
      for (const PackedLinear::Source& source : sources) values = Reference(source, values);
      expected.insert(expected.end(), values.begin(), values.end());
      ApplyLayers(layers, inputs, row, row + 1, row_by_row.data());
    }
    Floats together(rows * width);
    ApplyLayers(layers, inputs, 0, rows, together.data());
    EXPECT_THAT(together, Pointwise(FloatNear(2e-5f), expected));
    EXPECT_EQ(together, row_by_row);
  }
}

// Every shape of tile, with depths that take several blocks, and a layer large enough to stream.
TEST_P(KernelsTest, ProductsMatchTheReferenceAndWriteNothingElse) {
  for (int trial = 0; trial < 150; ++trial) {
    const int64_t rows = trial == 0 ? 1 : Between(1, 15);
    const int64_t columns = trial == 0 ? 1000 : Between(1, 150);
    const int64_t depth = trial % 30 == 0 ? 1100 : Between(1, 9);
    const Floats left = Random(depth * rows, 0.3f), right = Random(depth * columns, 0.3f);
    const PackedLinear::Source source{depth, columns, right.data(), columns, 1};
    Floats expected;
    for (int64_t row = 0; row < rows; ++row) {
      Floats input;
      for (int64_t k = 0; k < depth; ++k) input.push_back(left[k * rows + row]);
      for (const float sum : Reference(source, input)) expected.push_back(sum);
      expected.push_back(7);
    }
    Floats plain(expected.size(), 7), packed(expected.size(), 7);
    Multiply(rows, depth, columns, {left.data(), 1, rows}, {right.data(), columns},
             {plain.data(), columns + 1});
    const int64_t cut = columns / 32 * 16;
    const PackedLinear layer(source);
    for (const Range outputs : {Range{0, cut}, Range{cut, columns}}) {
      ApplyLayer(layer, rows, {left.data(), 1, rows}, {packed.data(), columns + 1},
                 {{0, depth}, outputs});
    }
    ASSERT_THAT(plain, Pointwise(FloatNear(1e-5f), expected)) << trial;
    ASSERT_THAT(packed, Pointwise(FloatNear(1e-5f), expected)) << trial;
  }
}

TEST_P(KernelsTest, ReluKeepsANanToItsOwnRow) {
  const float weight = -1;
  const Floats in = {NAN, INFINITY, -2};
  Floats out(3);
  ApplyLayers({PackedLinear({1, 1, &weight, 1, 1, nullptr, true})}, {{in.data(), 1, 1}}, 0, 3,
              out.data());
  EXPECT_THAT(out, testing::ElementsAre(testing::IsNan(), 0, 2));
}

TEST_P(KernelsTest, PairwiseDotsMatchTheReference) {
  constexpr int64_t kSamples = 3;
  for (const int64_t dim : {0, 1, 3, 8, 17, 64, 100}) {
    const int64_t count = Between(1, 30);
    std::vector<Floats> storage;
    std::vector<PairwiseDots::Vector> vectors;
    for (int64_t i = 0; i < count; ++i) {
      vectors.push_back({storage.emplace_back(Random(kSamples * (dim + i))).data(), dim + i});
    }
    std::vector<std::pair<int32_t, int32_t>> pairs(Between(1, 300));
    for (auto& pair : pairs) pair = {Between(0, count - 1), Between(0, count - 1)};

    Floats expected;
    for (int64_t sample = 0; sample < kSamples; ++sample) {
      for (const auto& [a, b] : pairs) {
        double sum = 0;
        for (int64_t k = 0; k < dim; ++k) {
          sum += double{storage[a][sample * (dim + a) + k]} * storage[b][sample * (dim + b) + k];
        }
        expected.push_back(static_cast<float>(sum));
      }
    }
    Floats actual(expected.size());
    const PairwiseDots dots(pairs);
    dots.Apply(vectors, dim, 0, 1, actual.data(), dots.size());
    dots.Apply(vectors, dim, 1, kSamples, actual.data(), dots.size());
    EXPECT_THAT(actual, Pointwise(FloatNear(2e-5f), expected)) << "dim " << dim;
  }
}

INSTANTIATE_TEST_SUITE_P(, KernelsTest, testing::ValuesIn(hwy::SupportedAndGeneratedTargets()),
                         [](const auto& test) { return hwy::TargetName(test.param); });

}  // namespace
}  // namespace regraft::kernels
