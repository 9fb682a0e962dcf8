#include "regraft/serving/monitoring/metrics.h"

#include "prometheus/counter.h"
#include "prometheus/gauge.h"
#include "prometheus/histogram.h"
#include "prometheus/registry.h"
#include "prometheus/text_serializer.h"

namespace regraft::serving {
namespace {

using prometheus::BuildCounter;
using prometheus::BuildGauge;
using prometheus::BuildHistogram;
using Counters = prometheus::Family<prometheus::Counter>;
using Histograms = prometheus::Family<prometheus::Histogram>;

auto& Register(auto builder, const std::string& name, const std::string& help,
               prometheus::Registry& registry) {
  return builder.Name("regraft_" + name).Help(help).Register(registry);
}

void AddDeltas(const DeltaState& deltas, const prometheus::Labels& labels,
               prometheus::Registry& registry) {
  const auto set = [&](const std::string& name, const std::string& help, double value) {
    Register(BuildGauge(), name, help, registry).Add(labels).Set(value);
  };
  set("delta_sequence", "That of the last numbered delta.", deltas.revision.sequence);
  set("delta_age_seconds", "Since the last delta, or else the model's file, was written.",
      absl::ToDoubleSeconds(deltas.age));
  set("deltas_waiting", "Files that have not been taken.", deltas.waiting);
  set("overlay_rows", "Distinct rows that deltas have changed.", deltas.revision.overlay_rows);
  set("overlay_bytes", "What deltas have added.", deltas.revision.overlay_bytes);
  set("overlay_max_bytes", "The bound on that, or 0.", deltas.max_overlay_bytes);
}

}  // namespace

struct Metrics::Families {
  const prometheus::Histogram::BucketBoundaries seconds = {25e-6,  50e-6, 1e-4, 2.5e-4, 5e-4, 1e-3,
                                                           2.5e-3, 5e-3,  0.01, 0.025,  0.05, 0.1,
                                                           0.25,   0.5,   1,    2.5,    10};
  const prometheus::Histogram::BucketBoundaries sizes = {1,  2,   4,   8,   16,   32,
                                                         64, 128, 256, 512, 1024, 4096};

  prometheus::Registry registry;
  Counters& requests = Register(BuildCounter(), "requests_total",
                                "Inference requests that were answered.", registry);
  Counters& loads =
      Register(BuildCounter(), "loads_total", "Attempts to load a version.", registry);
  Counters& deltas =
      Register(BuildCounter(), "deltas_total", "Attempts to take a delta.", registry);
  Histograms& latency = Register(BuildHistogram(), "request_seconds",
                                 "From a request's last byte to its answer.", registry);
  Histograms& queue =
      Register(BuildHistogram(), "queue_seconds", "A request's wait for a worker.", registry);
  Histograms& batch_samples =
      Register(BuildHistogram(), "batch_samples", "Samples in a batch.", registry);
  Histograms& batch_requests =
      Register(BuildHistogram(), "batch_requests", "Requests in a batch.", registry);
};

Metrics::Metrics() : families_(std::make_unique<Families>()) {}
Metrics::~Metrics() = default;

void Metrics::CountRequest(const std::string& model, const std::string& protocol,
                           absl::StatusCode code, std::optional<absl::Duration> time) {
  families_->requests
      .Add({{"model", model}, {"protocol", protocol}, {"code", absl::StatusCodeToString(code)}})
      .Increment();
  if (!time) return;
  families_->latency.Add({{"model", model}}, families_->seconds)
      .Observe(absl::ToDoubleSeconds(*time));
}

void Metrics::CountBatch(const std::string& model, int64_t samples,
                         absl::Span<const absl::Duration> waits) {
  const prometheus::Labels labels = {{"model", model}};
  families_->batch_samples.Add(labels, families_->sizes).Observe(samples);
  families_->batch_requests.Add(labels, families_->sizes).Observe(waits.size());
  prometheus::Histogram& queue = families_->queue.Add(labels, families_->seconds);
  for (const absl::Duration wait : waits) queue.Observe(absl::ToDoubleSeconds(wait));
}

void Metrics::CountLoad(const std::string& model, bool is_loaded) {
  families_->loads.Add({{"model", model}, {"outcome", "loaded"}}).Increment(is_loaded);
  families_->loads.Add({{"model", model}, {"outcome", "refused"}}).Increment(!is_loaded);
}

void Metrics::CountDelta(const std::string& model, bool is_taken) {
  families_->deltas.Add({{"model", model}, {"outcome", "taken"}}).Increment(is_taken);
  families_->deltas.Add({{"model", model}, {"outcome", "refused"}}).Increment(!is_taken);
}

std::string Metrics::Render(absl::Span<const VersionState> versions) const {
  prometheus::Registry now;
  auto& loaded =
      Register(BuildGauge(), "version_loaded", "1 if it is served, and 0 if it is draining.", now);
  Counters& bad_ids = Register(BuildCounter(), "bad_ids_total", "Ids out of a table's range.", now);
  Counters& rows =
      Register(BuildCounter(), "store_rows_total", "Published rows that were read.", now);
  for (const auto& [model, version, is_served, by_table, store, deltas] : versions) {
    // A version that was loaded again may be both.
    loaded.Add({{"model", model}, {"version", version}}).Increment(is_served);
    if (!is_served) continue;
    AddDeltas(deltas, {{"model", model}, {"version", version}}, now);
    for (const auto& [table, count] : by_table)
      bad_ids.Add({{"model", model}, {"version", version}, {"table", table}}).Increment(count);
    if (!store) continue;
    rows.Add({{"model", model}, {"source", "cache"}}).Increment(store->cached);
    rows.Add({{"model", model}, {"source", "store"}}).Increment(store->fetched);
  }
  const prometheus::TextSerializer text;
  return text.Serialize(families_->registry.Collect()) + text.Serialize(now.Collect());
}

}  // namespace regraft::serving
