#include "regraft/serving/repository/takeover.h"

#include <map>
#include <set>
#include <vector>

#include "absl/strings/str_cat.h"
#include "regraft/serialization/json/json_reader.h"
#include "regraft/serving/monitoring/log.h"
#include "regraft/serving/repository/model_config.h"

namespace regraft::serving {
namespace {

// The keys and widths of its keyed inputs and outputs.
std::map<std::string, std::string> KeysOf(const ServedModel& served) {
  return served.metadata().ok() ? served.metadata()->parameters
                                : std::map<std::string, std::string>();
}

std::multiset<std::string> Unordered(const std::string& json) {
  const std::vector<std::string> keys = JsonDocument::Parse(json).value().root().Strings();
  return {keys.begin(), keys.end()};
}

}  // namespace

void Warn(const ServedModel& served, const std::string& message) {
  Log("warning", {{"model", served.name()}, {"version", served.version()}, {"message", message}});
}

void WarnOfStrayConfigs(const ServedModel& served, const std::filesystem::path& model,
                        const std::filesystem::path& config) {
  const std::filesystem::path folder = model.parent_path();
  for (const std::filesystem::path& stray :
       {folder / "config.json", folder.parent_path() / "config.pbtxt"}) {
    std::error_code ignored;
    if (!std::filesystem::exists(stray, ignored) ||
        std::filesystem::equivalent(stray, config, ignored))
      continue;
    Warn(served, stray.string() +
                     " is not read; a model's settings are in NAME/config.json, or for one file in "
                     "the config that the server is given");
  }
}

absl::Status CheckKeys(const ServedModel& before, const ServedModel& next, bool may_reorder) {
  const std::map<std::string, std::string> known = KeysOf(before);
  for (const auto& [name, keys] : KeysOf(next)) {
    const auto old = known.find(name);
    if (old == known.end() || old->second == keys) continue;
    const std::string change =
        absl::StrCat("'", name, "' changes from ", old->second, " to ", keys);
    if (!may_reorder && name.ends_with(".keys") && Unordered(old->second) == Unordered(keys)) {
      return absl::FailedPreconditionError(
          change +
          ", which gives wrong scores to clients that count on the old order; export in that "
          "order, or set the config's allow_reordered_keys");
    }
    Warn(next, change + "; clients that count on the old ones must read the metadata again");
  }
  return absl::OkStatus();
}

void WarnOfOlderRows(const ServedModel& before, const ServedModel& next) {
  const Revision& old = before.model().revision();
  const Revision& fresh = next.model().revision();
  if (fresh.identity != old.identity || fresh.sequence >= old.sequence) return;
  Warn(next, absl::StrCat(
                 "the model goes back from delta ", old.sequence, " to delta ", fresh.sequence,
                 "; unless that is meant, put the deltas between them in this version's folder"));
}

void LogWarnings(const ServedModel& served, size_t known) {
  const std::vector<std::string>& warnings = served.model().report().warnings;
  for (size_t i = known; i < warnings.size(); ++i) Warn(served, WithFieldNames(warnings[i]));
}

void LogLoad(ServedModel& served, const std::string& checksums, absl::Duration time) {
  const Model& model = served.model();
  LogWarnings(served);
  const absl::Status joining = served.batcher().joining();
  Log("loaded",
      {{"model", served.name()},
       {"version", served.version()},
       {"seconds", absl::ToInt64Milliseconds(time) / 1e3},
       {"checksums", checksums},
       {"requests", int64_t{std::ssize(model.stored_requests())}},
       {"batching", joining.ok() ? "on" : "off, since " + WithFieldNames(joining.message())}});
}

}  // namespace regraft::serving
