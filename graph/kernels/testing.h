#ifndef REGRAFT_GRAPH_KERNELS_TESTING_H_
#define REGRAFT_GRAPH_KERNELS_TESTING_H_

#include <cstdint>
#include <random>
#include <vector>

// clang-format off
#define REGRAFT_NARROW_PRODUCTS
#include "regraft/third_party/highway/simd_targets.h"
#include "hwy/targets.h"
// clang-format on

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace regraft::kernels {

using Floats = std::vector<float>;

// Its parameter is a SIMD target.
class KernelsTest : public testing::TestWithParam<int64_t> {
 protected:
  void SetUp() override { hwy::SetSupportedTargetsForTest(GetParam()); }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }

  int64_t Between(int64_t low, int64_t high) {
    return std::uniform_int_distribution<int64_t>(low, high)(random_);
  }

  Floats Random(int64_t count, float scale = 1) {
    Floats values(count);
    for (float& value : values) value = std::uniform_real_distribution(-scale, scale)(random_);
    return values;
  }

  std::mt19937 random_{7};
};

}  // namespace regraft::kernels

#endif  // REGRAFT_GRAPH_KERNELS_TESTING_H_
