#include "regraft/swap/file/conversions.h"

#include <functional>
#include <optional>
#include <set>
#include <string_view>
#include <tuple>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "regraft/swap/modules/tables.h"

namespace regraft::swap {
namespace {

constexpr std::string_view kTraced =
    "only traced operators look it up, and such a table cannot be quantized yet";

// Tables that have the very same rows.
using Group = std::vector<TableRef>;

// For a lookup's path and a table's name, the new format.
using Formats = std::map<std::string, std::map<std::string, RowFormat>>;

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
    const Key key{rows.data().const_data_ptr(),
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
                                          "' to quantize; the model's native lookups have ",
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
  const std::string_view rows = MemoryOf(table.data());
  for (const std::string& name : snapshot.uses.weights) {
    const std::string_view read = MemoryOf(snapshot.weights.at(name));
    if (std::less<>()(read.data(), rows.data() + rows.size()) &&
        std::less<>()(rows.data(), read.data() + read.size())) {
      return &name;
    }
  }
  return nullptr;
}

// Adds the group to `plan` and `formats` if it is to change.
absl::Status PlanGroup(const Group& group, const SaveOptions& options, const Snapshot& snapshot,
                       ConversionPlan& plan, Formats& formats) {
  ABSL_ASSIGN_OR_RETURN(const std::optional<RowFormat> named, NamedFormat(group, options));
  const EmbeddingTable& rows = group[0].config.table;
  const RowFormat format = named.value_or(options.quantize.value_or(rows.format()));
  if (format == rows.format() || rows.rows() == 0) return absl::OkStatus();
  if (const std::string* reader = TracedReader(rows, snapshot)) {
    const std::string why = absl::StrCat("traced operators also read it, as '", *reader,
                                         "', and need it in ", RowFormatName(rows.format()));
    if (named) {
      return absl::FailedPreconditionError(
          absl::StrCat("table '", FullName(group[0]), "' cannot be quantized: ", why));
    }
    plan.not_converted.erase(*reader);
    for (const TableRef& table : group) plan.not_converted[FullName(table)] = why;
    return absl::OkStatus();
  }
  Conversion& conversion = plan.conversions.emplace_back(rows, format);
  for (const TableRef& table : group) {
    conversion.table_names.push_back(FullName(table));
    conversion.weight_names.push_back(table.weight_name);
    formats[table.module_path][table.config.name] = format;
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> NewMetadata(const Module& lookup,
                                        const std::map<std::string, RowFormat>& formats) {
  const auto format_of = [&](const std::string& table) {
    const auto found = formats.find(table);
    return found == formats.end() ? std::nullopt : std::optional(found->second);
  };
  ABSL_ASSIGN_OR_RETURN(const at::Tensor metadata, MetadataWithFormats(lookup, format_of));
  ABSL_ASSIGN_OR_RETURN(const std::string_view bytes, MetadataBytes(metadata));
  return std::string(bytes);
}

}  // namespace

absl::StatusOr<ConversionPlan> PlanConversions(const Module& root, const SaveOptions& options,
                                               Snapshot& snapshot) {
  const std::vector<Group> groups = GroupTables(root, snapshot);
  for (const auto& [name, format] : options.quantize_tables) {
    ABSL_RETURN_IF_ERROR(CheckName(name, groups, snapshot.uses));
  }
  ConversionPlan plan;
  if (options.quantize) {
    for (const std::string& name : snapshot.uses.traced_tables) plan.not_converted[name] = kTraced;
  }
  Formats formats;
  for (const Group& group : groups) {
    ABSL_RETURN_IF_ERROR(PlanGroup(group, options, snapshot, plan, formats));
  }
  for (const auto& [path, of_tables] : formats) {
    ABSL_ASSIGN_OR_RETURN(snapshot.metadata[path], NewMetadata(*root.Find(path), of_tables));
  }
  for (const Conversion& conversion : plan.conversions) {
    for (const std::string& name : conversion.weight_names) snapshot.weights.erase(name);
  }
  return plan;
}

}  // namespace regraft::swap
