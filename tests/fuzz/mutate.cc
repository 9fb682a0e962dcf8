#include "regraft/tests/fuzz/mutate.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace regraft::fuzz {
namespace {

using Random = std::mt19937_64;

constexpr int64_t kEdges[] = {0,         1,         2,         3,
                              -1,        -2,        7,         255,
                              INT32_MAX, INT32_MIN, 1LL << 32, (1LL << 53) + 1,
                              1LL << 62, INT64_MAX, INT64_MIN, INT64_MIN + 1};

constexpr std::string_view kOddities[] = {"null",
                                          "none",
                                          "true",
                                          "false",
                                          "[]",
                                          "{}",
                                          "[[]]",
                                          "\"\"",
                                          "0.5",
                                          "1e300",
                                          "\"7\"",
                                          "\"NaN\"",
                                          "NaN",
                                          "-Infinity",
                                          "?",
                                          "\".\"",
                                          "\"\\u001b\\\"\\n\""};

template <typename Range>
const auto& Pick(const Range& items, Random& random) {
  return items[random() % std::size(items)];
}

int64_t Near(int64_t number, Random& random) {
  if (random() % 2) return Pick(kEdges, random);
  return static_cast<int64_t>(static_cast<uint64_t>(number) + random() % 5 - 2);
}

// A token, or a group with its brackets.
struct Piece {
  std::string_view text;
  std::string_view after;  // The word or string before it. Pieces with the same one are alike.
};

struct Outline {
  std::vector<Piece> pieces;
  std::vector<std::string_view> items;  // What lies between commas or newlines, with one of them.
};

size_t TokenEnd(std::string_view text, size_t start) {
  const auto is_word = [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("_.%-", c);
  };
  size_t end = start;
  if (text[start] != '"') {
    while (end < text.size() && is_word(text[end])) ++end;
    return end;
  }
  for (++end; end < text.size() && text[end] != '"';) end += text[end] == '\\' ? 2 : 1;
  return std::min(end + 1, text.size());
}

Outline OutlineOf(std::string_view text) {
  struct Group {
    size_t start = 0;
    size_t item = 0;
    std::string_view after;
  };
  Outline outline;
  std::vector<Group> open(1);
  std::string_view last;
  const auto between = [&](size_t begin, size_t end) { return text.substr(begin, end - begin); };
  for (size_t i = 0; i < text.size(); ++i) {
    if (const size_t end = TokenEnd(text, i); end > i) {
      outline.pieces.push_back({between(i, end), std::exchange(last, between(i, end))});
      i = end - 1;
    } else if (absl::StrContains("([{", text[i])) {
      open.push_back({i, i + 1, last});
    } else if (absl::StrContains(")]}", text[i]) && open.size() > 1) {
      const Group group = open.back();
      open.pop_back();
      outline.pieces.push_back({between(group.start, i + 1), group.after});
      outline.items.push_back(between(group.item - (group.item > group.start + 1), i));
    } else if (text[i] == '\n' || (text[i] == ',' && open.size() > 1)) {
      outline.items.push_back(between(std::exchange(open.back().item, i + 1), i + 1));
    }
  }
  return outline;
}

std::string MutateText(std::string_view text, Random& random);

std::string Replacement(const Piece& piece, const Outline& outline, Random& random) {
  const std::string_view old = piece.text;
  if (random() % 8 == 0) return std::string(Pick(kOddities, random));
  if (int64_t number = 0; absl::SimpleAtoi(old, &number)) return absl::StrCat(Near(number, random));
  if (old.size() > 2 && old[0] == '"' && old.find_first_of("([,") != old.npos && random() % 4) {
    // Tree specs, guards and sizes are texts within the text.
    const std::string inner =
        absl::StrReplaceAll(old.substr(1, old.size() - 2), {{"\\\\", "\\"}, {"\\\"", "\""}});
    return absl::StrCat(
        "\"", absl::StrReplaceAll(MutateText(inner, random), {{"\\", "\\\\"}, {"\"", "\\\""}}),
        "\"");
  }
  std::vector<std::string_view> alike;
  const bool by_place = random() % 4;
  for (const Piece& other : outline.pieces) {
    if (other.text == old || other.text[0] != old[0]) continue;
    if (!by_place || other.after == piece.after) alike.push_back(other.text);
  }
  return std::string(alike.empty() ? Pick(outline.pieces, random).text : Pick(alike, random));
}

std::string MutateText(std::string_view text, Random& random) {
  const Outline outline = OutlineOf(text);
  const auto with = [&](std::string_view part, std::string_view replacement) {
    return std::string(text).replace(part.data() - text.data(), part.size(), replacement);
  };
  if (!outline.items.empty() && random() % 4 == 0) {
    const std::string_view item = Pick(outline.items, random);
    return with(item, random() % 2 ? "" : absl::StrCat(item, item));
  }
  if (outline.pieces.empty()) return std::string(Pick(kOddities, random));
  // A field's name is seldom worth changing, since the reader only misses the field.
  const auto is_key = [&](std::string_view part) {
    return part[0] == '"' && text.substr(part.data() + part.size() - text.data()).starts_with(':');
  };
  const Piece* piece = &Pick(outline.pieces, random);
  for (int tries = 0; tries < 3 && is_key(piece->text); ++tries)
    piece = &Pick(outline.pieces, random);
  return with(piece->text, Replacement(*piece, outline, random));
}

std::string MutateBinary(std::string bytes, Random& random) {
  const size_t width = size_t{1} << (random() % 4);
  if (bytes.size() < width || random() % 64 == 0) return bytes.substr(0, random() % bytes.size());
  const auto some_field = [&] { return bytes.data() + random() % (bytes.size() / width) * width; };
  char* const field = some_field();
  int64_t number = 0;
  const bool is_copy = random() % 4 == 0;
  std::memcpy(&number, is_copy ? some_field() : field, width);
  if (!is_copy) number = Near(number, random);
  std::memcpy(field, &number, width);
  return bytes;
}

}  // namespace

std::string Mutate(std::string input, Random& random) {
  return absl::StrContains(input, '\0') ? MutateBinary(std::move(input), random)
                                        : MutateText(input, random);
}

}  // namespace regraft::fuzz
