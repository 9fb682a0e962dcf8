#include "regraft/cuda/lookup.h"

#include <cstdint>
#include <deque>
#include <limits>
#include <optional>
#include <random>
#include <vector>

#include "gtest/gtest.h"
#include "regraft/cuda/table_upload.h"
#include "regraft/cuda/testing/kernel_test.h"
#include "regraft/sparse/kernels/reference_lookup.h"
#include "regraft/sparse/kernels/row_conversion.h"

namespace regraft::cuda {
namespace {

constexpr int64_t kRows = 13;
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

void ExpectNear(const std::vector<float>& actual, const std::vector<float>& expected) {
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t i = 0; i < actual.size(); ++i)
    ASSERT_NEAR(actual[i], expected[i], 1e-5) << "at " << i;
}

// Builds a collection and a request, and compares both lookups with the reference's.
class LookupTest : public KernelTest {
 protected:
  float Uniform() { return std::uniform_real_distribution<float>(-1, 1)(random_); }

  // Its rows are padded, and aligned to nothing.
  TableView NewTable(const RowEncoding& encoding, int64_t rows = kRows) {
    const int64_t stride = encoding.row_bytes() + 3;
    uint8_t* data = storage_.emplace_back(1 + rows * stride, 0xFF).data() + 1;
    std::vector<float> row(encoding.dim);
    for (int64_t r = 0; r < rows; ++r) {
      for (float& value : row) value = Uniform();
      CHECK_OK(EncodeRow(row.data(), encoding, data + r * stride));
    }
    return {.data = data, .rows = rows, .row_stride = stride, .encoding = encoding};
  }

  void AddFeature(const TableView& table, Pooling pooling,
                  const std::vector<std::vector<int64_t>>& bags) {
    outputs_.push_back({table, pooling});
    ids_.push_back(-7);  // Of a feature that nobody looks up.
    std::vector<int64_t>& offsets = offsets_.emplace_back(1, std::ssize(ids_));
    for (const std::vector<int64_t>& bag : bags) {
      ids_.insert(ids_.end(), bag.begin(), bag.end());
      offsets.push_back(std::ssize(ids_));
    }
    while (weights_.size() < ids_.size()) weights_.push_back(Uniform());
    input_.features.push_back({.offsets = offsets});
    input_.ids = ids_.data();
  }

  // Every length from 0 to 10, on either side of a multiple of the rows in flight.
  std::vector<std::vector<int64_t>> RandomBags(int64_t count = 11) {
    std::vector<std::vector<int64_t>> bags(count);
    for (int64_t b = 0; b < count; ++b) {
      for (int64_t i = 0; i < b * 7 % 11; ++i) bags[b].push_back(random_() % kRows);
    }
    return bags;
  }

  // The widest rows take more than one block.
  void AddEveryFormatAndDim() {
    for (const RowFormat format : {RowFormat::kFp32, RowFormat::kFp16, RowFormat::kBf16,
                                   RowFormat::kInt8, RowFormat::kInt4, RowFormat::kInt2}) {
      for (const RowLayout layout : {RowLayout::kFused, RowLayout::kTableBatched}) {
        if (!IsQuantized(format) && layout != RowLayout::kFused) continue;
        for (const int64_t dim : {128, 1, 3, 4, 8, 12, 20, 33, 1027, 2059}) {
          const TableView table = NewTable({format, layout, dim});
          AddFeature(table, Pooling::kSum, RandomBags());
          if (dim < 1000) AddFeature(table, Pooling::kMean, RandomBags());
        }
      }
    }
  }

  // Each feature's rows, by itself. Returns the first bad id.
  std::optional<BadId> RunReference(bool pooled, std::vector<std::vector<float>>& rows) {
    std::vector<FeatureLookup> features;
    for (size_t i = 0; i < outputs_.size(); ++i) {
      const HostFeatures::Feature& feature = input_.features[i];
      const int64_t dim = outputs_[i].table.encoding.dim;
      rows.emplace_back(dim * (pooled ? feature.num_bags() : feature.num_ids()));
      features.push_back({&outputs_[i].table, outputs_[i].pooling, feature.offsets.data(),
                          feature.num_bags(), rows.back().data(), dim});
    }
    const LookupRequest request{features, input_.ids, input_.weights, policy_};
    return pooled ? ReferencePoolBags(request) : ReferenceGatherRows(request);
  }

  std::optional<BadId> CheckPool(int64_t batch) {
    const Lookup lookup = Must(Lookup::Create(outputs_, policy_, stream_));
    const auto out = OnDevice(std::vector(batch * lookup.total_width(), kNan));
    stream_.counts = {};
    const PendingLookup pending = Must(lookup.Pool(input_, batch, out.data(), stream_));
    counts_ = stream_.counts;

    std::vector<std::vector<float>> rows;
    const std::optional<BadId> bad = RunReference(/*pooled=*/true, rows);
    EXPECT_EQ(Must(pending.FindBadId(input_, stream_)), bad);
    if (bad) return bad;
    std::vector<float> expected;
    for (int64_t sample = 0; sample < batch; ++sample) {
      for (int64_t i = 0; i < lookup.num_outputs(); ++i) {
        const int64_t bag = input_.shares_bags ? input_.features[i].bag_of_sample[sample] : sample;
        const auto row = rows[i].begin() + bag * lookup.width(i);
        expected.insert(expected.end(), row, row + lookup.width(i));
      }
    }
    ExpectNear(out.Read(), expected);
    return std::nullopt;
  }

  std::optional<BadId> CheckGather() {
    const Lookup lookup = Must(Lookup::Create(outputs_, policy_, stream_));
    std::vector<std::vector<float>> rows;
    const std::optional<BadId> bad = RunReference(/*pooled=*/false, rows);
    std::vector<DeviceArray<float>> arrays;
    std::vector<float*> out;
    for (const std::vector<float>& expected : rows) {
      out.push_back(arrays.emplace_back(std::vector(expected.size(), kNan), stream_).data());
    }
    stream_.counts = {};
    const PendingLookup pending = Must(lookup.Gather(input_, out, stream_));
    counts_ = stream_.counts;

    EXPECT_EQ(Must(pending.FindBadId(input_, stream_)), bad);
    for (size_t i = 0; !bad && i < rows.size(); ++i) ExpectNear(arrays[i].Read(), rows[i]);
    return bad;
  }

  void ExpectBothFind(int64_t batch, std::optional<BadId> bad) {
    EXPECT_EQ(CheckPool(batch), bad);
    EXPECT_EQ(CheckGather(), bad);
  }

  std::mt19937 random_;
  std::deque<std::vector<uint8_t>> storage_;
  std::vector<Lookup::Output> outputs_;
  BadIdPolicy policy_ = BadIdPolicy::kError;
  std::deque<std::vector<int64_t>> offsets_;
  std::vector<int64_t> ids_;
  std::vector<float> weights_;
  HostFeatures input_;
  TestStream::Counts counts_;  // Of the last lookup alone.
};

TEST_F(LookupTest, PoolsEveryFormatInOneLaunchWithoutWaiting) {
  AddEveryFormatAndDim();
  EXPECT_EQ(CheckPool(11), std::nullopt);
  EXPECT_EQ(counts_.uploads, 1);
  EXPECT_EQ(counts_.launches, 1);
  EXPECT_EQ(counts_.waits, 0);
}

TEST_F(LookupTest, GathersEveryFormatInOneLaunchWithoutWaiting) {
  AddEveryFormatAndDim();
  EXPECT_EQ(CheckGather(), std::nullopt);
  EXPECT_EQ(counts_.uploads, 1);
  EXPECT_EQ(counts_.launches, 1);
  EXPECT_EQ(counts_.waits, 0);
}

TEST_F(LookupTest, TakesWeightsAndInt32Ids) {
  AddEveryFormatAndDim();
  const std::vector<int32_t> narrow(ids_.begin(), ids_.end());
  input_.ids = narrow.data();
  input_.weights = weights_.data();
  ExpectBothFind(11, std::nullopt);
}

TEST_F(LookupTest, TakesNoIdsAndNoSamples) {
  const TableView table = NewTable({.dim = 4});
  AddFeature(table, Pooling::kMean, {{}, {}});
  AddFeature(table, Pooling::kSum, {{}, {}});
  ExpectBothFind(2, std::nullopt);
  for (HostFeatures::Feature& feature : input_.features) feature.offsets.remove_suffix(2);
  ExpectBothFind(0, std::nullopt);
}

TEST_F(LookupTest, CopiesSharedBagsToTheirSamples) {
  AddFeature(NewTable({.dim = 8}), Pooling::kSum, {{1, 2}});
  AddFeature(NewTable({.format = RowFormat::kInt4, .dim = 3}), Pooling::kMean, RandomBags(3));
  const std::vector<int64_t> first = {0, 0, 0, 0}, second = {2, 0, 2, 1};
  input_.features[0].bag_of_sample = first;
  input_.features[1].bag_of_sample = second;
  input_.shares_bags = true;
  EXPECT_EQ(CheckPool(4), std::nullopt);
  EXPECT_EQ(counts_.waits, 0);
}

TEST_F(LookupTest, FindsTheFirstBadId) {
  const TableView table = NewTable({.dim = 600});
  for (const int64_t id : {kRows, int64_t{-1}, (int64_t{1} << 32) + 1, INT64_MIN, INT64_MAX}) {
    outputs_.clear();
    input_.features.clear();
    AddFeature(table, Pooling::kSum, {{1}, {}, {2, 3}, {}});
    AddFeature(table, Pooling::kSum, {{}, {}, {0, 0, 0, 0, 1, id, 99}, {-5}});
    AddFeature(table, Pooling::kSum, {{77}, {}, {}, {88}});
    ExpectBothFind(4, BadId{.feature = 1, .bag = 2, .id = id});
  }
}

TEST_F(LookupTest, SkipsBadIdsOrReadsRowZero) {
  for (const RowFormat format : {RowFormat::kFp32, RowFormat::kInt8}) {
    const TableView table = NewTable({.format = format, .dim = 12});
    AddFeature(table, Pooling::kMean, {{1, 99, 2, -1, 3}, {kRows}, {4, 5}});
    AddFeature(table, Pooling::kSum, {{99, 99}, {6}, {7, -2}});
  }
  input_.weights = weights_.data();
  for (const BadIdPolicy policy : {BadIdPolicy::kSkip, BadIdPolicy::kRowZero}) {
    policy_ = policy;
    ExpectBothFind(3, std::nullopt);
  }
}

TEST_F(LookupTest, TakesPrunedIdsOnlyInTheTablesThatDo) {
  for (const RowFormat format : {RowFormat::kFp16, RowFormat::kInt4}) {
    TableView table = NewTable({.format = format, .dim = 12});
    table.pruned_ids = true;
    AddFeature(table, Pooling::kMean, {{1, -1, 2, -1, 3}, {-1}, {4, 5}});
    AddFeature(table, Pooling::kSum, {{-1, -1}, {6}, {7, -1}});
  }
  input_.weights = weights_.data();
  ExpectBothFind(3, std::nullopt);

  TableView table = outputs_[0].table;
  AddFeature(table, Pooling::kMean, {{}, {-1, -2, 1}, {kRows, -1}});
  table.pruned_ids = false;
  AddFeature(table, Pooling::kMean, {{1, -1}, {}, {}});
  input_.weights = weights_.data();
  ExpectBothFind(3, BadId{.feature = 4, .bag = 1, .id = -2});
  for (const BadIdPolicy policy : {BadIdPolicy::kSkip, BadIdPolicy::kRowZero}) {
    policy_ = policy;
    ExpectBothFind(3, std::nullopt);
  }
}

TEST_F(LookupTest, HasNoRowZeroInAnEmptyTable) {
  AddFeature(NewTable({.dim = 4}, /*rows=*/0), Pooling::kSum, {{}, {0}});
  policy_ = BadIdPolicy::kRowZero;
  ExpectBothFind(2, BadId{.feature = 0, .bag = 1, .id = 0});
  policy_ = BadIdPolicy::kSkip;
  ExpectBothFind(2, std::nullopt);
}

TEST_F(LookupTest, RefusesAFeatureWithAnotherBatchSize) {
  AddFeature(NewTable({.dim = 4}), Pooling::kSum, {{1}, {2}});
  const Lookup lookup = Must(Lookup::Create(outputs_, policy_, stream_));
  EXPECT_EQ(lookup.Pool(input_, 3, nullptr, stream_).status().message(),
            "the lookup needs 3 samples of each feature, but was given 2");
}

TEST_F(LookupTest, UploadsASharedTableOnce) {
  const TableView table = NewTable({.dim = 4});
  Must(Lookup::Create({{table}, {table, Pooling::kMean}}, policy_, stream_));
  EXPECT_EQ(stream_.counts.uploads, 2);  // The rows and the descriptors.
}

TEST_F(LookupTest, UploadsRowsInBatchesAndEndsThemWithZeros) {
  const TableView table = NewTable({.dim = 3});
  const Buffer rows = Must(UploadRows(table, stream_, /*batch_bytes=*/64));
  std::vector<float> actual((kRows + 1) * 4), expected(actual.size());
  for (int64_t i = 0; i < kRows * 4; ++i) {
    if (i % 4 < 3) expected[i] = ReferenceElement(table, i / 4, i % 4);
  }
  CHECK_OK(stream_.Download(rows.get(), actual.size() * sizeof(float), actual.data()));
  EXPECT_EQ(actual, expected);
  EXPECT_EQ(stream_.counts.uploads, 4);
}

}  // namespace
}  // namespace regraft::cuda
