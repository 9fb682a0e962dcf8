#include "regraft/serving/repository/repository.h"

#include <malloc.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "regraft/serving/monitoring/log.h"
#include "simdjson.h"

namespace regraft::serving {
namespace {

// A folder that is being replaced is missing for a moment.
constexpr int kAbsencesToUnload = 2;

}  // namespace

absl::StatusOr<std::unique_ptr<Repository>> Repository::Open(ModelSource source,
                                                             std::shared_ptr<Workers> workers,
                                                             Metrics& metrics) {
  std::error_code error;
  const bool is_folder = std::filesystem::is_directory(source.path, error);
  if (error) return absl::ErrnoToStatus(error.value(), "cannot read " + source.path.string());
  if (is_folder && (!source.name.empty() || !source.config.empty())) {
    return absl::InvalidArgumentError(
        "a name and a config can be given only for one file; in a folder they are NAME and "
        "NAME/config.json");
  }
  std::unique_ptr<Repository> self(
      new Repository(std::move(source), is_folder, std::move(workers), metrics));
  ABSL_RETURN_IF_ERROR(self->Discover().status());
  return self;
}

Repository::Repository(ModelSource source, bool is_folder, std::shared_ptr<Workers> workers,
                       Metrics& metrics)
    : source_(std::move(source)),
      is_folder_(is_folder),
      workers_(std::move(workers)),
      metrics_(metrics) {}

Repository::~Repository() {
  for (auto& [name, listing] : listings_) {
    if (listing.served) draining_.push_back(std::move(listing.served));
  }
  for (FreeDrained(); !draining_.empty(); FreeDrained()) absl::SleepFor(absl::Milliseconds(1));
}

absl::Status Repository::Scan() {
  FreeDrained();
  const absl::StatusOr<std::vector<ModelFiles>> models = Discover();
  if (!models.ok()) {
    WarnOnce(std::string(models.status().message()));
    return absl::OkStatus();
  }
  for (auto& [name, watched] : watched_) ++watched.absences;
  for (const ModelFiles& files : *models) Update(files);
  RemoveAbsent();
  FreeDrained();
  {
    const std::scoped_lock lock(mutex_);
    has_scanned_ = true;
  }
  if (is_folder_ || is_ready()) return absl::OkStatus();
  return absl::FailedPreconditionError("the model was not loaded");
}

absl::StatusOr<std::vector<ModelFiles>> Repository::Discover() {
  ABSL_ASSIGN_OR_RETURN(std::vector<ModelFiles> models,
                        is_folder_ ? ListModels(source_.path) : std::vector{SingleModel(source_)});
  if (std::erase_if(models,
                    [](const ModelFiles& files) { return !simdjson::validate_utf8(files.name); })) {
    WarnOnce("a model's name is not UTF-8, so no client could ask for it; rename it");
  } else if (models.empty()) {
    WarnOnce(source_.path.string() +
             " has no models; put one at NAME/1/model.regraft or NAME/1/model.pt2 in it");
  } else {
    last_warning_.clear();
  }
  const std::scoped_lock lock(mutex_);
  for (const ModelFiles& files : models) {
    listings_.try_emplace(files.name);
    watched_.try_emplace(files.name, Rollout(workers_, metrics_, !has_scanned_));
  }
  return models;
}

void Repository::Update(const ModelFiles& files) {
  auto& [rollout, absences] = watched_.at(files.name);
  absences = 0;
  std::shared_ptr<ServedModel> next = rollout.Advance(files);
  const std::scoped_lock lock(mutex_);
  Listing& listing = listings_[files.name];
  listing.refusals = rollout.Refusals();
  if (!next) return;
  if (listing.served) draining_.push_back(std::move(listing.served));
  listing.served = std::move(next);
}

void Repository::RemoveAbsent() {
  const std::scoped_lock lock(mutex_);
  std::erase_if(watched_, [this](const auto& entry) {
    if (entry.second.absences < kAbsencesToUnload) return false;
    Listing listing = std::move(listings_.extract(entry.first).mapped());
    if (listing.served) draining_.push_back(std::move(listing.served));
    return true;
  });
}

void Repository::FreeDrained() {
  std::vector<std::shared_ptr<ServedModel>> drained;
  {
    const std::scoped_lock lock(mutex_);
    for (std::shared_ptr<ServedModel>& model : draining_) {
      if (model.use_count() == 1) drained.push_back(std::move(model));
    }
    std::erase(draining_, nullptr);
  }
  for (std::shared_ptr<ServedModel>& model : drained) {
    const std::string name = model->name();
    const std::string version = model->version();
    const bool lives_on = model->has_successor();
    model = nullptr;
    malloc_trim(0);
    if (!lives_on) Log("unloaded", {{"model", name}, {"version", version}});
  }
}

void Repository::WarnOnce(const std::string& message) {
  if (std::exchange(last_warning_, message) != message) Log("warning", {{"message", message}});
}

bool Repository::is_ready() const {
  const std::scoped_lock lock(mutex_);
  return has_scanned_ && std::ranges::any_of(listings_, [](const auto& entry) {
           return entry.second.served != nullptr;
         });
}

absl::StatusOr<std::shared_ptr<ServedModel>> Repository::Find(std::string_view name,
                                                              std::string_view version) const {
  const std::scoped_lock lock(mutex_);
  const auto found = listings_.find(name);
  if (found == listings_.end()) {
    const auto name_of = [](std::string* out, const auto& entry) { *out += entry.first; };
    return absl::NotFoundError(
        absl::StrCat("there is no model '", name, "', only ",
                     listings_.empty() ? "none" : absl::StrJoin(listings_, ", ", name_of)));
  }
  const auto& [served, refusals] = found->second;
  if (!served) {
    return absl::UnavailableError(
        absl::StrCat("the model '", name, "' is not loaded",
                     refusals.empty() ? " yet" : ": " + refusals.rbegin()->second));
  }
  if (version.empty() || version == served->version()) return served;
  return absl::NotFoundError(absl::StrCat("version '", version, "' of '", name,
                                          "' is not served, but ", served->version(),
                                          " is; name none to get the newest"));
}

bool Repository::Has(std::string_view name) const {
  const std::scoped_lock lock(mutex_);
  return listings_.contains(name);
}

std::vector<Repository::Entry> Repository::Index() const {
  const std::scoped_lock lock(mutex_);
  std::vector<Entry> entries;
  for (const auto& [name, listing] : listings_) {
    if (listing.served) entries.push_back({name, listing.served->version()});
    for (const auto& [version, reason] : listing.refusals)
      entries.push_back({name, version, reason});
  }
  return entries;
}

std::vector<VersionState> Repository::States() const {
  const std::scoped_lock lock(mutex_);
  std::vector<VersionState> states;
  for (const auto& [name, listing] : listings_) {
    if (listing.served) states.push_back(listing.served->State(true));
  }
  for (const auto& model : draining_) states.push_back(model->State(false));
  return states;
}

}  // namespace regraft::serving
