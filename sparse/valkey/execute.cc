#include "regraft/sparse/valkey/execute.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "regraft/sparse/valkey/retries.h"

namespace regraft::valkey {
namespace {

using std::chrono::milliseconds;

// A command that is still to be done.
struct Attempt {
  size_t command;
  std::shared_ptr<Node> redirected_to;  // Otherwise the slot map decides.
  bool asking = false;                  // ASKING goes first. Cleared once that is answered.
};

// One node's share of a round.
struct Leg {
  std::vector<Attempt> attempts;
  std::unique_ptr<Connection> connection;
  absl::Status status;  // Of the connection.
  size_t answered = 0;
  std::vector<size_t> unreplicated;  // Commands that the primary alone is known to have.
  std::optional<int> awaited_replicas;
};

int OnlineReplicas(std::string_view info) {
  const std::vector<std::string_view> pieces = absl::StrSplit(info, ",state=online");
  return static_cast<int>(pieces.size()) - 1;
}

class Execution {
 public:
  Execution(Topology& topology, const Commands& commands, Durability durability,
            milliseconds timeout, ResultHandler on_result)
      : topology_(topology),
        commands_(commands),
        replicated_(durability == Durability::kReplicated),
        timeout_(timeout),
        on_result_(on_result) {}

  absl::Status Run() {
    pending_.reserve(commands_.size());
    for (size_t i = 0; i < commands_.size(); ++i) pending_.push_back({i});
    while (!pending_.empty()) {
      if (!retries_.NextRound()) return retries_.GiveUp();
      RunRound();
      ABSL_RETURN_IF_ERROR(failure_);
    }
    return absl::OkStatus();
  }

 private:
  void RunRound() {
    const std::shared_ptr<const SlotMap> map = topology_.Current(retries_.deadline());
    absl::flat_hash_map<Node*, Leg> legs;
    for (Attempt& attempt : std::exchange(pending_, {})) {
      const int slot = commands_.slot(attempt.command);
      Node* node = attempt.redirected_to ? attempt.redirected_to.get() : map->primaries[slot];
      if (node != nullptr) {
        legs[node].attempts.push_back(std::move(attempt));
      } else {
        Note(absl::UnavailableError(absl::StrCat("no node of the store serves slot ", slot)));
        pending_.push_back({attempt.command});
      }
    }
    std::vector<Connection::Exchange> exchanges;
    for (auto& entry : legs) {
      auto& [node, leg] = entry;
      leg.status = Start(*node, leg);
      if (!leg.status.ok()) continue;
      const auto on_reply = [this, &entry](const redisReply& reply) {
        OnReply(*entry.first, entry.second, reply);
      };
      exchanges.push_back({leg.connection.get(), on_reply, &leg.status});
    }
    Connection::Complete(exchanges, retries_.deadline(), retries_.patience());
    for (auto& [node, leg] : legs) Finish(*node, leg);
  }

  absl::Status Start(Node& node, Leg& leg) {
    ABSL_ASSIGN_OR_RETURN(leg.connection, node.Borrow(retries_.deadline()));
    for (const Attempt& attempt : leg.attempts) {
      if (attempt.asking) leg.connection->Send(Command("ASKING"));
      leg.connection->Send(commands_.text(attempt.command));
    }
    if (replicated_) leg.connection->Send(Command("INFO", "replication"));
    return absl::OkStatus();
  }

  void OnReply(const Node& node, Leg& leg, const redisReply& reply) {
    const bool is_error = reply.type == REDIS_REPLY_ERROR;
    if (leg.answered == leg.attempts.size()) return OnReplication(node, leg, reply);
    Attempt& attempt = leg.attempts[leg.answered];
    if (std::exchange(attempt.asking, false)) {
      if (is_error) Note(node.Blame(ErrorOf(reply)));
      return;
    }
    ++leg.answered;
    if (is_error) return OnError(node, attempt.command, reply);
    if (failure_.ok()) failure_ = on_result_(attempt.command, reply);
    if (replicated_) leg.unreplicated.push_back(attempt.command);
  }

  void OnError(const Node& node, size_t command, const redisReply& reply) {
    Attempt& retry = pending_.emplace_back(Attempt{command});
    const std::string_view text = TextOf(reply);  // Such as "MOVED 3999 10.0.0.7:6381".
    const bool moved = text.starts_with("MOVED ");
    std::optional<Address> address;
    if (moved || text.starts_with("ASK ")) address = ParseAddress(text.substr(text.rfind(' ') + 1));
    if (!address) return Note(node.Blame(ErrorOf(reply)));
    retry.redirected_to = topology_.NodeAt(*std::move(address), node);
    retry.asking = !moved;
    if (moved) topology_.MarkStale();
  }

  // Takes the reply to INFO, and then that to WAIT, which covers only its own connection's writes.
  void OnReplication(const Node& node, Leg& leg, const redisReply& reply) {
    if (leg.unreplicated.empty()) return;
    if (reply.type == REDIS_REPLY_ERROR) {
      // A primary that has just been demoted refuses WAIT.
      const bool demoted = TextOf(reply).starts_with("ERR WAIT cannot be used with replica");
      Note(node.Blame(demoted ? absl::UnavailableError(TextOf(reply)) : ErrorOf(reply)));
    } else if (!leg.awaited_replicas) {
      // The map lacks a new replica, and the primary one that has lost its link but may be elected.
      leg.awaited_replicas = std::max(node.replicas(), OnlineReplicas(TextOf(reply)));
      leg.connection->Send(Command("WAIT", *leg.awaited_replicas, timeout_.count() / 4 + 1));
    } else if (reply.integer >= *leg.awaited_replicas) {
      leg.unreplicated.clear();
    } else {
      Note(node.Blame(absl::UnavailableError(absl::StrCat(
          reply.integer, " of its ", *leg.awaited_replicas, " replicas confirmed a write"))));
    }
  }

  void Finish(Node& node, Leg& leg) {
    node.Return(std::move(leg.connection), leg.status);
    if (!leg.status.ok()) Note(node.Blame(leg.status));
    for (const size_t command : leg.unreplicated) pending_.push_back({command});
    for (size_t i = leg.answered; i < leg.attempts.size(); ++i) {
      pending_.push_back({leg.attempts[i].command});
    }
  }

  // An error that will not pass ends the call, but only after the round, which keeps the
  // connections in step.
  void Note(const absl::Status& error) {
    if (!retries_.Note(error)) return failure_.Update(error);
    topology_.MarkStale();
  }

  Topology& topology_;
  const Commands& commands_;
  const bool replicated_;
  const milliseconds timeout_;
  Retries retries_{timeout_};
  const ResultHandler on_result_;
  std::vector<Attempt> pending_;
  absl::Status failure_;
};

}  // namespace

absl::Status Execute(Topology& topology, const Commands& commands, Durability durability,
                     milliseconds timeout, ResultHandler on_result) {
  return Execution(topology, commands, durability, timeout, on_result).Run();
}

}  // namespace regraft::valkey
