#ifndef REGRAFT_SERVING_SERVICE_LISTEN_OPTIONS_H_
#define REGRAFT_SERVING_SERVICE_LISTEN_OPTIONS_H_

#include <cstdint>
#include <string>

#include "absl/time/time.h"

namespace regraft::serving {

// For either protocol.
struct ListenOptions {
  std::string host = "127.0.0.1";
  int64_t max_body_bytes = 64 << 20;
  int max_connections = 1024;
  absl::Duration idle_timeout = absl::Seconds(60);
  absl::Duration drain_timeout = absl::Seconds(25);
};

}  // namespace regraft::serving

#endif  // REGRAFT_SERVING_SERVICE_LISTEN_OPTIONS_H_
