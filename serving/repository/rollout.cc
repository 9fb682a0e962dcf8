#include "regraft/serving/repository/rollout.h"

#include <filesystem>
#include <functional>
#include <tuple>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "regraft/graph/runtime/catch_exceptions.h"
#include "regraft/serving/monitoring/log.h"
#include "regraft/serving/repository/checked_load.h"
#include "regraft/serving/repository/takeover.h"
#include "regraft/swap/settings/load_options.h"

namespace regraft::serving {
namespace {

BatcherOptions BatcherOptionsOf(const ModelConfig& config, const std::string& name,
                                Metrics& metrics) {
  const BatcherOptions defaults;
  return {config.max_joined_samples.value_or(defaults.max_joined_samples),
          config.max_small_request.value_or(defaults.max_small_request),
          config.max_waiting.value_or(defaults.max_waiting),
          std::bind_front(&Metrics::CountBatch, &metrics, name)};
}

}  // namespace

// A version as it is on the disk now.
struct Rollout::Candidate {
  Candidate(const ModelFiles& model, const VersionFiles& version,
            const absl::StatusOr<std::string>& text)
      : name(model.name),
        files(version),
        config_path(model.config),
        config_text(text.value_or("")),
        config(text.ok() ? ParseModelConfig(*text) : text.status()) {
    if (!config.ok()) {
      config =
          absl::InvalidArgumentError(absl::StrCat(config_path, ": ", config.status().message()));
    } else if (!config->load.weights.empty()) {
      weights = config->load.weights = files.model.parent_path() / config->load.weights;
      // All versions have one config, and a converted or folded one holds its weights.
      if (std::error_code unknown;
          files.model.extension() == ".regraft" && !std::filesystem::exists(weights, unknown)) {
        weights = config->load.weights = "";
        config->load.retrained = false;
      }
    }
    stamp = StampNow();
  }

  std::string StampNow() const { return Stamp({files.model, weights}) + config_text; }

  const std::string& name;
  const VersionFiles& files;
  std::string config_path;
  std::string config_text;
  absl::StatusOr<ModelConfig> config;
  std::string weights;
  std::string stamp;
};

std::shared_ptr<ServedModel> Rollout::Advance(const ModelFiles& files) {
  const absl::StatusOr<std::string> config = ReadModelConfig(files.config);
  std::shared_ptr<ServedModel> next;
  std::map<std::string, std::string> stamps;
  for (const VersionFiles& version : files.versions) {
    // What is in memory is better than an older version, unless its folder stays away.
    const bool is_served_there =
        stamps.contains(served_version_) || last_stamps_.contains(served_version_);
    if (is_served_there && IsHigher(served_version_, version.version)) break;
    const Candidate candidate(files, version, config);
    stamps[version.version] = candidate.stamp;
    if (version.version == served_version_ && candidate.stamp == served_stamp_) {
      refusals_.erase(version.version);
      break;
    }
    if (IsWorthTrying(candidate) && (next = Try(candidate))) break;
  }
  if (const std::shared_ptr<ServedModel> served = served_.lock(); served && next) {
    WarnOfOlderRows(*served, *next);
  } else if (served && stamps.contains(served_version_) && (next = deltas_->Advance(*served))) {
    LogWarnings(*next, served->model().report().warnings.size());
  }
  if (next) served_ = next;
  if (files.versions.empty()) {
    stamps.emplace("", "");  // So that its refusal is kept.
    Refuse(files.name, "", "",
           absl::FailedPreconditionError(
               absl::StrCat("the model's folder has no version that can be read; put the file at ",
                            files.name, "/1/model.regraft or ", files.name, "/1/model.pt2")));
  }
  std::erase_if(refusals_, [&](const auto& entry) { return !stamps.contains(entry.first); });
  last_stamps_ = std::move(stamps);
  last_config_ = config.value_or("");
  is_at_start_ = false;
  return next;
}

std::map<std::string, std::string> Rollout::Refusals() const {
  std::map<std::string, std::string> reasons;
  for (const auto& [version, refusal] : refusals_) reasons[version] = refusal.reason;
  return reasons;
}

// Files must stand still from one look to the next, since neither a config nor weights show that
// they are half written. A model's file does, so a new one gets one try at once.
bool Rollout::IsWorthTrying(const Candidate& candidate) const {
  const std::string& version = candidate.files.version;
  const auto last = last_stamps_.find(version);
  const bool is_still = last != last_stamps_.end() && last->second == candidate.stamp;
  if (const auto refusal = refusals_.find(version); refusal != refusals_.end())
    return is_still &&
           (candidate.stamp != refusal->second.tried || absl::Now() >= refusal->second.retry);
  return is_still || is_at_start_ ||
         (candidate.weights.empty() && candidate.config_text == last_config_);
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
  refusals_.erase(served_version_);
  return *std::move(served);
}

absl::StatusOr<std::shared_ptr<ServedModel>> Rollout::Load(const Candidate& candidate) {
  const absl::Time start = absl::Now();
  const std::filesystem::path& path = candidate.files.model;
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
  auto served = std::make_shared<ServedModel>(
      ServedModel::Setting{candidate.name, candidate.files.version, store, workers_,
                           BatcherOptionsOf(config, candidate.name, metrics_),
                           absl::Microseconds(config.max_inline_us), options.max_overlay_bytes},
      std::move(checked.model));
  if (const std::shared_ptr<ServedModel> before = served_.lock()) {
    ABSL_RETURN_IF_ERROR(CheckKeys(*before, *served, config.allow_reordered_keys)).SetPrepend()
        << path.string() << ": ";
  }
  WarnOfStrayConfigs(*served, path, candidate.config_path);
  auto deltas = std::make_unique<DeltaFeed>(candidate.files, config.verify, metrics_);
  if (std::shared_ptr<ServedModel> fresh = deltas->Advance(*served)) served = std::move(fresh);
  deltas_ = std::move(deltas);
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
  refusal = {reason, stamp, NextTry(cause)};
}

}  // namespace regraft::serving
