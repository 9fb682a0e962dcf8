#include "regraft/serving/repository/served_model.h"

#include <optional>
#include <set>
#include <utility>

#include "absl/strings/cord.h"
#include "regraft/serving/repository/model_config.h"
#include "regraft/sparse/embedding/bad_id_table.h"
#include "regraft/sparse/embedding/table_rows.h"
#include "regraft/swap/modules/tables.h"
#include "regraft/swap/request_fault.h"

namespace regraft::serving {

ServedModel::ServedModel(std::string name, std::string version, Model model,
                         std::shared_ptr<RowStore> store, std::shared_ptr<Workers> workers,
                         BatcherOptions options, absl::Duration max_inline)
    : name_(std::move(name)),
      version_(std::move(version)),
      model_(std::move(model)),
      store_(std::move(store)),
      inputs_(model_.signature()),
      metadata_(DescribeSignature(model_.signature())),
      shortcut_(store_ ? absl::ZeroDuration() : max_inline),  // A store may take seconds.
      batcher_(model_, std::move(workers), std::move(options)) {
  std::set<const std::atomic<int64_t>*> seen;  // Tied tables may share a count.
  for (const TableRef& table : ListTables(model_.module())) {
    refused_ids_.try_emplace(table.config.name);
    const std::atomic<int64_t>* forgiven = RowsOf(table.config.table).forgiven_ids;
    if (seen.insert(forgiven).second) forgiven_ids_.emplace(table.config.name, forgiven);
  }
}

void ServedModel::NoteFailure(const absl::Status& status) {
  if (const std::optional<absl::Cord> table = status.GetPayload(kBadIdTable)) {
    if (const auto count = refused_ids_.find(std::string(*table)); count != refused_ids_.end())
      ++count->second;
  }
  if (swap::IsRequestsFault(status) || absl::IsCancelled(status)) return;
  if (!failure_log_.IsDue()) return;
  Log("failed", {{"model", name_},
                 {"code", absl::StatusCodeToString(status.code())},
                 {"message", WithFieldNames(status.message())}});
}

VersionState ServedModel::State(bool is_served) const {
  VersionState state{name_, version_, is_served};
  for (const auto& [table, count] : refused_ids_) state.bad_ids[table] += count;
  for (const auto& [table, count] : forgiven_ids_) state.bad_ids[table] += *count;
  if (store_) state.store = store_->counts();
  return state;
}

}  // namespace regraft::serving
