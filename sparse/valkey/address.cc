#include "regraft/sparse/valkey/address.h"

#include <netdb.h>
#include <sys/socket.h>

#include <algorithm>
#include <future>
#include <memory>
#include <system_error>
#include <thread>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace regraft::valkey {
namespace {

bool IsHostCharacter(char c) { return absl::ascii_isalnum(c) || absl::StrContains("-._:%", c); }

absl::StatusOr<std::string> LookUp(const std::string& host, int flags) {
  const addrinfo hints = {.ai_flags = flags, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  char text[NI_MAXHOST];
  int error = getaddrinfo(host.c_str(), nullptr, &hints, &found);
  if (error == 0) {
    const addrinfo* best = found;
    while (best != nullptr && best->ai_family != AF_INET) best = best->ai_next;
    if (best == nullptr) best = found;
    error = getnameinfo(best->ai_addr, best->ai_addrlen, text, sizeof(text), nullptr, 0,
                        NI_NUMERICHOST);
    freeaddrinfo(found);
  }
  if (error != 0) return absl::UnavailableError(gai_strerror(error));
  return text;
}

}  // namespace

std::string Address::ToString() const {
  return absl::StrContains(host, ':') ? absl::StrCat("[", host, "]:", port)
                                      : absl::StrCat(host, ":", port);
}

std::optional<Address> ParseAddress(std::string_view text) {
  const size_t colon = text.rfind(':');
  int port = 0;
  if (colon == text.npos || !absl::SimpleAtoi(text.substr(colon + 1), &port) || port < 1 ||
      port > 65535) {
    return std::nullopt;
  }
  std::string_view host = text.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (!std::ranges::all_of(host, IsHostCharacter)) return std::nullopt;
  return Address{std::string(host), port};
}

absl::StatusOr<Address> ParseUrl(std::string_view url) {
  if (absl::StrContains(url, '@')) {
    return absl::InvalidArgumentError(
        "the store's URL must not hold credentials; set REGRAFT_STORE_USER and "
        "REGRAFT_STORE_PASSWORD instead");
  }
  if (url.starts_with("rediss://") || url.starts_with("valkeys://")) {
    return absl::InvalidArgumentError("TLS is not supported; give the store as redis://HOST:PORT");
  }
  if (absl::ConsumePrefix(&url, "redis://") || absl::ConsumePrefix(&url, "valkey://")) {
    if (!absl::ConsumeSuffix(&url, "/0")) absl::ConsumeSuffix(&url, "/");
    const std::optional<Address> address = ParseAddress(url);
    // Outside brackets, a second colon more likely follows a user's name than part of IPv6.
    if (address && !address->host.empty() &&
        url.starts_with('[') == absl::StrContains(address->host, ':')) {
      return *address;
    }
  }
  return absl::InvalidArgumentError(
      "the store's URL must be redis://HOST:PORT, with no database or options");
}

absl::StatusOr<std::string> Resolve(const std::string& host, Clock::time_point deadline) {
  if (LookUp(host, AI_NUMERICHOST).ok()) return host;
  // getaddrinfo has no timeout, so it gets a thread that can be left behind.
  std::packaged_task<absl::StatusOr<std::string>()> task([host] { return LookUp(host, 0); });
  std::future<absl::StatusOr<std::string>> result = task.get_future();
  try {
    std::thread(std::move(task)).detach();
  } catch (const std::system_error& error) {
    return absl::UnavailableError(
        absl::StrCat("cannot start a thread to resolve its name: ", error.what()));
  }
  if (result.wait_until(deadline) == std::future_status::timeout) {
    return absl::DeadlineExceededError("its name was not resolved in time");
  }
  return result.get();
}

}  // namespace regraft::valkey
