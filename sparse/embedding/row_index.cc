#include "regraft/sparse/embedding/row_index.h"

#include "absl/status/status_macros.h"
#include "regraft/sparse/embedding/huge_pages.h"

namespace regraft {

absl::StatusOr<RowIndex> RowIndex::Create(int64_t ids) {
  RowIndex index;
  index.shift_ = 63 - kSlotsPerWordLog2;
  while (index.capacity() < ids) --index.shift_;
  const int64_t slots = index.slot_count();
  const int64_t words = slots >> kSlotsPerWordLog2;
  ABSL_ASSIGN_OR_RETURN(index.memory_,
                        AllocateZeros(slots * sizeof(Slot) + words * sizeof(uint64_t)));
  index.slots_ = static_cast<Slot*>(index.memory_.get());
  index.filter_.words = reinterpret_cast<std::atomic<uint64_t>*>(index.slots_ + slots);
  index.filter_.shift = index.shift_ + kSlotsPerWordLog2;
  return index;
}

RowIndex::Slot& RowIndex::Probe(int64_t id) const {
  for (uint64_t place = HomeOf(id);; place = (place + 1) & (slot_count() - 1)) {
    const int64_t key = slots_[place].key.load(std::memory_order_acquire);
    if (key == 0 || key == id + 1) return slots_[place];
  }
}

const RowIndex::Version* RowIndex::Newest(int64_t id) const {
  // An empty slot may have been given to another id since.
  const Slot& slot = Probe(id);
  if (slot.key.load(std::memory_order_acquire) != id + 1) return nullptr;
  return slot.newest.load(std::memory_order_acquire);
}

void RowIndex::Push(int64_t id, const Version& version) {
  Slot& slot = Probe(id);
  slot.newest.store(&version, std::memory_order_release);
  slot.key.store(id + 1, std::memory_order_release);
  filter_.Add(id);
}

void RowIndex::ForEach(absl::FunctionRef<void(int64_t, const Version&)> visit) const {
  for (const Slot* slot = slots_; slot < slots_ + slot_count(); ++slot) {
    if (const int64_t key = slot->key.load(std::memory_order_acquire))
      visit(key - 1, *slot->newest.load(std::memory_order_acquire));
  }
}

}  // namespace regraft
