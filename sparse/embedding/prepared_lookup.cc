#include "regraft/sparse/embedding/prepared_lookup.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ATen/Parallel.h"
#include "ATen/core/Tensor.h"
#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "regraft/sparse/embedding/bad_id_table.h"
#include "regraft/sparse/embedding/deferred_checks.h"
#include "regraft/sparse/embedding/fetched_rows.h"
#include "regraft/sparse/embedding/parallel_lookup.h"
#include "regraft/sparse/embedding/row_updates.h"
#include "regraft/sparse/embedding/table_rows.h"
#include "regraft/sparse/host_tensor.h"

namespace regraft {
namespace {

constexpr int64_t kMinFloatsCopiedPerThread = 1 << 16;

absl::Status CheckTableNames(absl::Span<const TableConfig> tables) {
  if (tables.empty()) return absl::InvalidArgumentError("a collection needs at least one table");
  std::vector<std::string> names;
  for (const TableConfig& table : tables) names.push_back(table.name);
  const KeyList list(std::move(names));
  if (const std::optional<std::string_view> name = list.FirstDuplicate()) {
    return absl::InvalidArgumentError(
        absl::StrCat("two tables are named '", *name, "'; give each a name of its own"));
  }
  return absl::OkStatus();
}

absl::StatusOr<KeyList> NameOutputs(absl::Span<const TableConfig> tables) {
  absl::flat_hash_map<std::string_view, int> uses;
  for (const TableConfig& table : tables) {
    for (const std::string& feature : table.features) ++uses[feature];
  }
  std::vector<std::string> names;
  for (const TableConfig& table : tables) {
    for (const std::string& feature : table.features) {
      names.push_back(uses[feature] > 1 ? absl::StrCat(feature, "@", table.name) : feature);
    }
  }
  KeyList keys(std::move(names));
  if (const std::optional<std::string_view> key = keys.FirstDuplicate()) {
    return absl::InvalidArgumentError(absl::StrCat("two outputs would be named '", *key,
                                                   "'; list a feature only once in each table"));
  }
  return keys;
}

KeyList FeatureOfEachOutput(absl::Span<const TableConfig> tables) {
  std::vector<std::string> features;
  for (const TableConfig& table : tables) {
    features.insert(features.end(), table.features.begin(), table.features.end());
  }
  return features;
}

// Which of key `key`'s bags each sample takes.
absl::Span<const int64_t> BagOfEachSample(const KeyedJaggedTensor& input, int64_t key) {
  return Elements<int64_t>(input.inverse_indices())
      .subspan(key * input.batch_size(), input.batch_size());
}

// Whether the feature has many bags, all of the same ids and weights.
bool HasEqualBags(const FeatureLookup& feature, const at::Tensor& ids, const float* weights) {
  // With fewer bags, or with one id in each, copying a row saves nothing over looking it up.
  constexpr int64_t kMinBags = 8;
  if (feature.num_bags < kMinBags) return false;
  const int64_t* offsets = feature.offsets;
  const int64_t size = offsets[1] - offsets[0];
  const int64_t rest = offsets[feature.num_bags] - offsets[1];
  if (size < 2 || rest != size * (feature.num_bags - 1)) return false;
  const auto repeats = [&](const void* entries, int64_t bytes) {
    const char* first = static_cast<const char*>(entries) + offsets[0] * bytes;
    return std::memcmp(first, first + size * bytes, rest * bytes) == 0;
  };
  const auto differs = [&](int64_t begin, int64_t end) { return end - begin != size; };
  return repeats(ids.const_data_ptr(), ids.element_size()) &&
         (!weights || repeats(weights, sizeof(float))) &&
         std::adjacent_find(offsets, offsets + feature.num_bags, differs) ==
             offsets + feature.num_bags;
}

std::string DescribeBag(const KeyedJaggedTensor& input, int64_t key, int64_t bag) {
  if (!input.has_inverse_indices()) return absl::StrCat("sample ", bag);
  const absl::Span<const int64_t> bags = BagOfEachSample(input, key);
  const auto sample = std::ranges::find(bags, bag);
  if (sample == bags.end()) return absl::StrCat("bag ", bag);
  return absl::StrCat("sample ", sample - bags.begin(), " (bag ", bag, ")");
}

}  // namespace

absl::StatusOr<std::shared_ptr<const PreparedLookup>> PreparedLookup::Create(
    std::vector<TableConfig> tables, LookupOptions options) {
  ABSL_RETURN_IF_ERROR(CheckTableNames(tables));
  for (TableConfig& table : tables) {
    if (table.features.empty()) table.features = {table.name};
  }
  ABSL_ASSIGN_OR_RETURN(KeyList output_keys, NameOutputs(tables));
  std::shared_ptr<PreparedLookup> lookup(
      new PreparedLookup(std::move(tables), std::move(options), std::move(output_keys)));
  ABSL_RETURN_IF_ERROR(lookup->ReachTables());
  return lookup;
}

absl::Status PreparedLookup::ReachTables() {
  const auto remote = std::ranges::find_if(
      tables_, [](const TableConfig& config) { return !config.table.store_key().empty(); });
  if (remote != tables_.end()) {
    if (!options_.store || !options_.device.is_cpu()) {
      return absl::FailedPreconditionError(
          absl::StrCat("table '", remote->name, "' was published to a store; ",
                       options_.store ? "such tables are pooled on the CPU, so run there"
                                      : "name it with LoadOptions::store"));
    }
    for (const Output& output : outputs_) store_keys_.push_back(output.config->table.store_key());
  }
  if (options_.device.is_cpu()) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(const DeviceBackend* backend, DeviceBackend::For(options_.device));
  ABSL_ASSIGN_OR_RETURN(device_, backend->Prepare(tables_, options_.bad_ids, options_.device));
  return absl::OkStatus();
}

PreparedLookup::PreparedLookup(std::vector<TableConfig> tables, LookupOptions options,
                               KeyList output_keys)
    : tables_(std::move(tables)),
      options_(std::move(options)),
      output_keys_(std::move(output_keys)),
      binder_(FeatureOfEachOutput(tables_)) {
  for (const TableConfig& config : tables_) {
    const EmbeddingTable& table = config.table;
    const int64_t count = std::ssize(config.features);
    outputs_.insert(outputs_.end(), count, {&config, config.pooling, RowsOf(table)});
    output_widths_.insert(output_widths_.end(), count, table.dim());
    total_width_ += count * table.dim();
  }
}

absl::StatusOr<at::Tensor> PreparedLookup::Pool(const KeyedJaggedTensor& input,
                                                bool weighted) const {
  ABSL_ASSIGN_OR_RETURN(Call call, Bind(input));
  if (weighted) {
    if (!input.has_weights()) {
      return absl::InvalidArgumentError(
          "the collection is weighted, but the features have no weights; give one for each id");
    }
    call.weights = Elements<float>(input.weights()).data();
  }
  ABSL_ASSIGN_OR_RETURN(const int64_t batch, CountSamples(call));
  if (!device_) {
    return input.has_inverse_indices() ? PoolSharedBags(call) : PoolSamples(call, batch);
  }
  ABSL_ASSIGN_OR_RETURN(DeviceLookup::Result result,
                        device_->Pool(input, call.binding->positions, batch, weighted));
  ABSL_RETURN_IF_ERROR(DeferBadIdCheck(result, call));
  return result.tensors[0];
}

absl::StatusOr<std::vector<JaggedTensor>> PreparedLookup::Gather(
    const KeyedJaggedTensor& input) const {
  ABSL_ASSIGN_OR_RETURN(Call call, Bind(input));
  std::vector<JaggedTensor> results;
  results.reserve(outputs_.size());
  if (device_) {
    ABSL_ASSIGN_OR_RETURN(DeviceLookup::Result result,
                          device_->Gather(input, call.binding->positions));
    ABSL_RETURN_IF_ERROR(DeferBadIdCheck(result, call));
    for (size_t i = 0; i < outputs_.size(); ++i) {
      const JaggedTensor ids = input[call.binding->positions[i]];
      results.push_back(JaggedTensor::Unchecked(result.tensors[i], ids.lengths(), ids.offsets()));
    }
    return results;
  }
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const JaggedTensor ids = input[call.binding->positions[i]];
    ABSL_ASSIGN_OR_RETURN(at::Tensor rows,
                          TryNewHostTensor({ids.values().numel(), output_widths_[i]}, at::kFloat));
    call.features[i].out = MutableElements<float>(rows).data();
    call.features[i].out_stride = output_widths_[i];
    results.push_back(JaggedTensor::Unchecked(std::move(rows), ids.lengths(), ids.offsets()));
  }
  ABSL_RETURN_IF_ERROR(Run(GatherBatch, call));
  return results;
}

absl::StatusOr<PreparedLookup::Call> PreparedLookup::Bind(const KeyedJaggedTensor& input) const {
  if (!IsIndexType(input.values().scalar_type())) {
    return absl::InvalidArgumentError(
        absl::StrCat("ids must be int32 or int64; got ", DescribeTensor(input.values())));
  }
  Call call{.input = input};
  ABSL_ASSIGN_OR_RETURN(call.binding, binder_.Bind(input.keys()));
  const int64_t* offsets = Elements<int64_t>(input.offsets()).data();
  call.features.reserve(outputs_.size());
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const int64_t key = call.binding->positions[i];
    call.features.push_back({.table = &outputs_[i].table,
                             .pooling = outputs_[i].pooling,
                             .offsets = offsets + input.first_bag(key),
                             .num_bags = input.stride(key)});
  }
  if (const RowUpdates* updates = RowUpdates::Current()) {
    for (size_t i = 0; i < outputs_.size(); ++i) {
      call.features[i].overlay =
          updates->Find(outputs_[i].table, store_keys_.empty() ? "" : store_keys_[i]);
    }
  }
  return call;
}

absl::StatusOr<int64_t> PreparedLookup::CountSamples(const Call& call) const {
  if (!call.input.variable_stride() || call.input.has_inverse_indices()) {
    return call.input.batch_size();
  }
  const int64_t batch = call.features[0].num_bags;
  for (size_t i = 0; i < outputs_.size(); ++i) {
    if (call.features[i].num_bags == batch) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("feature '", binder_.features()[0], "' has ", batch, " bags but '",
                     binder_.features()[i], "' has ", call.features[i].num_bags,
                     "; give inverse indices that map each sample to its bags"));
  }
  return batch;
}

// Each sample has its own bags, which are pooled straight into the result. If a feature's are all
// equal, the first sample's row is copied to the others.
absl::StatusOr<at::Tensor> PreparedLookup::PoolSamples(Call& call, int64_t batch) const {
  ABSL_ASSIGN_OR_RETURN(at::Tensor result, TryNewHostTensor({batch, total_width_}, at::kFloat));
  float* out = MutableElements<float>(result).data();
  std::vector<size_t> pooled_once;
  for (size_t i = 0; i < outputs_.size(); ++i) {
    FeatureLookup& feature = call.features[i];
    if (options_.pools_equal_bags_once &&
        HasEqualBags(feature, call.input.values(), call.weights)) {
      feature.num_bags = 1;
      pooled_once.push_back(i);
    }
    feature.out = out;
    feature.out_stride = total_width_;
    if (batch > 0) out += output_widths_[i];
  }
  ABSL_RETURN_IF_ERROR(Run(PoolBatch, call));
  if (pooled_once.empty()) return result;
  at::parallel_for(1, batch, kMinFloatsCopiedPerThread / total_width_ + 1,
                   [&](int64_t begin, int64_t end) {
                     for (int64_t sample = begin; sample < end; ++sample) {
                       for (const size_t i : pooled_once) {
                         float* first = call.features[i].out;
                         std::copy_n(first, output_widths_[i], first + sample * total_width_);
                       }
                     }
                   });
  return result;
}

// Each bag is pooled once, and then copied to every sample that takes it.
absl::StatusOr<at::Tensor> PreparedLookup::PoolSharedBags(Call& call) const {
  int64_t size = 0;
  for (size_t i = 0; i < outputs_.size(); ++i) {
    size += call.features[i].num_bags * output_widths_[i];
  }
  ABSL_ASSIGN_OR_RETURN(at::Tensor pooled, TryNewHostTensor({size}, at::kFloat));
  float* next = MutableElements<float>(pooled).data();
  for (size_t i = 0; i < outputs_.size(); ++i) {
    call.features[i].out = next;
    call.features[i].out_stride = output_widths_[i];
    next += call.features[i].num_bags * output_widths_[i];
  }
  ABSL_RETURN_IF_ERROR(Run(PoolBatch, call));

  const int64_t batch = call.input.batch_size();
  ABSL_ASSIGN_OR_RETURN(at::Tensor result, TryNewHostTensor({batch, total_width_}, at::kFloat));
  float* rows = MutableElements<float>(result).data();
  const int64_t* inverse = Elements<int64_t>(call.input.inverse_indices()).data();
  const int64_t grain = kMinFloatsCopiedPerThread / total_width_ + 1;
  at::parallel_for(0, batch, grain, [&](int64_t begin, int64_t end) {
    float* out = rows + begin * total_width_;
    for (int64_t sample = begin; sample < end; ++sample) {
      for (size_t i = 0; i < outputs_.size(); ++i) {
        const int64_t bag = inverse[call.binding->positions[i] * batch + sample];
        out = std::copy_n(call.features[i].out + bag * output_widths_[i], output_widths_[i], out);
      }
    }
  });
  return result;
}

absl::Status PreparedLookup::Run(Kernel kernel, const Call& call) const {
  LookupRequest request{
      .features = call.features, .weights = call.weights, .bad_ids = options_.bad_ids};
  VisitIndices(call.input.values(), [&](auto ids) { request.ids = ids.data(); });
  std::unique_ptr<const FetchedRows> fetched;
  if (!store_keys_.empty()) {
    ABSL_ASSIGN_OR_RETURN(fetched, FetchedRows::Fetch(*options_.store, request, store_keys_));
  }
  const std::optional<BadId> bad = kernel(fetched ? fetched->request() : request);
  return bad ? BadIdError(*bad, call.input, *call.binding) : absl::OkStatus();
}

absl::Status PreparedLookup::DeferBadIdCheck(DeviceLookup::Result& result, const Call& call) const {
  return DeferredChecks::Add([self = shared_from_this(), find = std::move(result.find_bad_id),
                              input = call.input, binding = call.binding]() -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(const std::optional<BadId> bad, find());
    return bad ? self->BadIdError(*bad, input, *binding) : absl::OkStatus();
  });
}

absl::Status PreparedLookup::BadIdError(const BadId& bad, const KeyedJaggedTensor& input,
                                        const FeatureBinder::Binding& binding) const {
  const Output& output = outputs_[bad.feature];
  absl::Status error = absl::InvalidArgumentError(absl::StrCat(
      "id ", bad.id, " of feature '", binder_.features()[bad.feature], "' in ",
      DescribeBag(input, binding.positions[bad.feature], bad.bag), " is out of range for table '",
      output.config->name, "', which has ", output.table.rows,
      " rows; map ids to rows as in training, or set the bad-id policy to skip or row0"));
  error.SetPayload(kBadIdTable, absl::Cord(output.config->name));
  return error;
}

}  // namespace regraft
