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
  std::atomic<int64_t> claimed;
  std::vector<std::shared_ptr<const void>> memory;  // Of the versions.
};

absl::StatusOr<RowOverlay> RowOverlay::With(absl::Span<const Row> rows) const {
  if (rows.empty()) return *this;
  RowOverlay next = *this;
  ++next.generation_;
  if (int64_t own = generation_;
      history_ && !history_->claimed.compare_exchange_strong(own, next.generation_)) {
    ABSL_ASSIGN_OR_RETURN(const RowOverlay copy, Copy());
    return copy.With(rows);
  }
  if (!history_) next.history_ = std::make_shared<History>(next.generation_);
  ABSL_RETURN_IF_ERROR(next.Add(rows));
  return next.held_ > 2 * next.size() ? next.Copy() : next;
}

absl::Status RowOverlay::Add(absl::Span<const Row> rows) {
  constexpr size_t kPrefetchDistance = 16;
  const size_t stride = 1 + (row_bytes_ + sizeof(Version) - 1) / sizeof(Version);
  ABSL_ASSIGN_OR_RETURN(const std::shared_ptr<void> memory,
                        AllocateZeros(rows.size() * stride * sizeof(Version)));
  history_->memory.push_back(memory);
  RowIndex index = index_ ? *index_ : RowIndex();
  ABSL_RETURN_IF_ERROR(index.Reserve(std::ssize(rows)));
  for (size_t i = 0; i < rows.size(); ++i) {
    if (i + kPrefetchDistance < rows.size()) index.Prefetch(rows[i + kPrefetchDistance].id);
    Version* version = static_cast<Version*>(memory.get()) + i * stride;
    version->generation = generation_;
    std::copy_n(rows[i].bytes, row_bytes_, reinterpret_cast<uint8_t*>(version + 1));
    ABSL_RETURN_IF_ERROR(index.Push(rows[i].id, *version));
  }
  index_ = std::make_shared<const RowIndex>(std::move(index));
  held_ += std::ssize(rows);
  return absl::OkStatus();
}

absl::StatusOr<RowOverlay> RowOverlay::Copy() const { return RowOverlay(row_bytes_).With(List()); }

const uint8_t* RowOverlay::Visible(const Version* version) const {
  while (version && version->generation > generation_) version = version->older;
  return version ? version->row() : nullptr;
}

const uint8_t* RowOverlay::Find(int64_t id) const {
  return index_ ? Visible(index().Newest(id)) : nullptr;
}

std::vector<RowOverlay::Row> RowOverlay::List() const {
  std::vector<Row> rows;
  if (!index_) return rows;
  rows.reserve(size());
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
