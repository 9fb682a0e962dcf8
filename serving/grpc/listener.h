#ifndef REGRAFT_SERVING_GRPC_LISTENER_H_
#define REGRAFT_SERVING_GRPC_LISTENER_H_

#include <memory>

#include "absl/status/statusor.h"
#include "regraft/serving/service/byte_budget.h"
#include "regraft/serving/service/listen_options.h"

namespace regraft::serving {

class Service;

namespace rpc {

// Serves the protocol on gRPC's threads.
class Listener {
 public:
  // The budget and the service must outlive the result.
  static absl::StatusOr<std::unique_ptr<Listener>> Start(const ListenOptions& options, int port,
                                                         ByteBudget& budget, Service& service);

  // Stops listening, and waits for the calls in hand. Those that are left after the drain timeout
  // are cancelled.
  virtual ~Listener() = default;

  virtual int port() const = 0;
};

}  // namespace rpc
}  // namespace regraft::serving

#endif  // REGRAFT_SERVING_GRPC_LISTENER_H_
