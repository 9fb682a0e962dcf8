#include "regraft/sparse/embedding/row_index.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "absl/status/status_macros.h"
#include "regraft/sparse/embedding/huge_pages.h"

namespace regraft {
namespace {

constexpr int kFewestSlotBits = 2;
// At most. A fuller filter lets more ids through, and a larger one misses the cache more.
constexpr uint64_t kIdsPerFilterWord = 8;

}  // namespace

RowIndex::Slot& RowIndex::Shard::Probe(int64_t id) const {
  for (uint64_t place = HomeOf(id);; place = (place + 1) & ((uint64_t{1} << bits) - 1)) {
    const int64_t key = slots[place].key.load(std::memory_order_acquire);
    if (key == 0 || key == id + 1) return slots[place];
  }
}

void RowIndex::Shard::ForEach(absl::FunctionRef<void(int64_t, const Version&)> visit) const {
  for (int64_t place = 0; slots && place < int64_t{1} << bits; ++place) {
    if (const int64_t key = slots[place].key.load(std::memory_order_acquire))
      visit(key - 1, *slots[place].newest.load(std::memory_order_acquire));
  }
}

// The old slots stay as they are, for the copies that have them.
absl::Status RowIndex::Shard::Double() {
  Shard larger{.bits = std::max(bits + 1, kFewestSlotBits), .size = size};
  ABSL_ASSIGN_OR_RETURN(const std::shared_ptr<void> memory,
                        AllocateZeros(sizeof(Slot) << larger.bits));
  larger.slots = std::static_pointer_cast<Slot[]>(memory);
  ForEach([&](int64_t id, const Version& newest) {
    Slot& slot = larger.Probe(id);
    slot.newest.store(&newest, std::memory_order_relaxed);
    slot.key.store(id + 1, std::memory_order_relaxed);
  });
  *this = std::move(larger);
  return absl::OkStatus();
}

int64_t RowIndex::Capacity(size_t shard) const {
  const double most_load = 0.3 + 0.3 * shard / shards_.size();
  return static_cast<int64_t>(most_load * (int64_t{1} << shards_[shard].bits));
}

absl::Status RowIndex::Reserve(int64_t more) {
  // Ids may come in the order of their hashes, and would then crowd the front of a small shard.
  for (size_t i = 0; i < shards_.size(); ++i) {
    while (!shards_[i].slots || Capacity(i) < more / std::ssize(shards_))
      ABSL_RETURN_IF_ERROR(shards_[i].Double());
  }
  const int bits = std::bit_width(static_cast<uint64_t>(size_ + more) / kIdsPerFilterWord | 1);
  if (filter_.words && bits <= 64 - filter_.shift) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(filter_memory_, AllocateZeros(sizeof(uint64_t) << bits));
  filter_ = {static_cast<std::atomic<uint64_t>*>(filter_memory_.get()), 64 - bits};
  ForEach([&](int64_t id, const Version&) { filter_.Add(id); });
  return absl::OkStatus();
}

const RowIndex::Version* RowIndex::Newest(int64_t id) const {
  // An empty slot may have been given to another id since.
  const Slot& slot = shards_[ShardOf(id)].Probe(id);
  if (slot.key.load(std::memory_order_acquire) != id + 1) return nullptr;
  return slot.newest.load(std::memory_order_acquire);
}

absl::Status RowIndex::Push(int64_t id, Version& version) {
  Shard& shard = shards_[ShardOf(id)];
  if (shard.size >= Capacity(ShardOf(id))) {
    ABSL_RETURN_IF_ERROR(shard.Double());
  }
  Slot& slot = shard.Probe(id);
  version.older = slot.newest.load(std::memory_order_relaxed);
  slot.newest.store(&version, std::memory_order_release);
  if (version.older) return absl::OkStatus();
  slot.key.store(id + 1, std::memory_order_release);
  filter_.Add(id);
  ++shard.size;
  ++size_;
  return absl::OkStatus();
}

void RowIndex::ForEach(absl::FunctionRef<void(int64_t, const Version&)> visit) const {
  for (const Shard& shard : shards_) shard.ForEach(visit);
}

}  // namespace regraft
