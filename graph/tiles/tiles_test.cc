// What the passes and the schedule make of a program. tests/python/test_regions.py checks the
// results of all operators against eager PyTorch.

#include <numeric>
#include <string>
#include <thread>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "regraft/graph/tiles/contraction.h"
#include "regraft/graph/tiles/executable.h"
#include "regraft/graph/tiles/optimize.h"

namespace regraft::tiles {
namespace {

using enum kernels::Function;
using kernels::Element;
using kernels::Reduction;

TEST(ViewTest, ReshapesOnlyWhatHasOneStride) {
  const View all = View::Contiguous(0, {2, 3, 4});
  const View gaps = all.Slice(2, 1, 2);
  EXPECT_EQ(all.Reshape({4, 1, 6})->Places(), all.Places());
  EXPECT_EQ(gaps.Reshape({3, 2, 2})->Places(), gaps.Places());
  EXPECT_FALSE(gaps.Reshape({2, 6}));
  EXPECT_FALSE(all.Swap(0, 1).Reshape({6, 4}));
  EXPECT_FALSE(all.Select(0, 1).Unsqueeze(0).Expand({2, 3, 4})->Reshape({6, 4}));
}

class TilesTest : public testing::Test {
 protected:
  View Input(Dims sizes) { return b_.Input(std::move(sizes), Element::kFloat); }
  View Filled(Dims sizes, float value = 1) {
    return b_.program().AddConstant(std::vector(Count(sizes), value), sizes);
  }
  View Times(const View& x, int64_t outputs) {
    return *Matmul(b_, x, Filled({x.sizes.back(), outputs}));
  }
  View Rows(int64_t ids) { return b_.Add(Lookup{}, {b_.Input({ids}, Element::kInt64)}, {ids, 8}); }

  // How many steps `pass` saves, once `results` are the outputs.
  int64_t Saved(void (*pass)(Program&), const std::vector<View>& results) {
    for (const View& result : results) b_.Output(result);
    Program program = std::exchange(b_, {}).program();
    const int64_t before = std::ssize(program.steps);
    pass(program);
    EXPECT_TRUE(program.IsInBounds());
    return before - std::ssize(program.steps);
  }

  Builder b_;
};

TEST_F(TilesTest, FoldsScalesShiftsAndOneRelu) {
  const View scaled = b_.Map(kMul, {Times(Input({3, 4}), 5), Filled({5})});
  EXPECT_EQ(
      Saved(FoldIntoLayers,
            {b_.Map(kAdd, {b_.Map(kRelu, {b_.Map(kSub, {scaled, Filled({})})}), Filled({})})}),
      3);
}

TEST_F(TilesTest, FoldsNothingThatVariesByRowOrIsInfiniteOrShared) {
  EXPECT_EQ(Saved(FoldIntoLayers, {b_.Map(kAdd, {Times(Input({3, 4}), 5), Filled({3, 1})})}), 0);
  EXPECT_EQ(Saved(FoldIntoLayers, {b_.Map(kMul, {Times(Input({4}), 5), Filled({}, INFINITY)})}), 0);
  EXPECT_EQ(Saved(FoldIntoLayers, {b_.Map(kMul, {Times(Input({4}), 5), Filled({}, 0)})}), 0);
  EXPECT_EQ(Saved(FoldIntoLayers, {b_.Map(kDiv, {Filled({}), Times(Input({4}), 5)})}), 0);
  const View shared = Times(Input({4}), 5);
  EXPECT_EQ(Saved(FoldIntoLayers, {b_.Map(kRelu, {shared}), shared}), 0);
}

class SplitLayersTest : public TilesTest {
 protected:
  // For each output of a layer over `pieces`, once it is split.
  int64_t Products(const std::vector<View>& pieces) {
    b_.Output(Times(b_.Join(pieces, pieces[0].rank() - 1), 3));
    Program program = std::exchange(b_, {}).program();
    SplitLayers(program);
    EXPECT_TRUE(program.IsInBounds());
    int64_t products = 0;
    for (const Step& step : program.steps)
      products += step.As<Layer>() ? step.inputs[0].count() : 0;
    return products;
  }
};

TEST_F(SplitLayersTest, MultipliesEachDistinctPieceOnce) {
  const View query = *Input({16}).Expand({5, 16}), past = Input({5, 16});
  EXPECT_EQ(Products({query, past, b_.Map(kSub, {query, past}), b_.Map(kMul, {query, past})}),
            16 + 2 * 5 * 16);
  const View user = Input({16}), item = Input({16});
  EXPECT_EQ(Products({user, item, b_.Map(kAdd, {user, item})}), 2 * 16);
}

TEST_F(SplitLayersTest, LeavesADifferenceOfOtherValuesAndANarrowPiece) {
  EXPECT_EQ(Products({Input({5, 16}), b_.Map(kSub, {Input({16}), Input({5, 16})})}), 5 * 32);
  EXPECT_EQ(Products({*Input({2}).Expand({5, 2}), Input({5, 16})}), 5 * 18);
}

TEST_F(TilesTest, JoinsNarrowLayersOfOneRow) {
  const View row = Input({9});
  EXPECT_EQ(Saved(JoinSiblingLayers,
                  {Times(row, 3), Times(row, 4), Times(row, 64), Times(row.Slice(0, 1, 8), 3)}),
            1);
  const View rows = Input({2, 9});
  EXPECT_EQ(Saved(JoinSiblingLayers, {Times(rows, 3), Times(rows, 4)}), 0);
}

TEST_F(TilesTest, FusesAChainWithItsReductionButNotPastIt) {
  const View sum = b_.Map(kAdd, {Input({3, 4}), Input({4})});
  const View gated = b_.Map(kMul, {sum, b_.Map(kSigmoid, {sum})});
  // All but the sum and the last function, which takes the copy to the output in.
  EXPECT_EQ(Saved(FuseChains, {b_.Map(kExp, {b_.Reduce(Reduction::kSum, gated.Swap(0, 1), {0})})}),
            4);
}

TEST_F(TilesTest, FusesNothingThatWouldBeComputedTwice) {
  const View square = b_.Map(kExp, {Input({4, 4})});
  EXPECT_EQ(Saved(FuseChains, {Times(b_.Map(kAdd, {square, square.Swap(0, 1)}), 2)}), 0);
  EXPECT_EQ(
      Saved(FuseChains, {Times(b_.Map(kAdd, {b_.Map(kExp, {Input({4})}), Input({3, 4})}), 2)}), 0);
}

TEST_F(TilesTest, PoolsOnlySumsOverIds) {
  const auto weighted = [&](const Dims& sizes) {
    const View sum = b_.Reduce(Reduction::kSum, b_.Map(kMul, {Rows(5), Input(sizes)}), {0});
    FuseChains(b_.program());
    return sum;
  };
  EXPECT_EQ(Saved(PoolLookups, {b_.Reduce(Reduction::kSum, Rows(5), {0})}), 1);
  EXPECT_EQ(Saved(PoolLookups, {weighted({5, 1})}), 1);
  EXPECT_EQ(Saved(PoolLookups, {weighted({5, 8})}), 0);
  EXPECT_EQ(Saved(PoolLookups, {b_.Reduce(Reduction::kSum, Rows(5), {1})}), 0);
  EXPECT_EQ(Saved(PoolLookups, {b_.Reduce(Reduction::kMax, Rows(5), {0})}), 0);
  EXPECT_EQ(Saved(PoolLookups, {b_.Reduce(Reduction::kSum, *Rows(6).Reshape({2, 3, 8}), {0})}), 0);
}

TEST_F(TilesTest, WritesInPlaceWhatIsOneRunOfAJoin) {
  const View rows = Rows(2);
  EXPECT_EQ(Saved(WriteInPlace, {b_.Join({rows, Input({1, 8}), rows, Rows(3)}, 0)}), 3);
  EXPECT_EQ(Saved(WriteInPlace, {b_.Join({Rows(2), Rows(2)}, 1)}), 1);  // The output alone.
}

TEST_F(TilesTest, ReadsALargeInputInPlaceForItsOnlyReader) {
  EXPECT_EQ(Saved(ReadInPlace, {Times(b_.Join({Input({300}), Input({3}), Input({300})}, 0), 2)}),
            2);
  const View joined = b_.Join({Input({300}), Input({3})}, 0);
  EXPECT_EQ(Saved(ReadInPlace, {Times(joined, 2), joined.Slice(0, 299, 2)}), 0);
}

TEST_F(TilesTest, TilesKeepScratchWithinItsBoundOrRefuse) {
  const View large = b_.Map(kExp, {Input({kMaxEntries})});
  b_.Output(b_.Map(kAdd, {large, b_.Reduce(Reduction::kSum, Times(Input({512}), 512), {0})}));
  const Schedule schedule = MakeSchedule(b_.program());
  EXPECT_EQ(schedule.stages.size(), 3);
  EXPECT_LE(schedule.ScratchFloats(schedule.tile_samples), kMaxScratchFloats);

  b_.Output(b_.Join(std::vector(9, large), 0));
  EXPECT_FALSE(Executable::Create(b_.program()));
}

TEST_F(TilesTest, ScratchMemoryGoesWithTheLastProgram) {
  b_.Output(Input({3}));
  std::optional<Executable> executable = Executable::Create(b_.program());
  const std::weak_ptr<ScratchPool> pool = ScratchPool::Shared();
  EXPECT_FALSE(pool.expired());
  executable.reset();
  EXPECT_TRUE(pool.expired());
}

// Each sample's entries all equal its number, so its result is that number times their count.
TEST_F(TilesTest, AnyBatchOnAnyThreadsGoesThroughAllStages) {
  constexpr int64_t kWidth = 2048, kOutputs = 200;
  const View history = b_.Map(kAbs, {*Input({}).Expand({16, kWidth})});
  b_.Output(Times(b_.Reduce(Reduction::kMax, history, {0}), kOutputs));
  const Executable executable = *Executable::Create(b_.program());
  const auto on_threads = [](int64_t count, absl::FunctionRef<void(int64_t)> work) {
    std::vector<std::jthread> threads;
    for (int64_t i = 0; i < count; ++i) threads.emplace_back(work, i);
  };
  for (const int64_t threads : {1, 3}) {
    for (const int64_t samples : {1, 14, 200}) {
      std::vector<float> in(samples), out(samples * kOutputs);
      std::iota(in.begin(), in.end(), 1);
      ASSERT_TRUE(executable.Run(
          {{in.data()}, {out.data()}, samples, {threads, on_threads}, [] { return true; }}));
      for (int64_t i = 0; i < std::ssize(out); ++i)
        ASSERT_EQ(out[i], in[i / kOutputs] * kWidth) << i;
      EXPECT_FALSE(executable.Run(
          {{in.data()}, {out.data()}, samples, {threads, on_threads}, [] { return false; }}));
    }
  }
}

}  // namespace
}  // namespace regraft::tiles
