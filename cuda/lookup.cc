#include "regraft/cuda/lookup.h"

#include <cstdint>
#include <map>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "regraft/cuda/copies.h"
#include "regraft/cuda/kernels/grid.h"
#include "regraft/cuda/staging.h"
#include "regraft/cuda/table_upload.h"

namespace regraft::cuda {
namespace {

// Equal for two views of the same rows.
auto Identity(const TableView& table) {
  const RowEncoding& encoding = table.encoding;
  return std::tuple(table.data, table.rows, table.row_stride, encoding.format, encoding.layout,
                    encoding.dim);
}

absl::Status CheckCount(int64_t count, int64_t expected, const char* what) {
  if (count == expected) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("the lookup needs ", expected, " ", what, ", but was given ", count));
}

}  // namespace

absl::StatusOr<std::optional<BadId>> PendingLookup::FindBadId(const HostFeatures& input,
                                                              Stream& stream) const {
  ABSL_ASSIGN_OR_RETURN(std::optional<int64_t> place, ReadErrorRecord(errors_, stream));
  if (!place) return std::nullopt;
  for (int64_t i = 0; i < std::ssize(input.features); ++i) {
    const HostFeatures::Feature& feature = input.features[i];
    if (*place >= feature.num_ids()) {
      *place -= feature.num_ids();
      continue;
    }
    const int64_t position = feature.offsets.front() + *place;
    const FeatureLookup bags{.offsets = feature.offsets.data(), .num_bags = feature.num_bags()};
    const auto read = [&](const auto* ids) -> int64_t { return ids[position]; };
    return BadId{.feature = i, .bag = bags.BagOf(position), .id = std::visit(read, input.ids)};
  }
  return absl::InternalError("the device reported an id that the request does not have");
}

absl::StatusOr<Lookup> Lookup::Create(absl::Span<const Output> outputs, BadIdPolicy bad_ids,
                                      Stream& stream) {
  Lookup lookup;
  std::map<decltype(Identity({})), const std::byte*> uploaded;
  for (const Output& output : outputs) {
    const auto [rows, is_new] = uploaded.try_emplace(Identity(output.table));
    if (is_new) {
      ABSL_ASSIGN_OR_RETURN(lookup.buffers_.emplace_back(), UploadRows(output.table, stream));
      rows->second = lookup.buffers_.back().get();
    }
    lookup.tables_.push_back(DescribeTable(output.table, output.pooling, bad_ids));
    lookup.tables_.back().data = rows->second;
    lookup.total_width_ += output.table.encoding.dim;
  }
  Staging staging;
  staging.Add(lookup.tables_, &lookup.device_tables_);
  ABSL_ASSIGN_OR_RETURN(lookup.buffers_.emplace_back(), staging.Upload(stream));
  ABSL_RETURN_IF_ERROR(stream.Wait());
  return lookup;
}

absl::StatusOr<PendingLookup> Lookup::Pool(const HostFeatures& input, int64_t batch, float* out,
                                           Stream& stream) const {
  ABSL_RETURN_IF_ERROR(CheckCount(std::ssize(input.features), num_outputs(), "features"));
  for (const HostFeatures::Feature& feature : input.features) {
    const int64_t samples =
        input.shares_bags ? std::ssize(feature.bag_of_sample) : feature.num_bags();
    ABSL_RETURN_IF_ERROR(CheckCount(samples, batch, "samples of each feature"));
  }
  if (input.shares_bags) return PoolSharedBags(input, batch, out, stream);

  std::vector<DeviceFeature> features;
  features.reserve(num_outputs());
  for (int64_t i = 0; i < num_outputs(); ++i) {
    features.push_back({.out = out, .out_rows = batch, .out_stride = total_width_});
    if (batch > 0) out += width(i);
  }
  return Launch<PoolRow>(input, std::move(features), stream);
}

absl::StatusOr<PendingLookup> Lookup::PoolSharedBags(const HostFeatures& input, int64_t batch,
                                                     float* out, Stream& stream) const {
  constexpr int64_t kFloat = sizeof(float);
  int64_t size = 0;
  for (int64_t i = 0; i < num_outputs(); ++i) size += input.features[i].num_bags() * width(i);
  ABSL_ASSIGN_OR_RETURN(const Buffer pooled, stream.Allocate(size * kFloat));

  std::vector<DeviceFeature> features;
  std::vector<Rectangle> copies;
  auto* bags = reinterpret_cast<float*>(pooled.get());
  for (int64_t i = 0; i < num_outputs(); ++i) {
    const HostFeatures::Feature& feature = input.features[i];
    features.push_back({.out = bags, .out_rows = feature.num_bags(), .out_stride = width(i)});
    copies.push_back({.from = bags,
                      .from_stride = width(i) * kFloat,
                      .from_rows = feature.bag_of_sample,
                      .to = out,
                      .to_stride = total_width_ * kFloat,
                      .rows = batch,
                      .row_bytes = width(i) * kFloat});
    bags += feature.num_bags() * width(i);
    if (batch > 0) out += width(i);
  }
  ABSL_ASSIGN_OR_RETURN(PendingLookup pending, Launch<PoolRow>(input, std::move(features), stream));
  ABSL_RETURN_IF_ERROR(CopyRectangles(copies, stream));
  return pending;
}

absl::StatusOr<PendingLookup> Lookup::Gather(const HostFeatures& input,
                                             absl::Span<float* const> out, Stream& stream) const {
  ABSL_RETURN_IF_ERROR(CheckCount(std::ssize(input.features), num_outputs(), "features"));
  ABSL_RETURN_IF_ERROR(CheckCount(std::ssize(out), num_outputs(), "outputs"));
  std::vector<DeviceFeature> features;
  features.reserve(num_outputs());
  for (int64_t i = 0; i < num_outputs(); ++i) {
    features.push_back(
        {.out = out[i], .out_rows = input.features[i].num_ids(), .out_stride = width(i)});
  }
  return Launch<GatherRow>(input, std::move(features), stream);
}

template <typename Row>
absl::StatusOr<PendingLookup> Lookup::Launch(const HostFeatures& input,
                                             std::vector<DeviceFeature> features,
                                             Stream& stream) const {
  LookupKernel<Row> kernel{.tables = device_tables_, .num_features = num_outputs()};
  Staging staging;
  staging.AddErrorRecord(&kernel.errors);
  staging.Add(features, &kernel.features);

  // Only the features that are looked up are sent, since a request may have many more.
  int64_t place = 0;
  for (int64_t i = 0; i < num_outputs(); ++i) {
    const HostFeatures::Feature& source = input.features[i];
    const int64_t first = source.offsets.front();
    const int64_t count = source.num_ids();
    DeviceFeature& feature = features[i];
    feature.first_place = std::exchange(place, place + count);
    feature.first_thread = kernel.threads;
    // Whole warps, so that none has to run the loops of two formats.
    kernel.threads += RoundUp(feature.out_rows * tables_[i].chunks, kThreadsPerWarp);
    if constexpr (std::is_same_v<Row, PoolRow>) {
      feature.offsets_base = first;
      staging.Add(source.offsets, &feature.offsets);
      if (input.weights) staging.Add(absl::Span(input.weights + first, count), &feature.weights);
    }
    feature.ids.is_int64 = std::holds_alternative<const int64_t*>(input.ids);
    std::visit([&](auto* ids) { staging.Add(absl::Span(ids + first, count), &feature.ids.data); },
               input.ids);
  }

  ABSL_ASSIGN_OR_RETURN(Buffer staged, staging.Upload(stream));
  ABSL_RETURN_IF_ERROR(stream.Launch(kernel));
  return PendingLookup(std::move(staged), kernel.errors);
}

}  // namespace regraft::cuda
