#include <algorithm>
#include <chrono>
#include <fstream>
#include <iostream>
#include <string_view>
#include <vector>

#include "ATen/Parallel.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "regraft/graph/runtime/run_options.h"
#include "regraft/swap/modules/tables.h"
#include "regraft/swap/signature/samples.h"
#include "regraft/swap/signature/text.h"
#include "regraft/tools/cli/bench_callers.h"
#include "regraft/tools/cli/bench_report.h"
#include "regraft/tools/cli/commands.h"
#include "regraft/tools/cli/input_file.h"
#include "regraft/tools/cli/load.h"
#include "regraft/tools/cli/random_requests.h"

namespace regraft::cli {
namespace {

using Clock = std::chrono::steady_clock;
using Microseconds = std::chrono::duration<double, std::micro>;
using Seconds = std::chrono::duration<double>;

// Faults the tables' pages in, as a server that has been up for a while has. It gives up on tables
// that have to come from a disk.
void TouchTables(const Model& model) {
  constexpr size_t kPageBytes = 4096;
  const auto deadline = Clock::now() + Seconds(10);
  for (const TableRef& ref : ListTables(model.module())) {
    const at::Tensor& rows = ref.config.table.data();
    if (rows.is_meta()) continue;
    const auto* bytes = static_cast<const volatile char*>(rows.const_data_ptr());
    for (size_t at = 0; at < rows.nbytes() && rows.stride(0) >= rows.size(1); at += kPageBytes) {
      if (at % (kPageBytes << 10) == 0 && Clock::now() > deadline) return;
      static_cast<void>(bytes[at]);
    }
  }
}

int64_t PrivateBytes() {
  std::ifstream status("/proc/self/status");
  int64_t kibibytes = 0;
  for (std::string word; status >> word;) {
    if (word == "RssAnon:") status >> kibibytes;
  }
  return kibibytes << 10;
}

// Callers take the requests in turn, going round as often as need be.
class Workload {
 public:
  Workload(const Model& model, std::vector<Arguments> requests)
      : model_(model), requests_(std::move(requests)), batches_(requests_.size()) {
    std::ranges::transform(requests_, batches_.begin(), [&](const Arguments& request) {
      return swap::CountSamples(model.signature(), request);
    });
  }

  absl::StatusOr<Timings> Send(int callers, double seconds, const RunOptions& options = {}) {
    const auto call = [&](size_t number) {
      return model_.Run(requests_[(sent_ + number) % requests_.size()], options).status();
    };
    ABSL_ASSIGN_OR_RETURN(
        Timings timings,
        TimeCalls({.count = callers, .seconds = seconds, .prepare = at::init_num_threads}, call));
    for (size_t i = 0; i < timings.latencies.size(); ++i) {
      samples_ += batches_[sent_++ % batches_.size()];
    }
    return timings;
  }

  int64_t samples() const { return samples_; }

 private:
  const Model& model_;
  std::vector<Arguments> requests_;
  std::vector<int64_t> batches_;
  size_t sent_ = 0;
  int64_t samples_ = 0;
};

absl::Status Time(Workload& workload, const BenchFlags& flags, BenchReport& report) {
  const int64_t earlier_samples = workload.samples();
  ABSL_ASSIGN_OR_RETURN(Timings timings, workload.Send(flags.callers, flags.seconds));
  report.latencies = std::move(timings.latencies);
  report.seconds = timings.seconds;
  report.samples = workload.samples() - earlier_samples;
  return absl::OkStatus();
}

// In a run of its own, since reading the clock at every node slows a call down.
absl::Status AddProfile(Workload& workload, const BenchFlags& flags, BenchReport& report) {
  Profile profile;
  ABSL_ASSIGN_OR_RETURN(const Timings calls,
                        workload.Send(/*callers=*/1, flags.seconds, {.profile = &profile}));
  for (const auto& [node, module, time] : profile.entries()) {
    report.profile.push_back({node, module, Microseconds(time / calls.latencies.size()).count()});
  }
  return absl::OkStatus();
}

// `report` has what is known already. `advice` goes in front of an error of the warm-up, which has
// one caller and so can only fail for its requests.
absl::Status Measure(Workload workload, const BenchFlags& flags, BenchReport report,
                     std::string_view advice = "") {
  ABSL_RETURN_IF_ERROR(workload.Send(/*callers=*/1, flags.seconds / 4).status()).SetPrepend()
      << advice;
  ABSL_RETURN_IF_ERROR(Time(workload, flags, report));
  if (flags.profile) {
    ABSL_RETURN_IF_ERROR(AddProfile(workload, flags, report));
  }
  std::cout << (flags.json ? ToJson(report) : ToText(report)) << std::flush;
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Arguments>> ReadRequests(const std::string& path,
                                                    const Program& program) {
  InputFile input;
  ABSL_RETURN_IF_ERROR(input.Open(path));
  std::vector<Arguments> requests;
  ABSL_RETURN_IF_ERROR(input.ForEach(program, [&](Arguments request) {
    requests.push_back(std::move(request));
    return absl::OkStatus();
  }));
  if (requests.empty()) return absl::InvalidArgumentError(path + " holds no requests");
  return requests;
}

}  // namespace

absl::Status Bench(const LoadFlags& load, const BenchFlags& flags) {
  const Clock::time_point start = Clock::now();
  ABSL_ASSIGN_OR_RETURN(const Model model, Load(load));
  const BenchReport known{.callers = flags.callers,
                          .threads = at::get_num_threads(),
                          .load_ms = Microseconds(Clock::now() - start).count() / 1000,
                          .private_bytes = PrivateBytes()};
  TouchTables(model);
  if (!flags.input.empty()) {
    ABSL_ASSIGN_OR_RETURN(std::vector<Arguments> requests,
                          ReadRequests(flags.input, model.module().program()));
    return Measure({model, std::move(requests)}, flags, known);
  }
  std::vector<std::optional<int64_t>> batches(flags.batches.begin(), flags.batches.end());
  if (batches.empty()) batches.emplace_back();
  const std::optional<Signature::Size>& allowed = model.signature().batch;
  for (const int64_t batch : flags.batches) {
    if (!allowed || (batch >= allowed->min && batch <= allowed->max.value_or(batch))) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("the batch size is ", swap::DescribeRange(*allowed), ", so it cannot be ",
                     batch, "; change --batch, or leave it out"));
  }
  for (const std::optional<int64_t> batch : batches) {
    ABSL_ASSIGN_OR_RETURN(std::vector<Arguments> requests,
                          RandomRequests(model, batch, load.shared, flags));
    ABSL_RETURN_IF_ERROR(Measure({model, std::move(requests)}, flags, known,
                                 "a generated request failed, so try real ones with --input: "));
  }
  return absl::OkStatus();
}

}  // namespace regraft::cli
