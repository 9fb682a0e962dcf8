#ifndef REGRAFT_SERIALIZATION_SCHEMA_WIRE_VALUES_H_
#define REGRAFT_SERIALIZATION_SCHEMA_WIRE_VALUES_H_

#include <cstdint>
#include <string>
#include <vector>

#include "capnp/blob.h"
#include "capnp/list.h"

// Strings and plain lists, into a Cap'n Proto message and out of it.
namespace regraft {

inline capnp::Text::Reader ToText(const std::string& text) { return {text.c_str(), text.size()}; }

inline std::string FromText(capnp::Text::Reader text) { return {text.begin(), text.size()}; }

// `out` has as many entries as the vector.
inline void Fill(capnp::List<capnp::Text>::Builder out, const std::vector<std::string>& texts) {
  for (unsigned i = 0; i < out.size(); ++i) out.set(i, ToText(texts[i]));
}

inline void Fill(capnp::List<int64_t>::Builder out, const std::vector<int64_t>& numbers) {
  for (unsigned i = 0; i < out.size(); ++i) out.set(i, numbers[i]);
}

// Calls `encode(item, entry)` for each of `items` and its entry of `out`, a list of structs.
template <typename ListBuilder, typename Items, typename EncodeItem>
void Fill(ListBuilder out, const Items& items, EncodeItem encode) {
  unsigned i = 0;
  for (const auto& item : items) encode(item, out[i++]);
}

inline std::vector<std::string> ToVector(capnp::List<capnp::Text>::Reader list) {
  std::vector<std::string> texts;
  for (const capnp::Text::Reader text : list) texts.push_back(FromText(text));
  return texts;
}

inline std::vector<int64_t> ToVector(capnp::List<int64_t>::Reader list) {
  std::vector<int64_t> numbers;
  for (const int64_t number : list) numbers.push_back(number);
  return numbers;
}

}  // namespace regraft

#endif  // REGRAFT_SERIALIZATION_SCHEMA_WIRE_VALUES_H_
