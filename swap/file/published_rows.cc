#include "regraft/swap/file/published_rows.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "regraft/serialization/model_file/reader.h"
#include "regraft/sparse/embedding/table_rows.h"
#include "regraft/swap/file/identity.h"

namespace regraft::swap {
namespace {

// Rows under one key that a file needs: a table as it was published, or a patch of it.
struct StoredRows {
  std::string key;
  int64_t count;
  std::string user;  // The file, as the store knows it for this key.
};

std::vector<StoredRows> ListStoredRows(const EmbeddingTable& table, const Lineage& lineage) {
  const std::string& user = lineage.store_user;
  std::vector<StoredRows> stored = {{table.store_key(), table.rows(), user}};
  if (const auto found = lineage.patches.find(table.store_key()); found != lineage.patches.end()) {
    for (const auto& [key, rows] : found->second.parts)
      stored.push_back({key, rows, key.starts_with(user) ? "" : user});
  }
  return stored;
}

absl::Status Send(absl::Span<const RowOverlay::Row> rows, int64_t row_bytes, const std::string& key,
                  RowStore& store) {
  const size_t step = model_file::CheckedPass::kDefaultChunkBytes / row_bytes + 1;
  for (size_t first = 0; first < rows.size(); first += step) {
    std::string bytes;
    for (const RowOverlay::Row& row : rows.subspan(first, step))
      bytes.append(reinterpret_cast<const char*>(row.bytes), row_bytes);
    ABSL_RETURN_IF_ERROR(store.Write(key, first, row_bytes, bytes));
  }
  return store.Retain(key, "");
}

absl::Status FoldTable(const TableRef& ref, const std::string& key, Lineage& lineage,
                       SaveReport& report) {
  const EmbeddingTable& table = ref.config.table;
  RowStore& store = *ref.options->store;
  const RowOverlay* overlay = lineage.updates.Find(RowsOf(table), table.store_key());
  const std::vector<RowOverlay::Row> rows =
      overlay ? overlay->Sorted() : std::vector<RowOverlay::Row>();
  if (overlay) {
    Patches& patches = lineage.patches[table.store_key()];
    ABSL_ASSIGN_OR_RETURN(patches, patches.With(rows, key));
  }
  for (const StoredRows& shared : ListStoredRows(table, lineage)) {
    if (shared.key == key) continue;
    ABSL_RETURN_IF_ERROR(store.Retain(shared.key, shared.user));
  }
  if (!overlay) return absl::OkStatus();
  const uint64_t bytes = rows.size() * overlay->row_bytes();
  report.converted.push_back({{JoinPath(ref.module_path, ref.config.name)},
                              table.format(),
                              table.format(),
                              bytes,
                              bytes,
                              {},
                              /*published=*/true});
  return Send(rows, overlay->row_bytes(), key, store);
}

bool Mentions(const model_file::ModuleEntry& module, const std::string& store_key) {
  return absl::StrContains(module.metadata.value_or(""), store_key) ||
         std::ranges::any_of(module.children,
                             [&](const auto& child) { return Mentions(child, store_key); });
}

// Only a file can release its rows, so one that shares some with the new file must stay.
absl::Status CheckReplacesNoUser(const std::string& path, const std::string& store_key,
                                 const std::string& user) {
  const absl::StatusOr<SharedBytes> file = MapFile(path);
  if (!file.ok()) return absl::OkStatus();
  const absl::StatusOr<model_file::Contents> old = model_file::Read(*file);
  if (!old.ok() || !Mentions(old->header.root, store_key)) return absl::OkStatus();
  if (const auto& shared = old->header.shared_rows; shared && shared->user == user)
    return absl::OkStatus();
  return absl::FailedPreconditionError(
      "that would overwrite a file with rows in the store, which could then never be removed; "
      "choose another name, or unpublish and delete that file");
}

}  // namespace

std::vector<TableRef> ListPublished(const Module& root) {
  std::vector<TableRef> tables;
  std::set<std::string> keys = {""};
  for (TableRef& ref : ListTables(root)) {
    if (keys.insert(ref.config.table.store_key()).second) tables.push_back(std::move(ref));
  }
  return tables;
}

absl::StatusOr<bool> Unpublish(const EmbeddingTable& table, const Lineage& lineage,
                               RowStore& store) {
  bool is_shared = false;
  for (const auto& [key, count, user] : ListStoredRows(table, lineage)) {
    ABSL_ASSIGN_OR_RETURN(const bool is_needed, store.Release(key, user));
    is_shared |= is_needed;
    if (is_needed) continue;
    ABSL_RETURN_IF_ERROR(store.Erase(key, count));
  }
  return is_shared;
}

absl::Status FoldIntoStore(const Program& program, const Snapshot& snapshot,
                           const std::string& path, model_file::CheckedPass& pass, Lineage& lineage,
                           SaveReport& report) {
  const std::vector<TableRef> tables = ListPublished(*program.root);
  if (!lineage.has_deltas || tables.empty()) return absl::OkStatus();
  lineage.store_user = PublishedIdentity(program, lineage, snapshot, {}, path, pass);
  ABSL_RETURN_IF_ERROR(pass.Finish());  // So that a damaged file leaves nothing in the store.
  ABSL_RETURN_IF_ERROR(
      CheckReplacesNoUser(path, tables[0].config.table.store_key(), lineage.store_user));
  for (size_t i = 0; i < tables.size(); ++i) {
    ABSL_RETURN_IF_ERROR(
        FoldTable(tables[i], absl::StrCat(lineage.store_user, ".", i), lineage, report))
            .SetPrepend()
        << "table '" << JoinPath(tables[i].module_path, tables[i].config.name) << "': ";
  }
  return absl::OkStatus();
}

}  // namespace regraft::swap
