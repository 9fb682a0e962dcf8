#include "regraft/serving/repository/served_model.h"

#include <optional>
#include <set>
#include <utility>

#include "absl/strings/cord.h"
#include "absl/time/clock.h"
#include "regraft/serving/repository/model_config.h"
#include "regraft/sparse/embedding/bad_id_table.h"
#include "regraft/sparse/embedding/table_rows.h"
#include "regraft/swap/modules/tables.h"
#include "regraft/swap/request_fault.h"

namespace regraft::serving {

ServedModel::ServedModel(Setting setting, Model model)
    : setting_(std::move(setting)),
      model_(std::move(model)),
      inputs_(model_.signature()),
      metadata_(DescribeModel(model_.signature(), model_.labels())),
      shortcut_(setting_.store ? absl::ZeroDuration()
                               : setting_.max_inline),  // A store may take seconds.
      batcher_(model_, setting_.workers, setting_.batching) {
  std::set<const std::atomic<int64_t>*> seen;  // Tied tables may share a count.
  for (const TableRef& table : ListTables(model_.module())) {
    refused_ids_->try_emplace(table.config.name);
    const std::atomic<int64_t>* forgiven = RowsOf(table.config.table).forgiven_ids;
    if (seen.insert(forgiven).second) forgiven_ids_.emplace(table.config.name, forgiven);
  }
}

std::shared_ptr<ServedModel> ServedModel::Succeed(Model model) {
  auto next = std::make_shared<ServedModel>(setting_, std::move(model));
  next->refused_ids_ = refused_ids_;
  next->NoteWaiting(waiting_);
  has_successor_ = true;
  return next;
}

void ServedModel::NoteFailure(const absl::Status& status) {
  if (const std::optional<absl::Cord> table = status.GetPayload(kBadIdTable)) {
    if (const auto count = refused_ids_->find(std::string(*table)); count != refused_ids_->end())
      ++count->second;
  }
  if (swap::IsRequestsFault(status) || absl::IsCancelled(status)) return;
  if (!failure_log_.IsDue()) return;
  Log("failed", {{"model", name()},
                 {"code", absl::StatusCodeToString(status.code())},
                 {"message", WithFieldNames(status.message())}});
}

VersionState ServedModel::State(bool is_served) const {
  VersionState state{name(), version(), is_served};
  for (const auto& [table, count] : *refused_ids_) state.bad_ids[table] += count;
  for (const auto& [table, count] : forgiven_ids_) state.bad_ids[table] += *count;
  if (setting_.store) state.store = setting_.store->counts();
  state.deltas = {model_.revision(), absl::Now() - absl::FromUnixMicros(written_), waiting_,
                  setting_.max_overlay_bytes};
  return state;
}

}  // namespace regraft::serving
