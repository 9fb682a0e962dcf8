#include "regraft/tools/cli/save_messages.h"

#include <algorithm>
#include <cstdint>
#include <iostream>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "regraft/tools/cli/flag_names.h"
#include "regraft/tools/cli/model_summary.h"

namespace regraft::cli {
namespace {

constexpr std::chrono::seconds kLineInterval(2);

std::string Bytes(uint64_t count) { return FormatBytes(static_cast<int64_t>(count)); }

std::string Names(const SaveReport::ConvertedTable& table) {
  return absl::StrJoin(table.names, ", ");
}

std::string PublishedSection(const SaveReport& report) {
  std::string rows;
  for (const auto& table : report.converted) {
    if (table.published) {
      absl::StrAppendFormat(&rows, "  %s  %s\n", Names(table), Bytes(table.bytes_after));
    }
  }
  return rows.empty() ? "" : "Published\n" + rows + '\n';
}

std::string ConvertedSection(const SaveReport& report) {
  size_t width = 0;
  for (const auto& table : report.converted) width = std::max(width, Names(table).size());
  std::string text;
  for (const auto& table : report.converted) {
    if (table.from == table.to) continue;
    absl::StrAppendFormat(&text, "  %-*s  %s -> %s  %s -> %s  error: %.3g%%, at most %.3g\n", width,
                          Names(table), RowFormatName(table.from), RowFormatName(table.to),
                          Bytes(table.bytes_before), Bytes(table.bytes_after),
                          100 * table.error.relative, table.error.max_absolute);
  }
  return text.empty() ? "" : "Converted\n" + text + '\n';
}

std::string NotConvertedSection(const SaveReport& report) {
  if (report.not_converted.empty()) return "";
  std::string text = "Left as they are\n";
  for (const auto& [name, why] : report.not_converted) {
    absl::StrAppendFormat(&text, "  %s: %s\n", name, WithFlagNames(why));
  }
  return text + '\n';
}

}  // namespace

void ProgressPrinter::operator()(const SaveProgress& progress) {
  const auto now = std::chrono::steady_clock::now();
  if (now - last_line_ < kLineInterval) return;
  last_line_ = now;
  std::cerr << absl::StreamFormat("regraft: %3d%% of %s, at %s\n",
                                  100 * progress.bytes_written / progress.bytes_total,
                                  Bytes(progress.bytes_total), progress.weight);
}

std::string ToText(const SaveReport& report, const std::string& path) {
  return absl::StrFormat("%s%s%sWeights: %s -> %s\nWrote %s, %s\n", ConvertedSection(report),
                         PublishedSection(report), NotConvertedSection(report),
                         Bytes(report.bytes_before), Bytes(report.bytes_after), path,
                         Bytes(report.file_bytes));
}

}  // namespace regraft::cli
