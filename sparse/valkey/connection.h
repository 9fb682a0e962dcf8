#ifndef REGRAFT_SPARSE_VALKEY_CONNECTION_H_
#define REGRAFT_SPARSE_VALKEY_CONNECTION_H_

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "hiredis/hiredis.h"
#include "regraft/sparse/valkey/address.h"

namespace regraft::valkey {

struct Credentials {
  std::string user;
  std::string password;
};

// The text of a string, status or error, and otherwise empty.
inline std::string_view TextOf(const redisReply& reply) { return {reply.str, reply.len}; }

// The meaning of an error reply: kUnavailable if it may pass. Never quotes credentials.
absl::Status ErrorOf(const redisReply& reply);

// kUnavailable, for an answer that no working store gives. In the middle of a run that may pass,
// but as a first answer it means that the address is wrong or the store is not set up.
absl::Status UnfitAnswer(std::string_view message);
bool IsUnfitAnswer(const absl::Status& status);

// A pipeline of commands to one server, which never blocks. For one thread at a time.
//
// Replies are matched to commands by order alone, so a connection that has failed or timed out
// must be destroyed: its late replies would pass for those of the next commands.
class Connection {
 public:
  using ReplyHandler = std::function<void(const redisReply&)>;

  struct Exchange {
    Connection* connection;
    ReplyHandler on_reply;  // It may Send more.
    absl::Status* status;   // Set if the connection fails.
  };

  // Starts to connect. Only resolving a name can take until `deadline`.
  static absl::StatusOr<std::unique_ptr<Connection>> Open(const Address& address,
                                                          const Credentials& credentials,
                                                          Clock::time_point deadline);

  // Drives all the connections at once, until each has all its replies or has failed. Those left
  // fail at `deadline`, or when none has moved for as long as `patience`.
  static void Complete(absl::Span<const Exchange> exchanges, Clock::time_point deadline,
                       Clock::duration patience);

  // Queues one encoded command.
  void Send(std::string_view command);

 private:
  struct Free {
    void operator()(redisContext* context) const { redisFree(context); }
  };

  Connection() = default;

  std::string_view Unsent() const;
  absl::Status Write();
  absl::Status Read(const ReplyHandler& on_reply);

  std::unique_ptr<redisContext, Free> context_;
  std::string output_;
  size_t sent_ = 0;
  size_t login_bytes_ = 0;  // Until AUTH is answered, its size: nothing behind it is sent.
  size_t awaited_ = 0;
};

}  // namespace regraft::valkey

#endif  // REGRAFT_SPARSE_VALKEY_CONNECTION_H_
