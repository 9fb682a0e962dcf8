#ifndef REGRAFT_SERVING_SERVICE_SERVICE_H_
#define REGRAFT_SERVING_SERVICE_SERVICE_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "regraft/serving/monitoring/metrics.h"
#include "regraft/serving/protocol/infer_request.h"
#include "regraft/serving/repository/repository.h"
#include "regraft/serving/service/byte_budget.h"

namespace regraft::serving {

// One inference request, in the terms of the front end that took it. The service calls these in
// order, on any threads. They may throw what libtorch does.
class Exchange {
 public:
  virtual ~Exchange() = default;

  // Whether Decode would hold up the other requests of the front end's thread.
  virtual bool is_slow_to_decode() const { return false; }
  // Whether that thread seems to have others to read.
  virtual bool has_company() const { return false; }

  struct Decoded {
    Arguments arguments;
    size_t bytes = 0;        // A measure of its size.
    int64_t timeout_us = 0;  // From the request's arrival. Unless it is positive, there is none.
  };

  virtual absl::StatusOr<Decoded> Decode(const ServedModel& model) = 0;
  virtual absl::Status Encode(const ServedModel& model, const Value& answer) = 0;

  // Sends what was encoded, or the error. It is called once, even if the others are not.
  virtual void Finish(const absl::Status& status) = 0;
};

// The part of Decode that both protocols share. The hold grows by the request's tensors.
absl::StatusOr<Exchange::Decoded> Bind(const InferRequest& request, const ServedModel& model,
                                       ByteBudget::Hold& hold);

// What the front ends answer from. Thread-safe.
class Service {
 public:
  struct Target {
    std::string model;
    std::string version;  // Empty for the one that is served.
  };

  // The references must outlive this, and this its requests. Slow decoding has threads of its own,
  // since behind the models' work a request would learn late that their queue is full.
  Service(std::string version, Repository& repository, Metrics& metrics, int decoders)
      : version_(std::move(version)),
        repository_(repository),
        metrics_(metrics),
        decoders_(decoders) {}

  const std::string& version() const { return version_; }
  const Repository& repository() const { return repository_; }

  // False once a device has failed for good, so that whoever watches restarts the process.
  bool is_live() const { return !has_lost_device_; }
  bool is_ready() const { return is_live() && !is_draining_ && repository_.is_ready(); }
  void StartDraining() { is_draining_ = true; }

  std::string RenderMetrics() const { return metrics_.Render(repository_.States()); }

  void Infer(const char* protocol, const Target& target, RunOptions options,
             std::shared_ptr<Exchange> exchange);

  // For a request that never got as far as Infer. The model's name may be anything.
  void CountRefusal(const char* protocol, const std::string& model, absl::StatusCode code);

 private:
  class Call;

  // Counts a call in. True if it is alone, as the last few were.
  bool Enter(bool has_company);

  const std::string version_;
  Repository& repository_;
  Metrics& metrics_;
  std::atomic<bool> is_draining_ = false;
  std::atomic<bool> has_lost_device_ = false;
  std::atomic<int> calls_ = 0;
  std::atomic<int64_t> alone_in_a_row_ = 0;
  Workers decoders_;
};

}  // namespace regraft::serving

#endif  // REGRAFT_SERVING_SERVICE_SERVICE_H_
