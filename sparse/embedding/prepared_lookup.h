#ifndef REGRAFT_SPARSE_EMBEDDING_PREPARED_LOOKUP_H_
#define REGRAFT_SPARSE_EMBEDDING_PREPARED_LOOKUP_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "ATen/core/Tensor.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "regraft/sparse/embedding/device_lookup.h"
#include "regraft/sparse/embedding/feature_binder.h"
#include "regraft/sparse/embedding/table_config.h"
#include "regraft/sparse/jagged_tensor.h"
#include "regraft/sparse/kernels/lookup_request.h"
#include "regraft/sparse/kernels/row_encoding.h"
#include "regraft/sparse/key_list.h"
#include "regraft/sparse/keyed_jagged_tensor.h"

namespace regraft {

// A collection's tables, checked and described to the kernels once, and then looked up any number
// of times from any thread. The collections reach rows only through this class, so it alone knows
// where they are stored and what device does the work.
//
// It has one output for each feature of each table, in that order.
class PreparedLookup : public std::enable_shared_from_this<PreparedLookup> {
 public:
  static absl::StatusOr<std::shared_ptr<const PreparedLookup>> Create(
      std::vector<TableConfig> tables, LookupOptions options);

  const std::vector<TableConfig>& tables() const { return tables_; }
  const LookupOptions& options() const { return options_; }
  const KeyList& output_keys() const { return output_keys_; }
  const std::vector<int64_t>& output_widths() const { return output_widths_; }

  // float32 [batch, sum of the widths].
  absl::StatusOr<at::Tensor> Pool(const KeyedJaggedTensor& input, bool weighted) const;

  // For each output, float32 [ids, width] in its feature's bags.
  absl::StatusOr<std::vector<JaggedTensor>> Gather(const KeyedJaggedTensor& input) const;

 private:
  struct Output {
    const TableConfig* config;
    Pooling pooling;  // The config's, kept here so that a call need not load that.
    TableView table;
  };

  // One request on its way to the kernels.
  struct Call {
    const KeyedJaggedTensor& input;
    std::shared_ptr<const FeatureBinder::Binding> binding;
    std::vector<FeatureLookup> features;  // One per output.
    const float* weights = nullptr;
  };

  PreparedLookup(std::vector<TableConfig> tables, LookupOptions options, KeyList output_keys);

  absl::Status ReachTables();

  // Fills in everything but where the rows go.
  absl::StatusOr<Call> Bind(const KeyedJaggedTensor& input) const;

  absl::StatusOr<int64_t> CountSamples(const Call& call) const;
  absl::StatusOr<at::Tensor> PoolSamples(Call& call, int64_t batch) const;
  absl::StatusOr<at::Tensor> PoolSharedBags(Call& call) const;

  using Kernel = std::optional<BadId> (*)(const LookupRequest&);
  absl::Status Run(Kernel kernel, const Call& call) const;
  absl::Status DeferBadIdCheck(DeviceLookup::Result& result, const Call& call) const;
  absl::Status BadIdError(const BadId& bad, const KeyedJaggedTensor& input,
                          const FeatureBinder::Binding& binding) const;

  std::vector<TableConfig> tables_;
  LookupOptions options_;
  KeyList output_keys_;
  FeatureBinder binder_;
  std::vector<Output> outputs_;
  std::vector<int64_t> output_widths_;
  int64_t total_width_ = 0;
  std::vector<std::string_view> store_keys_;    // One per output, or none if all tables are local.
  std::unique_ptr<const DeviceLookup> device_;  // Null on the CPU.
};

}  // namespace regraft

#endif  // REGRAFT_SPARSE_EMBEDDING_PREPARED_LOOKUP_H_
