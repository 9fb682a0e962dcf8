#include "regraft/sparse/key_list.h"

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

namespace regraft {
namespace {

constexpr size_t kNamesToShow = 20;

std::string Quote(const std::vector<std::string>& names, size_t limit) {
  std::string text;
  for (size_t i = 0; i < std::min(names.size(), limit); ++i) {
    absl::StrAppend(&text, i == 0 ? "'" : ", '", names[i], "'");
  }
  if (names.size() > limit) absl::StrAppend(&text, " and ", names.size() - limit, " more");
  return text;
}

absl::Status MissingError(const std::vector<std::string>& missing, const KeyList& present) {
  return absl::InvalidArgumentError(
      absl::StrCat(missing.size() == 1 ? "missing feature " : "missing features ",
                   Quote(missing, missing.size()), "; the input has ", present.ToString()));
}

absl::Status AmbiguousError(std::string_view name) {
  return absl::InvalidArgumentError(
      absl::StrCat("feature '", name, "' is ambiguous: it is given more than once"));
}

}  // namespace

struct KeyList::Index {
  struct Entry {
    int64_t first;
    bool repeats = false;
  };

  explicit Index(std::vector<std::string> all) : names(std::move(all)) {
    entries.reserve(names.size());
    for (int64_t i = 0; i < std::ssize(names); ++i) {
      const auto [entry, is_new] = entries.try_emplace(names[i], Entry{.first = i});
      if (is_new) continue;
      entry->second.repeats = true;
      if (!first_duplicate) first_duplicate = names[i];
    }
  }

  const Entry* Find(std::string_view name) const {
    const auto entry = entries.find(name);
    return entry == entries.end() ? nullptr : &entry->second;
  }

  const std::vector<std::string> names;
  absl::flat_hash_map<std::string_view, Entry> entries;
  std::optional<std::string_view> first_duplicate;
};

KeyList::KeyList() : KeyList(std::vector<std::string>()) {}

KeyList::KeyList(std::vector<std::string> names)
    : index_(std::make_shared<const Index>(std::move(names))), names_(&index_->names) {}

KeyList::KeyList(std::initializer_list<std::string_view> names)
    : KeyList(std::vector<std::string>(names.begin(), names.end())) {}

std::optional<int64_t> KeyList::IndexOf(std::string_view name) const {
  const Index::Entry* entry = index_->Find(name);
  if (entry == nullptr) return std::nullopt;
  return entry->first;
}

absl::StatusOr<int64_t> KeyList::Locate(std::string_view name) const {
  const Index::Entry* entry = index_->Find(name);
  if (entry == nullptr) return MissingError({std::string(name)}, *this);
  if (entry->repeats) return AmbiguousError(name);
  return entry->first;
}

absl::StatusOr<std::vector<int64_t>> KeyList::LocateAll(const KeyList& wanted) const {
  std::vector<int64_t> positions;
  positions.reserve(wanted.size());
  std::vector<std::string> missing;
  for (const std::string& name : wanted) {
    const Index::Entry* entry = index_->Find(name);
    if (entry == nullptr) {
      missing.push_back(name);
    } else if (entry->repeats) {
      return AmbiguousError(name);
    } else {
      positions.push_back(entry->first);
    }
  }
  if (!missing.empty()) return MissingError(missing, *this);
  return positions;
}

std::optional<std::string_view> KeyList::FirstDuplicate() const { return index_->first_duplicate; }

absl::Status KeyList::CheckUnique() const {
  return has_duplicates() ? AmbiguousError(*FirstDuplicate()) : absl::OkStatus();
}

std::string KeyList::ToString() const {
  return absl::StrCat("[", Quote(names(), kNamesToShow), "]");
}

}  // namespace regraft
