// Finding what is shared, and planning for it. tests/python/test_shared_work.py checks the results
// of all operators against eager PyTorch.

#include "regraft/graph/tiles/plans.h"

#include <cmath>
#include <numeric>
#include <random>
#include <set>
#include <thread>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "regraft/graph/tiles/contraction.h"

namespace regraft::tiles {
namespace {

using kernels::Range;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

TEST(EqualColumnsTest, MatchesASlowSearch) {
  std::mt19937 random(3);
  for (int trial = 0; trial < 300; ++trial) {
    const int64_t rows = 2 + random() % 5, columns = 1 + random() % 40;
    std::vector<int64_t> matrix(rows * columns);
    for (int64_t& entry : matrix) entry = random() % 8 == 0 ? int64_t{1} << 40 : 0;
    Runs expected;
    for (int64_t column = 0; column < columns; ++column) {
      std::set<int64_t> entries;
      for (int64_t row = 0; row < rows; ++row) entries.insert(matrix[row * columns + column]);
      if (entries.size() > 1) continue;
      if (expected.empty() || expected.back().end < column) expected.push_back({column, column});
      ++expected.back().end;
    }
    ASSERT_EQ(EqualColumns(matrix.data(), rows, columns, 8), expected) << trial;
  }
}

TEST(EqualColumnsTest, ComparesBits) {
  const float matrix[] = {NAN, 0.0f, 1, NAN, -0.0f, 1};
  EXPECT_THAT(EqualColumns(matrix, 2, 3, 4), ElementsAre(Range{0, 1}, Range{2, 3}));
}

TEST(EqualColumnsTest, FindsExactlyTheLongRunsOfAWideRow) {
  constexpr int64_t kColumns = 4 * kMaxProbes;
  std::vector<char> matrix(2 * kColumns);
  std::fill_n(matrix.begin(), kColumns, 1);
  std::fill_n(&matrix[7], 3, 0);
  std::fill_n(&matrix[101], 4, 0);
  EXPECT_THAT(EqualColumns(matrix.data(), 2, kColumns, 1), ElementsAre(Range{101, 105}));
}

TEST(SharingTest, Intersects) {
  EXPECT_THAT(Intersect({{{0, 4}, {6, 9}}, {}}, {{{2, 7}, {8, 20}}, {{0, 1}}}),
              ElementsAre(ElementsAre(Range{2, 4}, Range{6, 7}, Range{8, 9}), IsEmpty()));
}

// A layer whose outputs are each the sum of a sample's entries.
class PlansTest : public testing::Test {
 protected:
  static constexpr int64_t kInputs = 256, kOutputs = 512, kSamples = 16;

  static std::unique_ptr<const Plans> Create(std::vector<std::string> disabled = {}) {
    Builder builder;
    const View ones =
        builder.program().AddConstant(std::vector(kInputs * kOutputs, 1.0f), {kInputs, kOutputs});
    builder.Output(*Matmul(builder, builder.Input({kInputs}, kernels::Element::kFloat), ones));
    return Plans::Create(std::move(builder.program()), std::move(disabled));
  }

  // Runs a call that shares `runs`, checks its results, and gives what its plan shares.
  Sharing Call(const Runs& runs, int64_t samples = kSamples) const {
    std::vector<float> in(samples * kInputs), out(samples * kOutputs);
    std::iota(in.begin(), in.end(), 0);
    for (int64_t sample = 1; sample < samples; ++sample) {
      for (const Range& run : runs)
        std::copy_n(&in[run.begin], run.size(), &in[sample * kInputs + run.begin]);
    }
    const std::shared_ptr<const Plan> plan = plans_->For({in.data()}, {false}, samples);
    EXPECT_TRUE(plan->Run({{in.data()}, {out.data()}, samples, {}, [] { return true; }}));
    for (int64_t sample = 0; sample < samples; ++sample) {
      EXPECT_EQ(out[sample * kOutputs + 5],
                std::reduce(in.begin() + sample * kInputs, in.begin() + (sample + 1) * kInputs));
    }
    return plan->sharing();
  }

  std::unique_ptr<const Plans> plans_ = Create();
};

TEST_F(PlansTest, PlansTheFirstPatternsOnSight) {
  EXPECT_THAT(Call({}), IsEmpty());
  for (const Runs& runs : {Runs{{0, 100}}, Runs{{10, 50}, {200, 256}}, Runs{{0, 256}}})
    EXPECT_THAT(Call(runs), ElementsAre(runs));
}

TEST_F(PlansTest, LeavesWhatGainsNothing) {
  EXPECT_THAT(Call({{0, 3}}), IsEmpty());
  EXPECT_THAT(Call({{0, 100}}, /*samples=*/2), IsEmpty());
  plans_ = Create({std::string(kShareWork)});
  EXPECT_THAT(Call({{0, 100}}), IsEmpty());
}

TEST_F(PlansTest, FindsThePatternAmongColumnsThatAgreeByChance) {
  std::set<int64_t> planned;
  Sharing last;
  for (int64_t chance = 110; chance < 250; ++chance) {
    last = Call({{0, 100}, {chance, chance + 1}});
    if (!last.empty()) planned.insert(last[0].back().begin);
  }
  ASSERT_THAT(last, testing::SizeIs(1));
  EXPECT_THAT(last[0], ElementsAre(Range{0, 100}));
  EXPECT_LE(planned.size(), 12);
}

TEST_F(PlansTest, ANewPatternIsPlannedInTheEndWhateverCameBefore) {
  for (int64_t first = 0; first < 100; ++first) Call({{first, first + 30}});
  const Runs wanted = {{140, 256}};
  int calls = 0;
  while (calls < 1025 && Call(wanted) != Sharing{wanted}) ++calls;
  EXPECT_GT(calls, 0);
  EXPECT_LT(calls, 1025);
}

TEST_F(PlansTest, ThreadsWithManyPatternsGetTheirOwnResults) {
  std::vector<std::jthread> threads;
  for (int64_t thread = 0; thread < 4; ++thread) {
    threads.emplace_back([=, this] {
      for (int64_t call = 0; call < 100; ++call) Call({{thread * 50 + call % 5, thread * 50 + 50}});
    });
  }
}

}  // namespace
}  // namespace regraft::tiles
