#ifndef REGRAFT_SERVING_MONITORING_METRICS_H_
#define REGRAFT_SERVING_MONITORING_METRICS_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "regraft/sparse/embedding/row_store.h"
#include "regraft/swap/revision.h"

namespace regraft::serving {

struct DeltaState {
  Revision revision;
  absl::Duration age;
  int64_t waiting = 0;
  uint64_t max_overlay_bytes = 0;
};

// What is read from a version at each scrape, and so goes when it does.
struct VersionState {
  std::string model;
  std::string version;
  bool is_served = false;                  // Or else it is draining.
  std::map<std::string, int64_t> bad_ids;  // By table.
  std::optional<RowStore::Counts> store;
  DeltaState deltas;
};

// The server's metrics, which docs/server.md lists. Thread-safe. Names must be UTF-8, and never a
// client's choice, since each makes a series for good.
class Metrics {
 public:
  Metrics();
  ~Metrics();

  void CountRequest(const std::string& model, const std::string& protocol, absl::StatusCode code,
                    std::optional<absl::Duration> time);
  void CountBatch(const std::string& model, int64_t samples,
                  absl::Span<const absl::Duration> waits);
  void CountLoad(const std::string& model, bool is_loaded);
  void CountDelta(const std::string& model, bool is_taken);

  // In Prometheus's text format.
  std::string Render(absl::Span<const VersionState> versions) const;

 private:
  struct Families;

  std::unique_ptr<Families> families_;
};

}  // namespace regraft::serving

#endif  // REGRAFT_SERVING_MONITORING_METRICS_H_
