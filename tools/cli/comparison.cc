#include "regraft/tools/cli/comparison.h"

#include <cmath>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "regraft/graph/ir/printable.h"
#include "regraft/serialization/json/json_writer.h"

namespace regraft::cli {
namespace {

// One threshold, held against each output that has its figure.
struct Gate {
  void Check(const std::string& output, double figure) {
    is_used = true;
    if (!limit || (flag.starts_with("--max") ? figure <= *limit : figure >= *limit)) return;
    faults.push_back(absl::StrFormat("the %s of %s is %.9g, which misses %s %.9g", what,
                                     ir::Printable(output), figure, flag, *limit));
  }

  std::string_view flag;
  std::string_view what;
  std::optional<double> limit;
  std::vector<std::string>& faults;
  bool is_used = false;
};

}  // namespace

std::string ToText(const Comparison& comparison) {
  std::string text = absl::StrCat("Requests: ", comparison.requests, "\n");
  const auto add_row = [&](std::string_view name, const Tally& tally) {
    if (tally.count == 0) return;
    absl::StrAppendFormat(&text, "  %-18s mean %.6g, least %.6g\n", name, tally.mean(),
                          tally.least);
  };
  for (const auto& [name, scores] : comparison.scores) {
    absl::StrAppendFormat(&text, "%s: %d scores\n  %-18s mean %.3g, largest %.3g\n",
                          ir::Printable(name), scores.difference.count, "difference",
                          scores.difference.mean(), scores.difference.most);
    add_row("rank correlation", scores.correlation);
    add_row(absl::StrCat("top-", comparison.top_k, " overlap"), scores.overlap);
  }
  for (const auto& [name, ids] : comparison.ids) {
    absl::StrAppendFormat(&text, "%s: %d ids\n  %-18s %.6g, with %d out of place\n",
                          ir::Printable(name), ids.total, "overlap", ids.share(), ids.misplaced);
  }
  return text;
}

std::string ToJson(const Comparison& comparison) {
  JsonWriter json;
  const auto write_lists = [&](const std::string& name, const Tally& tally) {
    if (tally.count == 0) return;
    json.Key("mean_" + name).Write(tally.mean());
    json.Key("least_" + name).Write(tally.least);
  };
  json.Object([&] {
    json.Key("requests").Write(comparison.requests);
    json.Key("top_k").Write(comparison.top_k);
    json.Key("outputs").Array([&] {
      for (const auto& [name, scores] : comparison.scores) {
        json.Object([&] {
          json.Key("name").Write(name);
          json.Key("largest_difference").Write(scores.difference.most);
          json.Key("mean_difference").Write(scores.difference.mean());
          write_lists("correlation", scores.correlation);
          write_lists("overlap", scores.overlap);
        });
      }
      for (const auto& [name, ids] : comparison.ids) {
        json.Object([&] {
          json.Key("name").Write(name);
          json.Key("mean_overlap").Write(ids.share());
        });
      }
    });
  });
  return std::move(json).Finish() + '\n';
}

absl::Status Judge(const Comparison& comparison, const CompareFlags& flags) {
  std::vector<std::string> faults;
  Gate largest{"--max-difference", "largest difference", flags.max_difference, faults};
  Gate mean{"--max-mean-difference", "mean difference", flags.max_mean_difference, faults};
  Gate correlation{"--min-correlation", "mean rank correlation", flags.min_correlation, faults};
  Gate overlap{"--min-overlap", "mean overlap", flags.min_overlap, faults};
  for (const auto& [name, scores] : comparison.scores) {
    if (std::isinf(scores.difference.most)) {
      faults.push_back(absl::StrCat("the two disagree where a score of ", ir::Printable(name),
                                    " is NaN or infinite"));
    }
    largest.Check(name, scores.difference.most);
    mean.Check(name, scores.difference.mean());
    if (scores.correlation.count > 0) correlation.Check(name, scores.correlation.mean());
    if (scores.overlap.count > 0) overlap.Check(name, scores.overlap.mean());
  }
  for (const auto& [name, ids] : comparison.ids) overlap.Check(name, ids.share());
  if (!faults.empty()) {
    return absl::FailedPreconditionError(absl::StrJoin(faults, ", and ") +
                                         "; do not serve the candidate");
  }
  for (const Gate* gate : {&largest, &mean, &correlation, &overlap}) {
    if (!gate->limit || gate->is_used) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("no answer has a ", gate->what, " to hold against ", gate->flag,
                     "; give requests with more scores than --top-k, or leave that flag out"));
  }
  return absl::OkStatus();
}

}  // namespace regraft::cli
