#include <algorithm>
#include <map>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "regraft/graph/ir/printable.h"
#include "regraft/serialization/json/json_writer.h"
#include "regraft/swap/signature/text.h"
#include "regraft/tools/cli/model_summary.h"

namespace regraft::cli {
namespace {

using Row = std::vector<std::string>;

// A heading, and under it one row for each item, in aligned columns. Nothing without items.
template <typename Items, typename ToRow>
std::string Section(std::string_view heading, const Items& items, ToRow to_row) {
  std::vector<Row> rows;
  std::vector<size_t> widths;
  for (const auto& item : items) {
    Row& row = rows.emplace_back(to_row(item));
    for (std::string& cell : row) cell = ir::Printable(cell);
    widths.resize(row.size());
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  if (rows.empty()) return "";
  std::string text = absl::StrCat(heading, "\n");
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      absl::StrAppendFormat(&text, "  %-*s", i + 1 < row.size() ? widths[i] : 0, row[i]);
    }
    text += '\n';
  }
  return text + '\n';
}

std::string PathOrRoot(const std::string& path) { return path.empty() ? "(root)" : path; }

std::string Count(size_t count, std::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

// "a, b, c and 5 more".
std::string FirstFew(const std::vector<std::string>& names) {
  constexpr size_t kFew = 3;
  if (names.size() <= kFew + 1) return absl::StrJoin(names, ", ");
  return absl::StrCat(absl::StrJoin(names.begin(), names.begin() + kFew, ", "), " and ",
                      names.size() - kFew, " more");
}

// Whether a request must give it for exactly one sample, as it does a user's beside candidates.
bool IsBatchOfOne(const Signature& signature, const Signature::Port& port) {
  using Kind = Signature::Port::Kind;
  if (!signature.batch) return false;
  if (port.batched) return signature.batch->max == 1;
  const bool has_bags = port.kind == Kind::kJaggedTensor || port.kind == Kind::kKeyedJaggedTensor;
  // Beside a fixed batch, a vector of one may as well be a number of ids that was fixed too.
  const size_t least_rank = signature.batch->min == signature.batch->max ? 2 : 1;
  if (!has_bags && port.shape.size() < least_rank) return false;
  const Signature::Axis& samples = has_bags ? port.count : port.shape[0];
  return samples.kind == Signature::Axis::Kind::kFixed && samples.constant == 1;
}

template <typename Items, typename WriteFields>
void WriteObjects(JsonWriter& json, const Items& items, WriteFields write_fields) {
  json.Array([&] {
    for (const auto& item : items) json.Object([&] { write_fields(item); });
  });
}

void WriteFields(const ModelSummary& summary, JsonWriter& json) {
  const Signature& signature = summary.signature;
  const auto write_port = [&](const Signature::Port* port) {
    json.Key("name").Write(port->name);
    json.Key("type").Write(swap::DescribeType(signature, *port));
    json.Key("batched").Write(port->batched);
  };
  WriteObjects(json.Key("inputs"), swap::LeafPorts(signature.inputs), [&](const auto* port) {
    write_port(port);
    json.Key("batch_of_one").Write(IsBatchOfOne(signature, *port));
  });
  WriteObjects(json.Key("outputs"), swap::LeafPorts({&signature.output, 1}), write_port);
  json.Key("fixed_batch").Raw(summary.fixed_batch ? absl::StrCat(*summary.fixed_batch) : "null");
  json.Key("example_request").Raw(summary.example_request.value_or("null"));
  WriteObjects(json.Key("tables"), summary.tables, [&](const ModelSummary::Table& table) {
    json.Key("module").Write(table.module);
    json.Key("name").Write(table.name);
    json.Key("rows").Write(table.rows);
    json.Key("dim").Write(table.dim);
    json.Key("format").Write(table.format);
    json.Key("pooling").Write(table.pooling);
    json.Key("features").Array(table.features);
    json.Key("bytes").Write(table.bytes);
    json.Key("published").Write(table.published);
  });
  WriteObjects(json.Key("swapped"), summary.swapped, [&](const ModelSummary::Swapped& module) {
    json.Key("path").Write(module.path);
    json.Key("type").Write(module.type);
    json.Key("tables").Write(module.tables);
  });
  WriteObjects(json.Key("not_swapped"), summary.not_swapped, [&](const auto& entry) {
    json.Key("path").Write(entry.first);
    json.Key("reason").Write(entry.second);
  });
  json.Key("nodes").Object([&] {
    json.Key("exported").Write(summary.exported_nodes);
    json.Key("planned").Write(summary.planned_nodes);
  });
  json.Key("passes").Array(summary.passes);
  json.Key("warnings").Array(summary.warnings);
  json.Key("revision").Object([&] {
    json.Key("identity").Write(summary.revision.identity);
    json.Key("sequence").Write(summary.revision.sequence);
    json.Key("overlay_rows").Write(summary.revision.overlay_rows);
    json.Key("overlay_bytes").Write(summary.revision.overlay_bytes);
  });
  const auto write_calls = [&](const auto& entry) {
    json.Key("operator").Write(entry.first);
    json.Key("calls").Write(entry.second.count);
    json.Key("modules").Array(entry.second.modules);
  };
  WriteObjects(json.Key("native"), summary.census.native, write_calls);
  WriteObjects(json.Key("libtorch"), summary.census.libtorch, write_calls);
  json.Key("missing_weights").Array(summary.missing_weights);
  const auto& [version, labels] = summary.labels;
  version ? json.Key("version").Write(*version) : json.Key("version").Null();
  json.Key("labels").Object([&] {
    for (const auto& [name, text] : labels) json.Key(name).Write(text);
  });
}

std::string Describe(const Revision& revision) {
  std::string text = revision.identity;
  if (revision.sequence > 0) absl::StrAppend(&text, ", at delta ", revision.sequence);
  if (revision.overlay_bytes == 0) return text;
  return absl::StrCat(text, "\nOverlay: ", Count(revision.overlay_rows, "row"), ", ",
                      FormatBytes(static_cast<int64_t>(revision.overlay_bytes)));
}

// A table that several modules look up is listed once, with all its features.
std::vector<ModelSummary::Table> Distinct(const std::vector<ModelSummary::Table>& tables) {
  std::vector<ModelSummary::Table> distinct;
  std::map<std::tuple<std::string, std::string, const void*>, size_t> places;
  for (const ModelSummary::Table& table : tables) {
    const auto [place, is_new] =
        places.try_emplace({table.name, table.pooling, table.memory}, distinct.size());
    if (is_new) {
      distinct.push_back(table);
      continue;
    }
    std::vector<std::string>& features = distinct[place->second].features;
    for (const std::string& feature : table.features) {
      if (std::ranges::count(features, feature) == 0) features.push_back(feature);
    }
  }
  return distinct;
}

std::string Describe(const Census& census) {
  const auto calls_row = [](const auto& entry) {
    std::vector<std::string> modules;
    for (const std::string& path : entry.second.modules) modules.push_back(PathOrRoot(path));
    return Row{entry.first, Count(entry.second.count, "call"), "in " + FirstFew(modules)};
  };
  const std::string libtorch = Section("Operators on libtorch", census.libtorch, calls_row);
  return Section("Operators on Regraft's kernels", census.native, calls_row) +
         (libtorch.empty() ? "Operators on libtorch\n  none\n\n" : libtorch);
}

}  // namespace

std::string FormatBytes(int64_t bytes) {
  auto size = static_cast<double>(bytes);
  for (const char* unit : {"B", "KiB", "MiB", "GiB"}) {
    if (size < 1000) return absl::StrFormat("%.3g %s", size, unit);
    size /= 1024;
  }
  return absl::StrFormat("%.3g TiB", size);
}

std::string ToText(const ModelSummary& summary) {
  const Signature& signature = summary.signature;
  const auto port_row = [&](const Signature::Port* port) {
    // A tensor's shape shows this, but a container has none.
    const bool is_shared =
        !port->batched && (port->kind == Signature::Port::Kind::kJaggedTensor ||
                           port->kind == Signature::Port::Kind::kKeyedJaggedTensor);
    return Row{port->name,
               swap::DescribeType(signature, *port) + (is_shared ? "; not batched" : "")};
  };
  const auto input_row = [&](const Signature::Port* port) {
    if (!IsBatchOfOne(signature, *port)) return port_row(port);
    return Row{port->name, swap::DescribeType(signature, *port) + "; must be a batch of one"};
  };
  const auto as_row = [](const std::string& line) { return Row{line}; };
  const auto table_row = [](const ModelSummary::Table& table) {
    return Row{table.name,
               absl::StrCat(table.rows, " x ", table.dim),
               table.format,
               table.pooling,
               FormatBytes(table.bytes) + (table.published ? ", published" : ""),
               "for " + absl::StrJoin(table.features, ", ")};
  };
  const auto swapped_row = [](const ModelSummary::Swapped& module) {
    return Row{PathOrRoot(module.path),
               module.type + (module.tables ? ", " + Count(module.tables, "table") : "")};
  };
  const auto refusal_row = [](const auto& entry) {
    return Row{PathOrRoot(entry.first), entry.second};
  };
  const auto label_row = [](const auto& entry) { return Row{entry.first, entry.second}; };
  const auto& [version, labels] = summary.labels;
  const Row missing =
      summary.missing_weights.empty() ? Row() : Row{FirstFew(summary.missing_weights)};
  const Row example = summary.example_request ? Row{*summary.example_request} : Row();
  return absl::StrCat(
      Section("Inputs", swap::LeafPorts(signature.inputs), input_row),
      Section("Example request", example, as_row),
      Section("Outputs", swap::LeafPorts({&signature.output, 1}), port_row),
      Section("Tables", Distinct(summary.tables), table_row),
      Section("Not in this file; give them with --weights", missing, as_row),
      Section("Swapped", summary.swapped, swapped_row),
      Section("Not swapped", summary.not_swapped, refusal_row), Describe(summary.census),
      Section("Warnings", summary.warnings, as_row), Section("Labels", labels, label_row),
      version ? absl::StrCat("Version: ", ir::Printable(*version), "\n") : "",
      "Identity: ", Describe(summary.revision),
      "\nBatch size: ", signature.batch ? swap::DescribeRange(*signature.batch) : "none",
      "\nNodes: ", summary.exported_nodes, " exported, ", summary.planned_nodes, " planned\n");
}

std::string ToJson(const ModelSummary& summary) {
  JsonWriter json;
  json.Object([&] { WriteFields(summary, json); });
  return std::move(json).Finish();
}

}  // namespace regraft::cli
