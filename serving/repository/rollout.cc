#include "regraft/serving/repository/rollout.h"

#include <filesystem>
#include <functional>
#include <set>
#include <tuple>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "regraft/graph/runtime/catch_exceptions.h"
#include "regraft/serving/monitoring/log.h"
#include "regraft/serving/repository/checked_load.h"
#include "regraft/swap/settings/load_options.h"

namespace regraft::serving {
namespace {

constexpr absl::Duration kRetryAfter = absl::Seconds(10);

// Whether the same files may load later: a store may come back, or get its rows.
bool MayPass(const absl::Status& cause) {
  return absl::IsUnavailable(cause) || absl::IsDeadlineExceeded(cause) ||
         absl::IsResourceExhausted(cause) || absl::IsNotFound(cause);
}

BatcherOptions BatcherOptionsOf(const ModelConfig& config, const std::string& name,
                                Metrics& metrics) {
  const BatcherOptions defaults;
  return {config.max_joined_samples.value_or(defaults.max_joined_samples),
          config.max_small_request.value_or(defaults.max_small_request),
          config.max_waiting.value_or(defaults.max_waiting),
          std::bind_front(&Metrics::CountBatch, &metrics, name)};
}

void LogLoad(ServedModel& served, const std::string& checksums, absl::Duration time) {
  const Model& model = served.model();
  for (const std::string& warning : model.report().warnings) {
    Log("warning", {{"model", served.name()},
                    {"version", served.version()},
                    {"message", WithFieldNames(warning)}});
  }
  const absl::Status joining = served.batcher().joining();
  Log("loaded",
      {{"model", served.name()},
       {"version", served.version()},
       {"seconds", absl::ToInt64Milliseconds(time) / 1e3},
       {"checksums", checksums},
       {"requests", int64_t{std::ssize(model.stored_requests())}},
       {"batching", joining.ok() ? "on" : "off, since " + WithFieldNames(joining.message())}});
}

}  // namespace

// A version as it is on the disk now.
struct Rollout::Candidate {
  Candidate(const ModelFiles& model, const VersionFiles& version)
      : name(model.name), files(version), config_path(model.config) {
    const absl::StatusOr<std::string> text = ReadModelConfig(model.config);
    config_text = text.value_or("");
    config = text.ok() ? ParseModelConfig(*text) : text.status();
    if (!config.ok()) {
      config =
          absl::InvalidArgumentError(absl::StrCat(config_path, ": ", config.status().message()));
    } else if (std::string& weights = config->load.weights; !weights.empty()) {
      weights = files.model.parent_path() / weights;
    }
    stamp = StampNow();
  }

  std::string StampNow() const {
    return Stamp({files.model, config.ok() ? config->load.weights : ""}) + config_text;
  }

  const std::string& name;
  const VersionFiles& files;
  std::string config_path;
  std::string config_text;
  absl::StatusOr<ModelConfig> config;
  std::string stamp;
};

std::shared_ptr<ServedModel> Rollout::Advance(const ModelFiles& files) {
  std::shared_ptr<ServedModel> next;
  std::set<std::string> refused;
  for (const VersionFiles& version : files.versions) {
    const Candidate candidate(files, version);
    const bool is_served = version.version == served_version_;
    if (is_served && candidate.stamp == served_stamp_) break;
    if (IsWorthTrying(candidate) && (next = Try(candidate))) break;
    refused.insert(version.version);
    if (is_served) break;  // What is in memory is better than an older version.
  }
  if (files.versions.empty()) {
    refused.insert("");
    Refuse(files.name, "", "",
           absl::FailedPreconditionError(
               absl::StrCat("the model's folder has no version that can be read; put the file at ",
                            files.name, "/1/model.regraft or ", files.name, "/1/model.pt2")));
  }
  std::erase_if(refusals_, [&](const auto& entry) { return !refused.contains(entry.first); });
  return next;
}

std::map<std::string, std::string> Rollout::Refusals() const {
  std::map<std::string, std::string> reasons;
  for (const auto& [version, refusal] : refusals_) reasons[version] = refusal.reason;
  return reasons;
}

// A refused version may be a large file that is still being copied, so it must first stand still.
bool Rollout::IsWorthTrying(const Candidate& candidate) {
  const auto found = refusals_.find(candidate.files.version);
  if (found == refusals_.end()) return true;
  Refusal& refusal = found->second;
  if (std::exchange(refusal.seen, candidate.stamp) != candidate.stamp) return false;
  return candidate.stamp != refusal.tried || absl::Now() >= refusal.retry;
}

std::shared_ptr<ServedModel> Rollout::Try(const Candidate& candidate) {
  absl::StatusOr<std::shared_ptr<ServedModel>> served =
      CatchExceptions([&] { return Load(candidate); });
  if (!served.ok()) {
    Refuse(candidate.name, candidate.files.version, candidate.stamp, served.status());
    return nullptr;
  }
  metrics_.CountLoad(candidate.name, true);
  served_version_ = candidate.files.version;
  served_stamp_ = candidate.stamp;
  return *std::move(served);
}

absl::StatusOr<std::shared_ptr<ServedModel>> Rollout::Load(const Candidate& candidate) {
  const absl::Time start = absl::Now();
  const auto& [version, path] = candidate.files;
  ABSL_ASSIGN_OR_RETURN(const ModelConfig config, candidate.config);
  if (std::error_code unreadable; !std::filesystem::exists(path, unreadable) && !unreadable) {
    return absl::FailedPreconditionError(
        absl::StrCat("there is no ", path.string(),
                     "; a version's folder needs a model.regraft or a model.pt2"));
  }
  ABSL_ASSIGN_OR_RETURN(const std::shared_ptr<RowStore> store, StoreFor(config.load));
  ABSL_ASSIGN_OR_RETURN(const LoadOptions options, swap::ToLoadOptions(config.load, store),
                        _.SetPrepend() << candidate.config_path << ": ");
  ABSL_ASSIGN_OR_RETURN(CheckedModel checked, LoadAndCheck(path, options, config.verify));
  // Not every file has checksums that would show a mix of old and new bytes.
  if (candidate.StampNow() != candidate.stamp) {
    return absl::AbortedError(path.string() +
                              ": the files changed while they were read; they will be read again");
  }
  auto served =
      std::make_shared<ServedModel>(candidate.name, version, std::move(checked.model), store,
                                    workers_, BatcherOptionsOf(config, candidate.name, metrics_));
  LogLoad(*served, checked.checksums, absl::Now() - start);
  store_ = store;
  store_settings_ = config.load;
  return served;
}

absl::StatusOr<std::shared_ptr<RowStore>> Rollout::StoreFor(const swap::LoadSettings& settings) {
  const auto of_store = [](const swap::LoadSettings& all) {
    return std::tie(all.store, all.store_cache_bytes, all.store_deadline_ms);
  };
  if (auto store = store_.lock(); store && of_store(settings) == of_store(store_settings_))
    return store;
  return swap::Connect(settings);
}

void Rollout::Refuse(const std::string& model, const std::string& version, const std::string& stamp,
                     const absl::Status& cause) {
  const std::string reason = WithFieldNames(cause.message());
  Refusal& refusal = refusals_[version];
  if (refusal.reason != reason || refusal.tried != stamp) {
    Log("refused", {{"model", model}, {"version", version}, {"message", reason}});
    metrics_.CountLoad(model, false);
  }
  refusal = {reason, stamp, stamp,
             MayPass(cause) ? absl::Now() + kRetryAfter : absl::InfiniteFuture()};
}

}  // namespace regraft::serving
