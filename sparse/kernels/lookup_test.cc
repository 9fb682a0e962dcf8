#include "regraft/sparse/kernels/lookup.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <deque>
#include <limits>
#include <optional>
#include <random>
#include <vector>

// clang-format off: the targets must be chosen before Highway is included.
#include "regraft/third_party/highway/simd_targets.h"
#include "hwy/targets.h"
// clang-format on

#include "absl/status/status_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "regraft/sparse/kernels/reference_lookup.h"
#include "regraft/sparse/kernels/row_conversion.h"

namespace regraft {
namespace {

using ::testing::ElementsAre;
using ::testing::FloatNear;
using ::testing::NanSensitiveFloatEq;
using ::testing::Optional;
using ::testing::Pointwise;

constexpr float kUntouched = -77;

// Every format, in each of its layouts.
std::vector<RowEncoding> AllEncodings(int64_t dim) {
  using enum RowFormat;
  std::vector<RowEncoding> all;
  for (const RowFormat format : {kFp32, kFp16, kBf16, kInt8, kInt4, kInt2}) {
    all.push_back({format, RowLayout::kFused, dim});
    if (IsQuantized(format)) all.push_back({format, RowLayout::kTableBatched, dim});
  }
  return all;
}

// Bytes that end where an unreadable page begins.
class GuardedBytes {
 public:
  explicit GuardedBytes(int64_t size) {
    const int64_t page = sysconf(_SC_PAGESIZE);
    mapped_ = (size / page + 2) * page;
    base_ = static_cast<uint8_t*>(
        mmap(nullptr, mapped_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    EXPECT_EQ(mprotect(base_ + mapped_ - page, page, PROT_NONE), 0);
    data_ = base_ + mapped_ - page - size;
  }
  GuardedBytes(const GuardedBytes&) = delete;
  GuardedBytes& operator=(const GuardedBytes&) = delete;
  ~GuardedBytes() { munmap(base_, mapped_); }

  uint8_t* data() const { return data_; }

 private:
  int64_t mapped_;
  uint8_t* base_;
  uint8_t* data_;
};

// A seeded random request, whose tables and ids each end at an unreadable page.
class RandomLookup {
 public:
  RandomLookup(int seed, const std::vector<RowEncoding>& encodings, bool with_bad_ids)
      : random_(seed) {
    for (const RowEncoding& encoding : encodings) AddFeature(encoding, with_bad_ids);
    for (size_t f = 0; f < features_.size(); ++f) features_[f].offsets = offsets_[f].data();
    request_.features = features_;
    if (Between(0, 1)) {
      request_.ids = GuardedIds<int32_t>();
    } else {
      request_.ids = GuardedIds<int64_t>();
    }
    if (Between(0, 1)) request_.weights = weights_.data();
  }

  LookupRequest& request() { return request_; }

  // Runs both lookups, with the batch split in two, and compares them with the reference.
  void Check() {
    Check(PoolBags, ReferencePoolBags, kMaxBags, 1e-4f);
    Check(GatherRows, ReferenceGatherRows, max_ids_, 1e-6f);
  }

 private:
  static constexpr int64_t kMaxBags = 6;

  int64_t Between(int64_t low, int64_t high) {
    return std::uniform_int_distribution(low, high)(random_);
  }
  float Real() { return std::uniform_real_distribution(-1.0f, 1.0f)(random_); }

  const TableView& AddTable(const RowEncoding& encoding) {
    const int64_t rows = Between(1, 9);
    const int64_t stride = encoding.row_bytes() + Between(0, 5);
    uint8_t* data = memory_.emplace_back((rows - 1) * stride + encoding.row_bytes()).data();
    std::vector<float> values(encoding.dim);
    for (int64_t row = 0; row < rows; ++row) {
      for (float& value : values) value = Real();
      ABSL_EXPECT_OK(EncodeRow(values.data(), encoding, data + row * stride));
    }
    return tables_.emplace_back(TableView{data, rows, stride, encoding});
  }

  void AddFeature(const RowEncoding& encoding, bool with_bad_ids) {
    const TableView& table = AddTable(encoding);
    const int64_t bad[] = {-1, -2, table.rows, INT32_MAX, INT64_MIN, int64_t{1} << 32};
    const int64_t num_bags = Between(0, kMaxBags);
    std::vector<int64_t>& offsets = offsets_.emplace_back(1, std::ssize(ids_));
    for (int64_t bag = 0; bag < num_bags; ++bag) {
      for (int64_t n = Between(0, 9) == 0 ? 25 : Between(0, 3); n > 0; --n) {
        const bool is_bad = with_bad_ids && Between(0, 9) == 0;
        ids_.push_back(is_bad ? bad[Between(0, 5)] : Between(0, table.rows - 1));
        weights_.push_back(Real());
      }
      offsets.push_back(std::ssize(ids_));
    }
    max_ids_ = std::max(max_ids_, offsets.back() - offsets.front());
    const Pooling pooling = Between(0, 1) ? Pooling::kMean : Pooling::kSum;
    features_.push_back({.table = &table, .pooling = pooling, .num_bags = num_bags});
  }

  template <typename Id>
  const Id* GuardedIds() {
    auto* ids = reinterpret_cast<Id*>(memory_.emplace_back(ids_.size() * sizeof(Id)).data());
    std::ranges::transform(ids_, ids, [](int64_t id) { return static_cast<Id>(id); });
    return ids;
  }

  // Points the features at columns of a new matrix, with a gap after each.
  std::vector<float> NewOutput(int64_t rows) {
    int64_t width = 0;
    for (const TableView& table : tables_) width += table.encoding.dim + 1;
    std::vector<float> matrix((rows + 1) * width, kUntouched);
    float* out = matrix.data();
    for (FeatureLookup& feature : features_) {
      feature.out = out;
      feature.out_stride = width;
      out += feature.table->encoding.dim + 1;
    }
    return matrix;
  }

  void Check(decltype(PoolBags) kernel, decltype(ReferencePoolBags) reference, int64_t rows,
             float tolerance) {
    const std::vector<float> expected = NewOutput(rows);
    const std::optional<BadId> bad_id = reference(request_);
    const std::vector<float> whole = NewOutput(rows);
    ASSERT_EQ(kernel(request_, 0, kMaxBags), bad_id);
    if (bad_id) return;
    const auto near = [&](float a, float b) { return std::abs(a - b) <= tolerance; };
    if (!std::ranges::equal(whole, expected, near)) {  // The matcher is slow.
      ASSERT_THAT(whole, Pointwise(FloatNear(tolerance), expected));
    }

    const std::vector<float> split = NewOutput(rows);
    const int64_t middle = Between(0, kMaxBags);
    ASSERT_EQ(kernel(request_, middle, kMaxBags), std::nullopt);
    ASSERT_EQ(kernel(request_, 0, middle), std::nullopt);
    ASSERT_EQ(split, whole);
  }

  std::mt19937 random_;
  std::deque<GuardedBytes> memory_;
  std::deque<TableView> tables_;
  std::vector<FeatureLookup> features_;
  std::vector<std::vector<int64_t>> offsets_;
  std::vector<int64_t> ids_;
  std::vector<float> weights_;
  int64_t max_ids_ = 0;
  LookupRequest request_;
};

class LookupTest : public testing::TestWithParam<int64_t> {
 protected:
  void SetUp() override { hwy::SetSupportedTargetsForTest(GetParam()); }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }
};

INSTANTIATE_TEST_SUITE_P(EveryTarget, LookupTest,
                         testing::ValuesIn(hwy::SupportedAndGeneratedTargets()),
                         [](const auto& info) { return hwy::TargetName(info.param); });

TEST_P(LookupTest, MatchesTheReferenceInEveryFormatAndDim) {
  for (int dim = 1; dim <= 1100; dim += dim < 140 ? 1 : 191) {
    SCOPED_TRACE(dim);
    RandomLookup(dim, AllEncodings(dim), /*with_bad_ids=*/false).Check();
  }
}

TEST_P(LookupTest, MatchesTheReferenceUnderEveryPolicy) {
  using enum BadIdPolicy;
  for (int seed = 0; seed < 40; ++seed) {
    std::vector<RowEncoding> encodings = AllEncodings(1);
    std::mt19937 random(seed);
    std::ranges::shuffle(encodings, random);
    for (RowEncoding& encoding : encodings) encoding.dim = 1 + static_cast<int>(random() % 90);
    RandomLookup lookup(seed, encodings, /*with_bad_ids=*/true);
    for (const BadIdPolicy policy : {kError, kSkip, kRowZero}) {
      SCOPED_TRACE(testing::Message() << "seed " << seed << ", policy " << int{uint8_t(policy)});
      lookup.request().bad_ids = policy;
      lookup.request().pruned_ids = seed % 2 == 0;
      lookup.Check();
    }
  }
}

// The mean of one bag, in a table of dim 1.
struct OneBag {
  std::optional<BadId> Pool(std::vector<int64_t> ids, BadIdPolicy policy, bool pruned = false) {
    const TableView table{reinterpret_cast<const uint8_t*>(rows.data()), std::ssize(rows),
                          sizeof(float), RowEncoding{.dim = 1}};
    const int64_t offsets[] = {0, std::ssize(ids)};
    const FeatureLookup feature{&table, Pooling::kMean, offsets, 1, &mean, 1};
    return PoolBags({{&feature, 1}, ids.data(), nullptr, policy, pruned}, 0, 1);
  }

  std::vector<float> rows;
  float mean = kUntouched;
};

TEST_P(LookupTest, EachPolicyHasItsOwnMean) {
  OneBag bag{.rows = {2, 10}};
  EXPECT_THAT(bag.Pool({1, -1}, BadIdPolicy::kError), Optional(BadId{.id = -1}));
  EXPECT_EQ(bag.Pool({1, -1}, BadIdPolicy::kSkip), std::nullopt);
  EXPECT_EQ(bag.mean, 10);
  EXPECT_EQ(bag.Pool({1, -1}, BadIdPolicy::kRowZero), std::nullopt);
  EXPECT_EQ(bag.mean, 6);
  EXPECT_EQ(bag.Pool({1, -1}, BadIdPolicy::kError, /*pruned=*/true), std::nullopt);
  EXPECT_EQ(bag.mean, 5);
  EXPECT_EQ(bag.Pool({7}, BadIdPolicy::kSkip), std::nullopt);
  EXPECT_EQ(bag.mean, 0);
}

TEST_P(LookupTest, AnEmptyTableHasNoRowZero) {
  EXPECT_THAT(OneBag().Pool({3}, BadIdPolicy::kRowZero), Optional(BadId{.id = 3}));
}

TEST_P(LookupTest, KeepsSpecialFp16Values) {
  const uint16_t row[] = {0x7C00, 0xFC00, 0x7E00, 0x7BFF, 0x0001};
  const TableView table{reinterpret_cast<const uint8_t*>(row), 1, sizeof(row),
                        RowEncoding{.format = RowFormat::kFp16, .dim = 5}};
  const int64_t ids[] = {0};
  const int64_t offsets[] = {0, 1};
  std::vector<float> out(5);
  const FeatureLookup feature{&table, Pooling::kSum, offsets, 1, out.data(), 5};
  ASSERT_EQ(PoolBags({{&feature, 1}, ids}, 0, 1), std::nullopt);
  const float inf = std::numeric_limits<float>::infinity();
  EXPECT_THAT(out, ElementsAre(inf, -inf, NanSensitiveFloatEq(std::nanf("")), 65504, 0x1p-24f));
}

}  // namespace
}  // namespace regraft
