#include "regraft/serving/repository/delta_feed.h"

#include <algorithm>
#include <chrono>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/time/clock.h"
#include "regraft/graph/runtime/catch_exceptions.h"
#include "regraft/serving/monitoring/log.h"
#include "regraft/serving/repository/checked_load.h"
#include "regraft/serving/repository/model_config.h"
#include "regraft/serving/repository/private_copy.h"
#include "regraft/serving/repository/takeover.h"
#include "regraft/swap/deltas/take_delta.h"
#include "regraft/swap/model_internals.h"

namespace regraft::serving {
namespace {

absl::Time WhenWritten(const std::filesystem::path& file) {
  std::error_code gone;
  const auto time = std::filesystem::last_write_time(file, gone);
  return gone ? absl::Now() : absl::FromChrono(std::chrono::file_clock::to_sys(time));
}

absl::StatusOr<swap::DeltaFile> Peek(const std::filesystem::path& path) {
  ABSL_ASSIGN_OR_RETURN(const SharedBytes file, ReadPrivateCopy(path));
  return CatchExceptions([&] { return swap::ReadDelta(file); });
}

}  // namespace

std::shared_ptr<ServedModel> DeltaFeed::Advance(ServedModel& served) {
  if (!seen_) served.NoteWritten(WhenWritten(files_.model));
  absl::StatusOr<std::vector<std::string>> names = ListDeltas(files_.deltas);
  if (!names.ok()) {
    WarnOnce(served, std::string(names.status().message()));
    return nullptr;
  }
  Stamps stamps;
  for (const std::string& name : *names) stamps[name] = Stamp({PathOf(name)});
  WarnOnce(served,
           HasLostHistory(stamps)
               ? files_.deltas.string() +
                     " no longer has just the deltas that were taken, so a restart would serve "
                     "other rows; put them back, or touch the model's file to load it again"
               : "");

  std::erase_if(*names, [&](const std::string& name) { return !ComesBefore(last_, name); });
  // A delta without a checksum may not show that it is half written.
  const auto moving = std::ranges::find_if(
      *names, [&](const std::string& name) { return seen_ && (*seen_)[name] != stamps[name]; });
  absl::Span<const std::string> due(names->data(), moving - names->begin());
  seen_ = stamps;
  if (!due.empty() && refusal_.file == due[0] + stamps[due[0]] && absl::Now() < refusal_.retry)
    due = {};

  size_t done = taken_.empty() ? CountFolded(due, served.model()) : 0;
  if (done > 0) last_ = folded_ = due[done - 1];
  std::optional<Model> model;
  for (; done < due.size(); ++done) {
    std::optional<Model> next =
        Take(served, model.value_or(served.model()), due[done], stamps[due[done]]);
    if (!next) break;
    model = std::move(next);
    last_ = due[done];
    taken_[last_] = stamps[last_];
  }
  served.NoteWaiting(names->size() - done);
  if (!model) return nullptr;
  std::shared_ptr<ServedModel> successor = served.Succeed(*std::move(model));
  successor->NoteWritten(WhenWritten(PathOf(last_)));
  return successor;
}

void DeltaFeed::WarnOnce(const ServedModel& served, const std::string& message) {
  if (std::exchange(warning_, message) != message && !message.empty()) Warn(served, message);
}

bool DeltaFeed::HasLostHistory(const Stamps& stamps) const {
  Stamps behind = stamps;
  std::erase_if(behind, [&](const auto& entry) {
    return !ComesBefore(folded_, entry.first) || ComesBefore(last_, entry.first);
  });
  return behind != taken_;
}

// How many of the first names the model's file has already. One without a sequence counts if a
// later one does, since taking it again would undo that one.
size_t DeltaFeed::CountFolded(absl::Span<const std::string> names, const Model& model) const {
  size_t count = 0;
  for (size_t i = 0; model.revision().sequence > 0 && i < names.size(); ++i) {
    const absl::StatusOr<swap::DeltaFile> delta = Peek(PathOf(names[i]));
    if (!delta.ok() ||
        (delta->sequence && !swap::HasTaken(swap::ModelInternals::LineageOf(model), *delta)))
      break;
    if (delta->sequence) count = i + 1;
  }
  return count;
}

std::optional<Model> DeltaFeed::Take(const ServedModel& served, const Model& model,
                                     const std::string& name, const std::string& stamp) {
  const absl::Time start = absl::Now();
  absl::StatusOr<Model> next =
      CatchExceptions([&] { return UpdateAndCheck(model, PathOf(name), verify_); });
  if (Stamp({PathOf(name)}) != stamp) return std::nullopt;  // It will be read again.
  if (next.ok()) {
    metrics_.CountDelta(served.name(), true);
    Log("updated", {{"model", served.name()},
                    {"version", served.version()},
                    {"delta", name},
                    {"sequence", next->revision().sequence},
                    {"seconds", absl::ToInt64Milliseconds(absl::Now() - start) / 1e3}});
    refusal_ = {};
    return *std::move(next);
  }
  const Refusal refusal{name + stamp, WithFieldNames(next.status().message()),
                        NextTry(next.status())};
  if (refusal.file != refusal_.file || refusal.reason != refusal_.reason) {
    metrics_.CountDelta(served.name(), false);
    Log("refused",
        {{"model", served.name()}, {"version", served.version()}, {"message", refusal.reason}});
  }
  refusal_ = refusal;
  return std::nullopt;
}

}  // namespace regraft::serving
