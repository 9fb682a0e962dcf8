#include "regraft/sparse/valkey/topology.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "regraft/sparse/valkey/retries.h"

namespace regraft::valkey {
namespace {

// Keeps callers from flooding a cluster in trouble with questions.
constexpr auto kRenewalInterval = std::chrono::milliseconds(20);

absl::Span<redisReply* const> ElementsOf(const redisReply& reply) {
  return {reply.element, reply.elements};
}

bool IsIntegerIn(const redisReply& reply, int64_t min, int64_t max) {
  return reply.type == REDIS_REPLY_INTEGER && reply.integer >= min && reply.integer <= max;
}

// Whether `range` is [first slot, last slot, primary, replicas...], each node as [host, port, ...].
bool IsSlotRange(const redisReply* range) {
  const auto fields = ElementsOf(*range);
  return fields.size() >= 3 && IsIntegerIn(*fields[0], 0, kSlots - 1) &&
         IsIntegerIn(*fields[1], fields[0]->integer, kSlots - 1) &&
         std::ranges::all_of(fields.subspan(2), [](const redisReply* node) {
           return node->elements >= 2 && IsIntegerIn(*node->element[1], 0, 65535);
         });
}

bool MeansSingleServer(std::string_view error) {
  return absl::StrContains(error, "cluster support disabled") ||
         error.starts_with("ERR unknown command");
}

}  // namespace

Topology::Topology(const Address& seed, const Credentials& credentials)
    : credentials_(credentials),
      seed_(std::make_shared<Node>(seed, credentials)),
      nodes_{{seed.ToString(), seed_}} {}

absl::StatusOr<std::unique_ptr<Topology>> Topology::Discover(const Address& seed,
                                                             const Credentials& credentials,
                                                             std::chrono::milliseconds timeout) {
  std::unique_ptr<Topology> topology(new Topology(seed, credentials));
  Retries retries(timeout);
  while (retries.NextRound()) {
    absl::StatusOr<std::shared_ptr<const SlotMap>> map = topology->Ask(
        topology->seed_, std::min(retries.deadline(), Clock::now() + retries.patience()));
    if (map.ok()) {
      topology->map_ = *std::move(map);
      return topology;
    }
    absl::Status failure = topology->seed_->Blame(map.status());
    if (IsUnfitAnswer(map.status()) || !retries.Note(failure)) return failure;
  }
  return retries.GiveUp();
}

std::shared_ptr<const SlotMap> Topology::Current(Clock::time_point deadline) {
  if (stale_) {
    const std::unique_lock renewing(renewal_mutex_, std::try_to_lock);
    const Clock::time_point now = Clock::now();
    if (renewing && now >= next_renewal_) {
      stale_ = false;
      if (!Renew(now + (deadline - now) / 2).ok()) stale_ = true;
      next_renewal_ = Clock::now() + kRenewalInterval;
    }
  }
  const std::lock_guard lock(mutex_);
  return map_;
}

std::shared_ptr<Node> Topology::NodeAt(Address address, const Node& source) {
  if (address.host.empty()) address.host = source.address().host;
  const std::lock_guard lock(mutex_);
  std::shared_ptr<Node>& node = nodes_[address.ToString()];
  if (node == nullptr) node = std::make_shared<Node>(std::move(address), credentials_);
  return node;
}

absl::Status Topology::Renew(Clock::time_point deadline) {
  std::vector<std::shared_ptr<Node>> candidates;
  {
    const std::lock_guard lock(mutex_);
    // Nodes that no map and no call refers to have left the cluster.
    std::erase_if(nodes_, [](const auto& entry) { return entry.second.use_count() == 1; });
    for (const auto& [address, node] : nodes_) candidates.push_back(node);
  }
  // Nodes take turns, since one that is cut off from the rest would repeat its old view for good.
  std::ranges::rotate(candidates, candidates.begin() + renewals_++ % candidates.size());
  std::stable_partition(candidates.begin(), candidates.end(),
                        [](const auto& node) { return !node->suspect(); });
  absl::Status failure;
  for (const std::shared_ptr<Node>& node : candidates) {
    absl::StatusOr<std::shared_ptr<const SlotMap>> map = Ask(node, deadline);
    if (map.ok()) {
      const std::lock_guard lock(mutex_);
      map_ = *std::move(map);
      return absl::OkStatus();
    }
    failure = node->Blame(map.status());
    if (Clock::now() >= deadline) break;
  }
  return failure;
}

absl::StatusOr<std::shared_ptr<const SlotMap>> Topology::Ask(const std::shared_ptr<Node>& node,
                                                             Clock::time_point deadline) {
  absl::StatusOr<std::unique_ptr<Connection>> connection = node->Borrow(deadline);
  absl::Status status = connection.status();
  absl::StatusOr<std::shared_ptr<const SlotMap>> map;
  if (status.ok()) {
    (*connection)->Send(Command("CLUSTER", "SLOTS"));
    const auto parse = [&](const redisReply& reply) { map = Parse(reply, node); };
    Connection::Complete({{connection->get(), parse, &status}}, deadline, deadline - Clock::now());
  }
  node->Return(std::move(connection).value_or(nullptr), status);
  ABSL_RETURN_IF_ERROR(status);
  return map;
}

absl::StatusOr<std::shared_ptr<const SlotMap>> Topology::Parse(
    const redisReply& reply, const std::shared_ptr<Node>& source) {
  auto map = std::make_shared<SlotMap>();
  if (reply.type == REDIS_REPLY_ERROR) {
    if (!MeansSingleServer(TextOf(reply))) return ErrorOf(reply);
    map->primaries.fill(source.get());
    map->nodes = {source};
    return map;
  }
  if (reply.type != REDIS_REPLY_ARRAY || !std::ranges::all_of(ElementsOf(reply), IsSlotRange)) {
    return UnfitAnswer("its answer to CLUSTER SLOTS is malformed");
  }
  if (reply.elements == 0) {
    return UnfitAnswer("its cluster has no slots assigned; create the cluster first");
  }
  for (const redisReply* range : ElementsOf(reply)) {
    const auto members = ElementsOf(*range).subspan(2);
    for (const redisReply* member : members) {
      map->nodes.push_back(NodeAt(
          {std::string(TextOf(*member->element[0])), static_cast<int>(member->element[1]->integer)},
          *source));
    }
    Node* primary = map->nodes[map->nodes.size() - members.size()].get();
    primary->set_replicas(static_cast<int>(members.size()) - 1);
    std::fill(map->primaries.begin() + range->element[0]->integer,
              map->primaries.begin() + range->element[1]->integer + 1, primary);
  }
  return map;
}

}  // namespace regraft::valkey
