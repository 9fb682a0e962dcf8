// Managed collision gives each frequent raw id a table row of its own, and lets all others share
// one. Training learns the mapping; these modules only apply it.

#ifndef REGRAFT_SPARSE_MODULES_MANAGED_COLLISION_H_
#define REGRAFT_SPARSE_MODULES_MANAGED_COLLISION_H_

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ATen/core/Tensor.h"
#include "absl/status/statusor.h"
#include "regraft/sparse/jagged_tensor.h"
#include "regraft/sparse/key_list.h"
#include "regraft/sparse/keyed_jagged_tensor.h"

namespace regraft {

// One table's mapping: TorchRec's MCHManagedCollisionModule. Immutable and thread-safe.
class ManagedCollisionModule {
 public:
  // Both tensors are int64 [table rows] on the CPU, and raw id `sorted_raw_ids[i]` has the row
  // `rows[i]`. INT64_MAX marks a free slot.
  //
  // With `input_modulus`, an id is first reduced as by `torch.remainder`. TorchRec allows any
  // function there; apply another kind to the ids beforehand.
  static absl::StatusOr<ManagedCollisionModule> Create(
      const at::Tensor& sorted_raw_ids, const at::Tensor& rows,
      std::optional<int64_t> input_modulus = std::nullopt);

  // The id's own row, or else the table's last.
  int64_t RowOf(int64_t raw_id) const;

  // Turns int32 or int64 raw ids into int64 rows.
  absl::StatusOr<JaggedTensor> Forward(const JaggedTensor& feature) const;

  const at::Tensor& sorted_raw_ids() const { return sorted_raw_ids_; }
  const at::Tensor& rows() const { return rows_; }
  std::optional<int64_t> input_modulus() const { return input_modulus_; }
  int64_t num_rows() const { return rows_.numel(); }

 private:
  ManagedCollisionModule(at::Tensor sorted_raw_ids, at::Tensor rows,
                         std::optional<int64_t> input_modulus)
      : sorted_raw_ids_(std::move(sorted_raw_ids)),
        rows_(std::move(rows)),
        input_modulus_(input_modulus) {}

  at::Tensor sorted_raw_ids_;
  at::Tensor rows_;
  std::optional<int64_t> input_modulus_;
};

struct ManagedCollisionTable {
  std::string name;
  // With none, it serves the feature of its own name.
  std::vector<std::string> features;
  ManagedCollisionModule module;
};

// The mappings of several tables. Immutable and thread-safe.
class ManagedCollisionCollection {
 public:
  // A feature can be in only one table, since it gets only one list of rows.
  static absl::StatusOr<ManagedCollisionCollection> Create(
      std::vector<ManagedCollisionTable> tables);

  // Gives features(), found by name and remapped. Weights, strides and inverse indices are kept.
  absl::StatusOr<KeyedJaggedTensor> Forward(const KeyedJaggedTensor& features) const;

  // As given, except that every table lists its features.
  const std::vector<ManagedCollisionTable>& tables() const { return tables_; }
  // Ordered by table, then by that table's features.
  const KeyList& features() const { return features_; }

 private:
  ManagedCollisionCollection(std::vector<ManagedCollisionTable> tables, KeyList features)
      : tables_(std::move(tables)), features_(std::move(features)) {}

  std::vector<ManagedCollisionTable> tables_;
  KeyList features_;
};

}  // namespace regraft

#endif  // REGRAFT_SPARSE_MODULES_MANAGED_COLLISION_H_
