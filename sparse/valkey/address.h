#ifndef REGRAFT_SPARSE_VALKEY_ADDRESS_H_
#define REGRAFT_SPARSE_VALKEY_ADDRESS_H_

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace regraft::valkey {

using Clock = std::chrono::steady_clock;

struct Address {
  std::string host;  // An IPv6 address has no brackets.
  int port = 0;

  std::string ToString() const;
};

// Splits `HOST:PORT` at its last colon. The host may be empty, as in a redirection.
std::optional<Address> ParseAddress(std::string_view text);

// Reads `redis://HOST:PORT`. An error never quotes the URL, which might hold a password.
absl::StatusOr<Address> ParseUrl(std::string_view url);

// The numeric address of a host, IPv4 if it has one.
absl::StatusOr<std::string> Resolve(const std::string& host, Clock::time_point deadline);

}  // namespace regraft::valkey

#endif  // REGRAFT_SPARSE_VALKEY_ADDRESS_H_
