#include "regraft/sparse/embedding/overlaid_lookup.h"

#include <algorithm>
#include <atomic>
#include <deque>
#include <random>
#include <vector>

// clang-format off: the targets must be chosen before Highway is included.
#include "regraft/third_party/highway/simd_targets.h"
#include "hwy/targets.h"
// clang-format on

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "regraft/sparse/embedding/row_overlay.h"
#include "regraft/sparse/kernels/reference_lookup.h"
#include "regraft/sparse/kernels/row_conversion.h"

namespace regraft {
namespace {

constexpr int64_t kRows = 12;
constexpr int64_t kMaxBags = 6;
constexpr int64_t kMaxIds = 3000;  // Of a feature.
constexpr int64_t kMaxDim = 40;

// A table with an overlay, and the same with the overlay's rows written into it.
struct Table {
  Table(RowFormat format, std::mt19937& random)
      : encoding{format, static_cast<RowLayout>(IsQuantized(format) && random() % 2),
                 static_cast<int64_t>(1 + random() % kMaxDim)},
        overlay(encoding.row_bytes()) {
    const int64_t stride = encoding.row_bytes() + random() % 3;
    const auto fill = [&](uint8_t* row) {
      std::vector<float> values(encoding.dim);
      for (float& value : values) value = std::uniform_real_distribution(-1.0f, 1.0f)(random);
      EXPECT_TRUE(EncodeRow(values.data(), encoding, row).ok());
    };
    own.resize(kRows * stride);
    for (int64_t id = 0; id < kRows; ++id) fill(&own[id * stride]);
    merged = own;
    for (int change = random() % 8; change > 0; --change) {
      const int64_t id = random() % kRows;
      fill(&merged[id * stride]);
      overlay = overlay.With({{id, &merged[id * stride]}}).value();
    }
    before = after = {own.data(), kRows, stride, encoding};
    before.pruned_ids = after.pruned_ids = random() % 2;
    after.data = merged.data();
  }

  RowEncoding encoding;
  RowOverlay overlay;
  std::vector<uint8_t> own;
  std::vector<uint8_t> merged;
  TableView before;
  TableView after;
};

class RandomLookup {
 public:
  explicit RandomLookup(int seed) : random_(seed), policy_(static_cast<BadIdPolicy>(seed % 3)) {
    const int32_t strays[] = {-1, -2, kRows, INT32_MAX};
    for (int feature = 0; feature < 4; ++feature) {
      tables_.emplace_back(static_cast<RowFormat>(random_() % 6), random_);
      // The last feature reads the first one's ids.
      std::vector<int64_t>& offsets = offsets_.emplace_back(
          feature == 3 ? offsets_[0] : std::vector<int64_t>{std::ssize(ids_)});
      for (int bag = random_() % (kMaxBags + 1); feature < 3 && bag > 0; --bag) {
        for (int count = random_() % (seed % 25 ? 6 : kMaxIds / kMaxBags); count > 0; --count) {
          const bool is_stray = seed % 2 && random_() % 20 == 0;
          ids_.push_back(is_stray ? strays[random_() % 4] : random_() % kRows);
          weights_.push_back(std::uniform_real_distribution(-1.0f, 1.0f)(random_));
        }
        offsets.push_back(std::ssize(ids_));
      }
    }
    long_ids_.assign(ids_.begin(), ids_.end());
    if (random_() % 2) weights_.clear();
  }

  void Check(decltype(PoolBags) kernel, decltype(ReferencePoolBags) reference) {
    const int64_t cut = random_() % (kMaxBags + 1);
    const auto overlaid = [&](const LookupRequest& request) {
      const std::optional<BadId> first = OverlaidLookup(kernel, request, 0, cut);
      const std::optional<BadId> second = OverlaidLookup(kernel, request, cut, kMaxBags);
      return first && (!second || first->feature <= second->feature) ? first : second;
    };
    const Outcome actual = Run(/*is_merged=*/false, overlaid);
    const Outcome slow = Run(/*is_merged=*/true, reference);
    ASSERT_EQ(actual.bad, slow.bad);
    if (slow.bad) return;
    EXPECT_THAT(actual.rows, testing::Pointwise(testing::FloatNear(1e-3), slow.rows));
    const Outcome folded = Run(/*is_merged=*/true, [&](const LookupRequest& request) {
      return kernel(request, 0, kMaxBags);
    });
    EXPECT_EQ(actual.rows, folded.rows);
    EXPECT_EQ(actual.forgiven, folded.forgiven);
  }

 private:
  struct Outcome {
    std::vector<float> rows;
    std::optional<BadId> bad;
    int64_t forgiven = 0;
  };

  Outcome Run(bool is_merged, const auto& look_up) {
    size_t most = kMaxBags;
    for (const auto& offsets : offsets_) most = std::max<size_t>(most, offsets.back() - offsets[0]);
    Outcome outcome{std::vector<float>(tables_.size() * most * kMaxDim, -77)};
    std::atomic<int64_t> forgiven = 0;
    std::vector<FeatureLookup> features;
    for (size_t i = 0; i < tables_.size(); ++i) {
      TableView& view = is_merged ? tables_[i].after : tables_[i].before;
      view.forgiven_ids = &forgiven;
      const bool is_overlaid = !is_merged && tables_[i].overlay.size() > 0;
      features.push_back({&view, i % 2 ? Pooling::kMean : Pooling::kSum, offsets_[i].data(),
                          std::ssize(offsets_[i]) - 1, &outcome.rows[i * most * kMaxDim], kMaxDim,
                          is_overlaid ? &tables_[i].overlay : nullptr});
    }
    LookupRequest request{features, ids_.data(), weights_.empty() ? nullptr : weights_.data(),
                          policy_};
    if (ids_.size() % 2) request.ids = long_ids_.data();
    outcome.bad = look_up(request);
    outcome.forgiven = forgiven;
    return outcome;
  }

  std::mt19937 random_;
  BadIdPolicy policy_;
  std::deque<Table> tables_;
  std::deque<std::vector<int64_t>> offsets_;
  std::vector<int32_t> ids_;
  std::vector<int64_t> long_ids_;
  std::vector<float> weights_;
};

TEST(OverlaidLookupTest, EqualsALookupInTheMergedTables) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (int seed = 0; seed < 200; ++seed) {
      SCOPED_TRACE(testing::Message() << hwy::TargetName(target) << ", seed " << seed);
      RandomLookup lookup(seed);
      lookup.Check(PoolBags, ReferencePoolBags);
      lookup.Check(GatherRows, ReferenceGatherRows);
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace
}  // namespace regraft
