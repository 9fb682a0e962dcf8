#ifndef REGRAFT_SPARSE_VALKEY_COMMANDS_H_
#define REGRAFT_SPARSE_VALKEY_COMMANDS_H_

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"

namespace regraft::valkey {

inline constexpr int kSlots = 16384;

// The cluster's slot for a key that has no hash tag.
int HashSlot(std::string_view key);

// Appends a command to `out` as the protocol has it. Each word is a string or a number.
template <typename... Words>
void AppendCommand(std::string& out, const Words&... words) {
  const auto append = [&out](const absl::AlphaNum& word) {
    absl::StrAppend(&out, "$", word.size(), "\r\n", word, "\r\n");
  };
  absl::StrAppend(&out, "*", sizeof...(words), "\r\n");
  (append(words), ...);
}

template <typename... Words>
std::string Command(const Words&... words) {
  std::string text;
  AppendCommand(text, words...);
  return text;
}

// Commands of one key each, encoded once however often they are sent.
class Commands {
 public:
  template <typename... Arguments>
  void Add(std::string_view name, std::string_view key, const Arguments&... arguments) {
    AddForSlot(HashSlot(key), name, key, arguments...);
  }

  // A command for whichever node serves `slot`.
  template <typename... Words>
  void AddForSlot(int slot, const Words&... words) {
    const size_t begin = text_.size();
    AppendCommand(text_, words...);
    commands_.push_back({begin, text_.size() - begin, slot});
  }

  size_t size() const { return commands_.size(); }
  size_t bytes() const { return text_.size(); }
  int slot(size_t i) const { return commands_[i].slot; }
  std::string_view text(size_t i) const {
    return std::string_view(text_).substr(commands_[i].begin, commands_[i].size);
  }

 private:
  struct Entry {
    size_t begin;
    size_t size;
    int slot;
  };

  std::string text_;
  std::vector<Entry> commands_;
};

}  // namespace regraft::valkey

#endif  // REGRAFT_SPARSE_VALKEY_COMMANDS_H_
