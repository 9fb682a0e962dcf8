#ifndef REGRAFT_TOOLS_SERVE_SERVER_H_
#define REGRAFT_TOOLS_SERVE_SERVER_H_

#include <memory>

#include "absl/status/statusor.h"
#include "regraft/serving/repository/folder.h"
#include "regraft/serving/service/listen_options.h"

namespace regraft::serving {

struct ServerOptions {
  ModelSource models;
  ListenOptions listen;
  int http_port = 8000;
  int grpc_port = 8001;
  int workers = 0;  // 0 is as many as the CPU quota has room for.
  int threads = 1;  // For each worker.
};

// The repository, the workers and both front ends.
class Server {
 public:
  // Listens, but loads nothing, so that the process is seen to be live while it does.
  static absl::StatusOr<std::unique_ptr<Server>> Start(const ServerOptions& options);

  ~Server();

  // Loads the models, and then their new versions, for as long as the process lives. Returns only
  // if a single file does not load.
  absl::Status Watch();

  // Stops listening, and waits for the requests in hand. Another thread may be watching.
  void Drain();

 private:
  struct Parts;

  explicit Server(std::unique_ptr<Parts> parts);

  std::unique_ptr<Parts> parts_;
};

}  // namespace regraft::serving

#endif  // REGRAFT_TOOLS_SERVE_SERVER_H_
