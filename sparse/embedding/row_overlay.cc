#include "regraft/sparse/embedding/row_overlay.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "absl/status/status_macros.h"
#include "regraft/sparse/embedding/huge_pages.h"

namespace regraft {

using Version = RowIndex::Version;

// Only the overlay that has claimed the newest generation writes to this.
struct RowOverlay::History {
  RowIndex index;
  std::atomic<int64_t> claimed;
  std::vector<std::shared_ptr<const void>> memory;  // Of the rows and their versions.
};

absl::StatusOr<RowOverlay> RowOverlay::With(absl::Span<const int64_t> ids,
                                            std::shared_ptr<const void> rows) const {
  if (ids.empty()) return *this;
  RowOverlay next = *this;
  ++next.generation_;
  if (int64_t own = generation_;
      history_ && !history_->claimed.compare_exchange_strong(own, next.generation_)) {
    ABSL_ASSIGN_OR_RETURN(const RowOverlay copy, Copy());
    return copy.With(ids, std::move(rows));
  }
  ABSL_RETURN_IF_ERROR(next.MakeRoom(std::ssize(ids)));
  ABSL_RETURN_IF_ERROR(next.Add(ids, std::move(rows)));
  return next.replaced_ > next.size_ ? next.Copy() : next;
}

// A full index stays as it is for the overlays that have it.
absl::Status RowOverlay::MakeRoom(int64_t more) {
  if (history_ && size_ + more <= index().capacity()) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(RowIndex index, RowIndex::Create(size_ + more));
  auto larger = std::make_shared<History>(std::move(index), generation_);
  if (history_) {
    history_->index.ForEach(
        [&](int64_t id, const Version& newest) { larger->index.Push(id, newest); });
    larger->memory = history_->memory;
  }
  history_ = std::move(larger);
  return absl::OkStatus();
}

absl::Status RowOverlay::Add(absl::Span<const int64_t> ids, std::shared_ptr<const void> rows) {
  constexpr size_t kPrefetchDistance = 16;
  ABSL_ASSIGN_OR_RETURN(const std::shared_ptr<void> memory,
                        AllocateZeros(ids.size() * sizeof(Version)));
  auto* versions = static_cast<Version*>(memory.get());
  const auto* bytes = static_cast<const uint8_t*>(rows.get());
  history_->memory.insert(history_->memory.end(), {memory, std::move(rows)});
  RowIndex& index = history_->index;
  for (size_t i = 0; i < ids.size(); ++i) {
    if (i + kPrefetchDistance < ids.size()) index.Prefetch(ids[i + kPrefetchDistance]);
    versions[i] = {bytes + i * row_bytes_, generation_, index.Newest(ids[i])};
    index.Push(ids[i], versions[i]);
    ++(versions[i].older ? replaced_ : size_);
  }
  return absl::OkStatus();
}

absl::StatusOr<RowOverlay> RowOverlay::Copy() const {
  ABSL_ASSIGN_OR_RETURN(std::shared_ptr<void> memory, AllocateZeros(size_ * row_bytes_));
  auto* out = static_cast<uint8_t*>(memory.get());
  std::vector<int64_t> ids;
  ids.reserve(size_);
  for (const Row& row : List()) {
    ids.push_back(row.id);
    out = std::copy_n(row.bytes, row_bytes_, out);
  }
  return RowOverlay(row_bytes_).With(ids, std::move(memory));
}

const RowIndex& RowOverlay::index() const { return history_->index; }

const uint8_t* RowOverlay::Visible(const Version* version) const {
  while (version && version->generation > generation_) version = version->older;
  return version ? version->row : nullptr;
}

const uint8_t* RowOverlay::Find(int64_t id) const {
  return history_ ? Visible(index().Newest(id)) : nullptr;
}

std::vector<RowOverlay::Row> RowOverlay::List() const {
  std::vector<Row> rows;
  if (!history_) return rows;
  rows.reserve(size_);
  index().ForEach([&](int64_t id, const Version& newest) {
    if (const uint8_t* bytes = Visible(&newest)) rows.push_back({id, bytes});
  });
  return rows;
}

std::vector<RowOverlay::Row> RowOverlay::Sorted() const {
  std::vector<Row> rows = List();
  std::ranges::sort(rows, {}, &Row::id);
  return rows;
}

}  // namespace regraft
