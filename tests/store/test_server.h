#ifndef REGRAFT_TESTS_STORE_TEST_SERVER_H_
#define REGRAFT_TESTS_STORE_TEST_SERVER_H_

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"

namespace regraft {

// Polls until `condition` holds. Like all of this harness, it throws if that takes a minute.
void Await(std::string_view what, absl::FunctionRef<bool()> condition);

// A free port on loopback, kept from other processes for as long as this lives. A server with
// SO_REUSEADDR can listen on it, and while none does, connections are refused.
class ReservedPort {
 public:
  ReservedPort();
  ReservedPort(const ReservedPort&) = delete;
  ReservedPort& operator=(const ReservedPort&) = delete;
  ~ReservedPort();

  int socket() const { return socket_; }
  std::string number() const { return std::to_string(number_); }
  std::string url() const { return "redis://127.0.0.1:" + number(); }

 private:
  int socket_;
  int number_;
};

// A real valkey-server on loopback, without persistence. The kernel kills it when the thread that
// started it ends, so it cannot outlive a test that crashes.
class TestServer {
 public:
  explicit TestServer(std::vector<std::string> flags = {});
  ~TestServer();

  std::string url() const { return port_.url(); }
  std::string port() const { return port_.number(); }
  std::string bus_port() const { return bus_port_.number(); }
  bool running() const { return pid_ != 0; }

  void Start();
  void Kill();
  // A paused server keeps its connections open and says nothing.
  void Pause();
  void Resume();

  // The reply's strings and numbers in order, however they are nested.
  std::vector<std::string> CallForList(const std::vector<std::string>& words) const;
  // The same, joined by spaces.
  std::string Call(const std::vector<std::string>& words) const;

  // The number after `label` in INFO, such as "used_memory:", or 0 if it is not there.
  int64_t Statistic(std::string_view label) const;
  int64_t RowsServed() const { return Statistic("cmdstat_getrange:calls="); }

 private:
  const std::vector<std::string> flags_;
  const ReservedPort port_;
  const ReservedPort bus_port_;
  std::string folder_;
  pid_t pid_ = 0;
};

}  // namespace regraft

#endif  // REGRAFT_TESTS_STORE_TEST_SERVER_H_
