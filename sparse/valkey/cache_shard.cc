#include "regraft/sparse/valkey/cache_shard.h"

#include <algorithm>
#include <cstring>
#include <new>

#include "absl/hash/hash.h"

namespace regraft::valkey {
namespace {

constexpr size_t kBytesPerBucket = 128;
constexpr uint32_t kMaxReads = 3;

uint16_t GhostOf(uint64_t hash) { return static_cast<uint16_t>(hash) | 1; }

}  // namespace

// The row follows it.
struct CacheShard::Entry {
  RowKey key;
  uint32_t next = 0;  // In the bucket's chain.
  uint32_t reads = 0;

  static uint32_t SizeFor(uint32_t row_bytes) { return sizeof(Entry) + (row_bytes + 7) / 8 * 8; }
  uint32_t size() const { return SizeFor(key.row_bytes); }
  uint8_t* row() { return reinterpret_cast<uint8_t*>(this + 1); }
};

uint64_t RowKey::Hash() const { return absl::HashOf(index, table); }

std::optional<uint32_t> CacheShard::Queue::Push(uint32_t size) {
  if (wrap_ == 0 && size > end_ - back_) {
    if (size > front_ - begin_) return std::nullopt;
    wrap_ = back_;
    back_ = begin_;
  }
  if (wrap_ != 0 && size > front_ - back_) return std::nullopt;
  back_ += size;
  return back_ - size;
}

void CacheShard::Queue::Pop(uint32_t size) {
  front_ += size;
  if (front_ == wrap_) {
    front_ = begin_;
    wrap_ = 0;
  } else if (front_ == back_) {
    front_ = back_ = begin_;
  }
}

CacheShard::CacheShard(absl::Span<uint8_t> memory) : memory_(memory.data()) {
  const size_t buckets = memory.size() / kBytesPerBucket / 4 * 4;  // Keeps the queues aligned.
  buckets_ = {reinterpret_cast<uint32_t*>(memory_), buckets};
  ghosts_ = {reinterpret_cast<uint16_t*>(buckets_.end()), buckets};
  const uint32_t begin = buckets * (sizeof(uint32_t) + sizeof(uint16_t));
  const uint32_t border = begin + (memory.size() - begin) / 10 / 8 * 8;
  small_ = Queue(begin, border);
  main_ = Queue(border, memory.size());
}

void CacheShard::PrefetchEntry(uint64_t hash, uint32_t row_bytes) {
  constexpr uint32_t kLineBytes = 64, kMostBytes = 512;
  const std::lock_guard lock(mutex_);
  const uint32_t offset = buckets_[BucketOf(hash)];
  if (offset == 0) return;
  const uint32_t size = std::min(Entry::SizeFor(row_bytes), kMostBytes);
  for (uint32_t at = 0; at < size; at += kLineBytes) __builtin_prefetch(memory_ + offset + at);
}

bool CacheShard::Find(const RowKey& key, uint64_t hash, uint8_t* out) {
  const std::lock_guard lock(mutex_);
  const uint32_t offset = LinkTo(key, hash);
  if (offset == 0) return false;
  Entry& entry = At(offset);
  if (entry.reads < kMaxReads) ++entry.reads;
  std::memcpy(out, entry.row(), key.row_bytes);
  return true;
}

void CacheShard::Insert(const RowKey& key, uint64_t hash, const uint8_t* row) {
  const std::lock_guard lock(mutex_);
  const uint32_t size = Entry::SizeFor(key.row_bytes);
  if (size > small_.capacity() || LinkTo(key, hash) != 0) return;
  const size_t bucket = BucketOf(hash);
  std::optional<uint32_t> offset;
  if (!warm_) offset = main_.Push(size);
  if (!offset) {
    warm_ = true;
    offset = ghosts_[bucket] == GhostOf(hash) ? MakeRoomInMain(size) : MakeRoomInSmall(size);
  }
  Entry* entry = new (memory_ + *offset) Entry{.key = key, .next = buckets_[bucket]};
  std::memcpy(entry->row(), row, key.row_bytes);
  buckets_[bucket] = *offset;
}

CacheShard::Entry& CacheShard::At(uint32_t offset) {
  return *reinterpret_cast<Entry*>(memory_ + offset);
}

// The link that holds the offset of the key's entry, or else the 0 that ends its chain.
uint32_t& CacheShard::LinkTo(const RowKey& key, uint64_t hash) {
  uint32_t* link = &buckets_[BucketOf(hash)];
  while (*link != 0 && At(*link).key != key) link = &At(*link).next;
  return *link;
}

void CacheShard::Move(uint32_t from, uint32_t to) {
  const Entry& entry = At(from);
  LinkTo(entry.key, entry.key.Hash()) = to;
  std::memmove(memory_ + to, &entry, entry.size());
}

uint32_t CacheShard::MakeRoomInMain(uint32_t size) {
  while (true) {
    if (const std::optional<uint32_t> offset = main_.Push(size)) return *offset;
    const uint32_t front = main_.front();
    Entry& oldest = At(front);
    main_.Pop(oldest.size());
    if (oldest.reads > 0) {
      --oldest.reads;
      Move(front, *main_.Push(oldest.size()));
    } else {
      LinkTo(oldest.key, oldest.key.Hash()) = oldest.next;
    }
  }
}

uint32_t CacheShard::MakeRoomInSmall(uint32_t size) {
  while (true) {
    if (const std::optional<uint32_t> offset = small_.Push(size)) return *offset;
    const uint32_t front = small_.front();
    Entry& oldest = At(front);
    small_.Pop(oldest.size());
    if (oldest.reads > 0) {
      oldest.reads = 0;
      Move(front, MakeRoomInMain(oldest.size()));
    } else {
      const uint64_t hash = oldest.key.Hash();
      LinkTo(oldest.key, hash) = oldest.next;
      ghosts_[BucketOf(hash)] = GhostOf(hash);
    }
  }
}

}  // namespace regraft::valkey
