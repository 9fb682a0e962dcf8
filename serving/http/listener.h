#ifndef REGRAFT_SERVING_HTTP_LISTENER_H_
#define REGRAFT_SERVING_HTTP_LISTENER_H_

#include <memory>

#include "absl/status/statusor.h"
#include "regraft/serving/http/messages.h"
#include "regraft/serving/service/byte_budget.h"
#include "regraft/serving/service/listen_options.h"

namespace regraft::serving::http {

// Serves HTTP/1.1 on threads of its own. The handler runs on those, and so must not block. It
// also hears of what was refused.
class Listener {
 public:
  // The budget must outlive the result and its requests.
  static absl::StatusOr<std::unique_ptr<Listener>> Start(const ListenOptions& options, int port,
                                                         int threads, ByteBudget& budget,
                                                         Handler handler);

  // Drains, and waits for that.
  virtual ~Listener() = default;

  virtual int port() const = 0;

  // Stops listening, and closes each connection once its request is answered. Those that are left
  // after the drain timeout are cancelled. It does not wait.
  virtual void StartDraining() = 0;
};

}  // namespace regraft::serving::http

#endif  // REGRAFT_SERVING_HTTP_LISTENER_H_
