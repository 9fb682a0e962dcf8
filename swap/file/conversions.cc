#include "regraft/swap/file/conversions.h"

#include <algorithm>
#include <optional>
#include <set>
#include <string_view>
#include <tuple>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "regraft/sparse/embedding/table_rows.h"
#include "regraft/swap/file/identity.h"
#include "regraft/swap/modules/tables.h"
#include "regraft/swap/tensor_memory.h"

namespace regraft::swap {
namespace {

constexpr std::string_view kTraced = "only traced operators look it up, so it stays as it is";
constexpr std::string_view kMultiplied = "traced operators read all of it, so it stays as it is";

// Tables that have the very same rows.
using Group = std::vector<TableRef>;

// For a lookup's path and a table's name, what becomes of it.
using Changes = std::map<std::string, std::map<std::string, TableChange>>;

std::string FullName(const TableRef& table) {
  return JoinPath(table.module_path, table.config.name);
}

std::vector<Group> GroupTables(const Module& root, const Snapshot& snapshot) {
  using Key = std::tuple<const void*, int64_t, int64_t, int64_t, RowFormat, RowLayout>;
  std::map<Key, size_t> index_of;
  std::vector<Group> groups;
  for (TableRef& table : ListTables(root)) {
    if (!snapshot.metadata.contains(table.module_path)) continue;
    const EmbeddingTable& rows = table.config.table;
    const Key key{
        rows.store_key().empty() ? rows.data().const_data_ptr() : rows.data().unsafeGetTensorImpl(),
        rows.data().stride(0),
        rows.rows(),
        rows.dim(),
        rows.format(),
        rows.layout()};
    const auto [entry, is_new] = index_of.emplace(key, groups.size());
    if (is_new) groups.emplace_back();
    groups[entry->second].push_back(std::move(table));
  }
  return groups;
}

absl::Status CheckName(const std::string& name, const std::vector<Group>& groups,
                       const GraphUses& uses) {
  std::set<std::string> known;
  for (const Group& group : groups) {
    for (const TableRef& table : group) {
      if (name == table.config.name || name == FullName(table)) return absl::OkStatus();
      known.insert(table.config.name);
    }
  }
  for (const std::string& weight : uses.traced_tables) {
    const std::string dotted = "." + weight;
    if (dotted.ends_with("." + name) || dotted.ends_with("." + name + ".weight")) {
      return absl::UnimplementedError(absl::StrCat("table '", name, "': ", kTraced));
    }
  }
  return absl::NotFoundError(absl::StrCat("there is no table '", name,
                                          "'; the model's native lookups have ",
                                          known.empty() ? "none" : absl::StrJoin(known, ", ")));
}

// The format that is asked for by the name of one of the group's tables, if any.
absl::StatusOr<std::optional<RowFormat>> NamedFormat(const Group& group,
                                                     const SaveOptions& options) {
  const auto& named = options.quantize_tables;
  auto chosen = named.end();
  for (const TableRef& table : group) {
    auto entry = named.find(FullName(table));
    if (entry == named.end()) entry = named.find(table.config.name);
    if (entry == named.end()) continue;
    if (chosen != named.end() && chosen->second != entry->second) {
      return absl::InvalidArgumentError(absl::StrCat("the tables '", chosen->first, "' and '",
                                                     entry->first,
                                                     "' share their rows; give them one format"));
    }
    chosen = entry;
  }
  return chosen == named.end() ? std::nullopt : std::optional(chosen->second);
}

// The name of a weight through which the graph itself reads some of the rows, or null.
const std::string* TracedReader(const EmbeddingTable& table, const Snapshot& snapshot) {
  for (const std::string& name : snapshot.uses.weights) {
    if (Overlap(table.data(), snapshot.weights.at(name))) return &name;
  }
  return nullptr;
}

bool IsNamed(const Group& group, const std::set<std::string>& names) {
  return std::ranges::any_of(group, [&](const TableRef& table) {
    return names.contains(table.config.name) || names.contains(FullName(table));
  });
}

bool IsPublishedUnnamed(const PublishOptions& publish, uint64_t bytes) {
  return publish.min_bytes ? bytes >= *publish.min_bytes : publish.tables.empty();
}

// Why the group's rows must stay as and where they are. Empty if they need not.
std::string Obstacle(const EmbeddingTable& rows, const Snapshot& snapshot, ConversionPlan& plan) {
  if (!rows.store_key().empty()) return "it has been published already";
  const std::string* reader = TracedReader(rows, snapshot);
  if (!reader) return "";
  plan.not_converted.erase(*reader);
  return absl::StrCat("traced operators also read it, as '", *reader, "', and need it as it is");
}

// Whether the weight, which the graph reads itself, has a row for each item, as that which a
// retrieval model multiplies its queries by. Users expect it to shrink with the tables.
bool LooksLikeTable(const std::string& name, const at::Tensor& weight, const Module& root) {
  constexpr int64_t kMinRows = 4096;
  constexpr int64_t kMinRowsPerColumn = 16;
  if (weight.dim() != 2 || !weight.is_floating_point()) return false;
  const size_t dot = name.rfind('.');
  const Module* owner = dot == std::string::npos ? nullptr : root.Find(name.substr(0, dot));
  return (owner && owner->type_name().ends_with(".Embedding")) ||
         weight.size(0) >= std::max(kMinRows, kMinRowsPerColumn * weight.size(1));
}

// Whether a scale and a bias would take all that quantizing saves, as of a linear term's one
// weight.
bool IsTooNarrow(const EmbeddingTable& rows, RowFormat format) {
  const auto bytes = [&](RowFormat of) {
    return RowEncoding{of, RowLayout::kFused, rows.dim()}.row_bytes();
  };
  return IsQuantized(format) && !IsQuantized(rows.format()) &&
         bytes(format) >= bytes(rows.format());
}

// Adds the group to `plan` and `changes` if it is to change. `key` is its key if it is published.
absl::Status PlanGroup(const Group& group, const RowUpdates& updates, const SaveOptions& options,
                       const Snapshot& snapshot, std::string key, ConversionPlan& plan,
                       Changes& changes) {
  ABSL_ASSIGN_OR_RETURN(const std::optional<RowFormat> named, NamedFormat(group, options));
  const EmbeddingTable& rows = group[0].config.table;
  RowFormat format = named.value_or(options.quantize.value_or(rows.format()));
  if (!named && !group[0].pooled && IsTooNarrow(rows, format)) {
    plan.not_converted[FullName(group[0])] = "its rows are too narrow to shrink";
    format = rows.format();
  }
  const RowEncoding encoding{format, format == rows.format() ? rows.layout() : RowLayout::kFused,
                             rows.dim()};
  const bool named_to_publish = IsNamed(group, options.publish.tables);
  if (!named_to_publish &&
      !IsPublishedUnnamed(options.publish, rows.rows() * encoding.row_bytes())) {
    key.clear();
  }
  const RowOverlay* overlay = updates.Find(RowsOf(rows));  // Null for a published table.
  if ((format == rows.format() && key.empty() && !overlay) || rows.rows() == 0)
    return absl::OkStatus();

  if (const std::string why = Obstacle(rows, snapshot, plan); !why.empty()) {
    if (named || named_to_publish) {
      return absl::FailedPreconditionError(
          absl::StrCat("table '", FullName(group[0]), "' cannot be ",
                       named ? "quantized" : "published", ": ", why));
    }
    for (const TableRef& table : group) plan.not_converted[FullName(table)] = why;
    return absl::OkStatus();
  }
  Conversion& conversion = plan.conversions.emplace_back(rows, encoding, key, overlay);
  for (const TableRef& table : group) {
    conversion.table_names.push_back(FullName(table));
    conversion.weight_names.push_back(table.weight_name);
    changes[table.module_path][table.config.name] = {format, encoding.layout, key};
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ConversionPlan> PlanConversions(const Program& program, const Lineage& lineage,
                                               const std::string& file, const SaveOptions& options,
                                               Snapshot& snapshot, model_file::CheckedPass& pass) {
  const std::vector<Group> groups = GroupTables(*program.root, snapshot);
  for (const auto& [name, format] : options.quantize_tables) {
    ABSL_RETURN_IF_ERROR(CheckName(name, groups, snapshot.uses));
  }
  for (const std::string& name : options.publish.tables) {
    ABSL_RETURN_IF_ERROR(CheckName(name, groups, snapshot.uses));
  }
  const auto is_remote = [](const Group& group) {
    return !group[0].config.table.store_key().empty();
  };
  if (options.publish.store && std::ranges::any_of(groups, is_remote)) {
    // Two versions would then share rows, and removing one would break the other.
    return absl::FailedPreconditionError(
        "it has been published already; start from the model that has all its tables");
  }
  ConversionPlan plan;
  if (options.quantize || options.publish.store) {
    for (const std::string& name : snapshot.uses.weights) {
      if (LooksLikeTable(name, snapshot.weights.at(name), *program.root))
        plan.not_converted[name] = kMultiplied;
    }
    for (const std::string& name : snapshot.uses.traced_tables) plan.not_converted[name] = kTraced;
  }
  const std::string identity =
      options.publish.store ? PublishedIdentity(program, lineage, snapshot, options, file, pass)
                            : "";
  Changes changes;
  for (size_t i = 0; i < groups.size(); ++i) {
    const std::string key = identity.empty() ? "" : absl::StrCat(identity, ".", i);
    ABSL_RETURN_IF_ERROR(
        PlanGroup(groups[i], lineage.updates, options, snapshot, key, plan, changes));
  }
  for (const auto& [path, of_tables] : changes) {
    ABSL_ASSIGN_OR_RETURN(const at::Tensor metadata,
                          ChangedMetadata(*program.root->Find(path), of_tables));
    ABSL_ASSIGN_OR_RETURN(snapshot.metadata[path], MetadataBytes(metadata));
  }
  for (const Conversion& conversion : plan.conversions) {
    for (const std::string& name : conversion.weight_names) snapshot.weights.erase(name);
  }
  return plan;
}

}  // namespace regraft::swap
