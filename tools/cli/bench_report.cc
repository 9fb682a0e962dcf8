#include "regraft/tools/cli/bench_report.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <string_view>
#include <utility>

#include "absl/strings/str_format.h"
#include "regraft/serialization/json/json_writer.h"

namespace regraft::cli {
namespace {

// By nearest rank.
double Percentile(const BenchReport& report, double percent) {
  const double rank = std::ceil(percent / 100 * static_cast<double>(report.latencies.size()));
  return report.latencies[static_cast<size_t>(rank) - 1];
}

double MeanBatch(const BenchReport& report) {
  return static_cast<double>(report.samples) / static_cast<double>(report.latencies.size());
}

double SamplesPerSecond(const BenchReport& report) {
  return static_cast<double>(report.samples) / report.seconds;
}

// A module's time includes its children's, and the root's path is empty.
std::map<std::string, double> TimeByModule(const BenchReport& report) {
  std::map<std::string, double> times;
  for (const BenchReport::Part& part : report.profile) {
    times[""] += part.time;
    for (size_t end = 1; end <= part.module.size(); ++end) {
      if (end == part.module.size() || part.module[end] == '.') {
        times[part.module.substr(0, end)] += part.time;
      }
    }
  }
  return times;
}

// A node's description starts with its operator, unless it calls a module.
std::map<std::string, double> TimeByOperator(const BenchReport& report) {
  std::map<std::string, double> times;
  for (const BenchReport::Part& part : report.profile)
    times[part.node.substr(0, part.node.find(' '))] += part.time;
  return times;
}

double ShareOfLibtorch(const BenchReport& report) {
  double all = 0;
  double on_libtorch = 0;
  for (const BenchReport::Part& part : report.profile) {
    all += part.time;
    if (part.node.starts_with("aten.") || part.node.starts_with("quantized."))
      on_libtorch += part.time;
  }
  return all > 0 ? on_libtorch / all : 0;
}

std::vector<std::pair<std::string, double>> SlowestFirst(
    const std::map<std::string, double>& times) {
  std::vector<std::pair<std::string, double>> rows(times.begin(), times.end());
  std::ranges::sort(rows, {}, [](const auto& row) {
    return std::pair(-row.second, std::string_view(row.first));
  });
  return rows;
}

}  // namespace

std::string ToText(const BenchReport& report) {
  std::string text = absl::StrFormat(
      "Batch %g: p50 %.1f us, p99 %.1f us, %.0f samples/s (%d calls; callers: %d, threads: %d)\n",
      MeanBatch(report), Percentile(report, 50), Percentile(report, 99), SamplesPerSecond(report),
      report.latencies.size(), report.callers, report.threads);
  if (report.profile.empty()) return text;
  const std::map<std::string, double> modules = TimeByModule(report);
  const auto add_row = [&](double time, const std::string& name) {
    absl::StrAppendFormat(&text, "  %10.1f us %5.1f%%  %s\n", time, 100 * time / modules.at(""),
                          name);
  };
  absl::StrAppendFormat(&text, "On libtorch: %.1f%% of the time\n", 100 * ShareOfLibtorch(report));
  text += "By operator\n";
  for (const auto& [name, time] : SlowestFirst(TimeByOperator(report))) add_row(time, name);
  text += "By module\n";
  for (const auto& [path, time] : SlowestFirst(modules))
    add_row(time, path.empty() ? "(root)" : path);
  text += "By node, in order\n";
  for (const BenchReport::Part& part : report.profile) add_row(part.time, part.node);
  return text;
}

std::string ToJson(const BenchReport& report) {
  JsonWriter json;
  const auto write_time = [&](const std::string& name, double time) {
    json.Object([&] {
      json.Key("name").Write(name);
      json.Key("us").Write(time);
    });
  };
  json.Object([&] {
    json.Key("batch").Write(MeanBatch(report));
    json.Key("p50_us").Write(Percentile(report, 50));
    json.Key("p99_us").Write(Percentile(report, 99));
    json.Key("samples_per_second").Write(SamplesPerSecond(report));
    json.Key("calls").Write(report.latencies.size());
    json.Key("callers").Write(report.callers);
    json.Key("threads").Write(report.threads);
    json.Key("load_ms").Write(report.load_ms);
    json.Key("private_bytes").Write(report.private_bytes);
    if (report.profile.empty()) return;
    json.Key("libtorch_share").Write(ShareOfLibtorch(report));
    json.Key("operators").Array([&] {
      for (const auto& [name, time] : SlowestFirst(TimeByOperator(report))) write_time(name, time);
    });
    json.Key("nodes").Array([&] {
      for (const BenchReport::Part& part : report.profile) write_time(part.node, part.time);
    });
    json.Key("modules").Array([&] {
      for (const auto& [path, time] : TimeByModule(report)) write_time(path, time);
    });
  });
  return std::move(json).Finish() + '\n';
}

}  // namespace regraft::cli
