#ifndef REGRAFT_SPARSE_KEY_LIST_H_
#define REGRAFT_SPARSE_KEY_LIST_H_

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace regraft {

// An immutable list of names with an index from name to position. A name may repeat.
//
// Copies share one list and compare equal in constant time, so build a list once and hand it to
// every request.
class KeyList {
 public:
  using value_type = std::string;
  using const_iterator = std::vector<std::string>::const_iterator;

  KeyList();
  KeyList(std::vector<std::string> names);  // NOLINT(google-explicit-constructor)
  KeyList(std::initializer_list<std::string_view> names);

  const std::vector<std::string>& names() const { return *names_; }
  int64_t size() const { return static_cast<int64_t>(names_->size()); }
  bool empty() const { return names_->empty(); }
  const std::string& operator[](int64_t i) const { return (*names_)[i]; }
  const_iterator begin() const { return names_->begin(); }
  const_iterator end() const { return names_->end(); }

  // The position of the first `name`.
  std::optional<int64_t> IndexOf(std::string_view name) const;

  // The position of the only `name`: an error if it is missing or repeats.
  absl::StatusOr<int64_t> Locate(std::string_view name) const;

  // The position of each of `wanted`. The error names all that are missing, or one that repeats.
  absl::StatusOr<std::vector<int64_t>> LocateAll(const KeyList& wanted) const;

  bool has_duplicates() const { return FirstDuplicate().has_value(); }
  std::optional<std::string_view> FirstDuplicate() const;
  absl::Status CheckUnique() const;  // An error that names the first duplicate.

  // For messages: ['a', 'b'], with the tail of a very long list left out.
  std::string ToString() const;

  friend bool operator==(const KeyList& a, const KeyList& b) {
    return a.names_ == b.names_ || *a.names_ == *b.names_;
  }

 private:
  struct Index;

  std::shared_ptr<const Index> index_;
  const std::vector<std::string>* names_;  // Owned by `index_`.
};

}  // namespace regraft

#endif  // REGRAFT_SPARSE_KEY_LIST_H_
