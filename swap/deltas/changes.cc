#include "regraft/swap/deltas/changes.h"

#include <algorithm>
#include <cmath>
#include <string_view>
#include <utility>

#include "ATen/ops/arange.h"
#include "absl/container/flat_hash_map.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "regraft/graph/runtime/dtype.h"
#include "regraft/sparse/embedding/huge_pages.h"
#include "regraft/sparse/embedding/table_rows.h"
#include "regraft/sparse/host_tensor.h"
#include "regraft/sparse/kernels/row_conversion.h"
#include "regraft/swap/tensor_memory.h"

namespace regraft::swap {
namespace {

absl::Status Invalid(const auto&... words) {
  return absl::InvalidArgumentError(absl::StrCat(words...));
}

absl::Status NotFinite(const Given& given, std::string_view where) {
  return Invalid(where, "'", given.name, "' has a value that is not finite; repair the weights");
}

absl::Status Disagree(const Given& first, const Given& second) {
  if (first.name == second.name)
    return Invalid("'", first.name, "' differs from its own rows here; give it whole or as rows");
  return Invalid(
      "'", first.name, "' and '", second.name,
      "' are one weight in the model, but differ here; give the same values, or one name");
}

absl::StatusOr<at::Tensor> CheckedIds(const std::string& name, const at::Tensor& given,
                                      int64_t rows) {
  if (given.dim() != 1 || !IsIndexType(given.scalar_type()))
    return Invalid("'", name, ".ids' is ", DescribeTensor(given), "; give int64[n]");
  // A copy, which cannot change between the checks and the use.
  at::Tensor ids = given.to(at::kLong, /*non_blocking=*/false, /*copy=*/true);
  std::vector<int64_t> sorted(Elements<int64_t>(ids).begin(), Elements<int64_t>(ids).end());
  if (!std::ranges::is_sorted(sorted)) std::ranges::sort(sorted);
  if (!sorted.empty() && (sorted.front() < 0 || sorted.back() >= rows)) {
    return Invalid("id ", sorted.front() < 0 ? sorted.front() : sorted.back(),
                   " is out of range for '", name, "', which has ", rows,
                   " rows; a table that has grown needs a new export");
  }
  if (const auto twice = std::ranges::adjacent_find(sorted); twice != sorted.end())
    return Invalid("id ", *twice, " of '", name, "' is repeated; give each row once");
  return ids;
}

// Checks the shapes and the types, and makes the ids what Given promises.
absl::Status Fit(const Weight& weight, Given& given) {
  const std::string& name = given.name;
  std::vector<int64_t> sizes = weight.tensor.sizes().vec();
  if (weight.table && weight.dense_reader.empty()) sizes[1] = weight.table->dim();
  if (given.ids.defined()) {
    if (sizes.size() != 2)
      return Invalid("'", name, "' is no table; give it whole, under that name");
    if (weight.table && !weight.dense_reader.empty()) {
      return absl::FailedPreconditionError(absl::StrCat(
          "a traced operator also reads the table '", name, "', as '", weight.dense_reader,
          "', and would not see new rows; give it whole under its name, as export_delta's `whole` "
          "does"));
    }
    ABSL_ASSIGN_OR_RETURN(given.ids, CheckedIds(name, given.ids, sizes[0]));
    sizes[0] = given.ids.numel();
  }
  const bool takes_floats = weight.dense_reader.empty() || weight.tensor.is_floating_point();
  if (given.values.sizes() == sizes &&
      (takes_floats ? given.values.is_floating_point()
                    : given.values.dtype() == weight.tensor.dtype())) {
    return absl::OkStatus();
  }
  const bool is_width =
      sizes.size() == 2 && given.values.dim() == 2 && given.values.size(1) != sizes[1];
  return Invalid("'", name, given.ids.defined() ? ".rows" : "", "' has the wrong ",
                 given.values.sizes() == sizes ? "type"
                 : is_width                    ? "width"
                                               : "shape",
                 ": it is ", DescribeTensor(given.values), "; give ",
                 takes_floats ? "floats" : DTypeName(weight.tensor.scalar_type()),
                 " of the shape [", absl::StrJoin(sizes, ", "), "]");
}

// A weight's own name may end in ".ids" too.
absl::StatusOr<std::vector<Given>> PairUp(const std::map<std::string, at::Tensor>& tensors,
                                          const WeightNames& names) {
  std::vector<Given> all;
  for (const auto& [key, tensor] : tensors) {
    std::string_view name = key;
    if (names.Has(name) ||
        !(absl::ConsumeSuffix(&name, ".ids") || absl::ConsumeSuffix(&name, ".rows"))) {
      all.push_back({key, tensor});
      continue;
    }
    const auto ids = tensors.find(absl::StrCat(name, ".ids"));
    const auto rows = tensors.find(absl::StrCat(name, ".rows"));
    if (ids == tensors.end() || rows == tensors.end())
      return Invalid("it has only '", key, "'; give both '", name, ".ids' and '", name, ".rows'");
    if (key == ids->first) all.push_back({std::string(name), rows->second, ids->second});
  }
  return all;
}

absl::Status CheckMayChange(const Change& change) {
  const std::string& obstacle = change.weight->obstacle;
  return obstacle.empty() ? absl::OkStatus() : CannotChange(change.given[0].name, obstacle);
}

at::Tensor PartOf(const at::Tensor& weight, const Given& given) {
  return given.ids.defined() ? weight.index_select(0, given.ids) : weight;
}

}  // namespace

absl::StatusOr<std::vector<Change>> MatchChanges(const std::map<std::string, at::Tensor>& tensors,
                                                 const WeightNames& names,
                                                 std::set<std::string>& ignored) {
  ABSL_ASSIGN_OR_RETURN(std::vector<Given> all, PairUp(tensors, names));
  std::vector<Change> changes;
  absl::flat_hash_map<const Weight*, size_t> index_of;
  for (Given& given : all) {
    ABSL_ASSIGN_OR_RETURN(const Weight* weight, names.Find(given.name));
    if (!weight && given.values.is_floating_point()) ignored.insert(given.name);
    if (!weight) continue;
    ABSL_RETURN_IF_ERROR(Fit(*weight, given));
    if (given.values.numel() == 0) continue;
    const auto [entry, is_new] = index_of.try_emplace(weight, changes.size());
    if (is_new) changes.push_back({weight});
    changes[entry->second].given.push_back(std::move(given));
  }
  return changes;
}

absl::StatusOr<NewRows> EncodeRows(const Change& change) {
  ABSL_RETURN_IF_ERROR(CheckMayChange(change));
  const TableView table = RowsOf(*change.weight->table);
  int64_t count = 0;
  for (const Given& given : change.given) count += given.values.size(0);
  ABSL_ASSIGN_OR_RETURN(const std::shared_ptr<void> memory, AllocateZeros(count * table.row_bytes));
  NewRows fresh{.memory = memory};
  auto* out = static_cast<uint8_t*>(memory.get());
  absl::flat_hash_map<int64_t, std::pair<const Given*, const uint8_t*>> earlier;
  for (const Given& given : change.given) {
    const at::Tensor floats = given.values.to(at::kFloat);
    const auto* values = floats.const_data_ptr<float>();
    const at::Tensor ids = given.ids.defined() ? given.ids : at::arange(table.rows, at::kLong);
    for (const int64_t id : Elements<int64_t>(ids)) {
      const float* row = std::exchange(values, values + table.encoding.dim);
      if (!std::all_of(row, values, [](float value) { return std::isfinite(value); }))
        return NotFinite(given, absl::StrCat("row ", id, " of "));
      ABSL_RETURN_IF_ERROR(EncodeRow(row, table.encoding, out)).SetPrepend()
          << "row " << id << " of '" << given.name << "': ";
      if (change.given.size() > 1) {
        const auto [first, row_there] = earlier.try_emplace(id, &given, out).first->second;
        if (!std::equal(out, out + table.row_bytes, row_there)) return Disagree(*first, given);
        if (first != &given) continue;
      }
      fresh.rows.push_back({id, out});
      out += table.row_bytes;
    }
  }
  return fresh;
}

absl::StatusOr<at::Tensor> ChangedCopy(const Change& change) {
  const at::Tensor& old = change.weight->tensor;
  at::Tensor copy = old.clone();  // With the strides that a traced `view` may rely on.
  for (const Given& given : change.given) {
    const at::Tensor values = given.values.to(old.dtype());
    // An infinity that the export has, as in a mask, may stay.
    if (values.is_floating_point() && !AreSame(values, PartOf(old, given)) &&
        !values.to(at::kDouble)
             .isfinite()
             .logical_or(values.eq(PartOf(old, given)))
             .all()
             .item<bool>()) {
      return NotFinite(given, "");
    }
    if (given.ids.defined()) {
      copy.index_copy_(0, given.ids, values);
    } else {
      copy.copy_(values);
    }
  }
  for (const Given& given : absl::MakeSpan(change.given).first(change.given.size() - 1)) {
    if (!AreSame(PartOf(copy, given), given.values.to(old.dtype())))
      return Disagree(given, change.given.back());
  }
  if (AreSame(copy, old)) return at::Tensor();
  ABSL_RETURN_IF_ERROR(CheckMayChange(change));
  return copy;
}

}  // namespace regraft::swap
