#ifndef REGRAFT_SERVING_ARROW_COLUMN_H_
#define REGRAFT_SERVING_ARROW_COLUMN_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "regraft/serving/arrow/c_data.h"

// The columns of a record batch, and how Arrow lays their cells out.
namespace regraft::columns {

// One of the arrays that are nested to make a column.
struct Layer {
  enum class Kind {
    // Those that lead to a further layer.
    kField,       // A struct, of which only the child `number` counts.
    kDictionary,  // Indices, of the kind `index`.
    kList,
    kLargeList,
    kListView,
    kLargeListView,
    kFixedList,  // Of `number` items each.
    // Those that end the column.
    kNull,
    kBool,
    kInt8,
    kUInt8,
    kInt16,
    kUInt16,
    kInt32,
    kUInt32,
    kInt64,
    kUInt64,
    kHalf,
    kFloat,
    kDouble,
    kDecimal,  // Of 128 bits, with `number` digits after the point.
    kText,
    kLargeText,
    kTextView,
  };

  bool is_list() const { return kind >= Kind::kList && kind <= Kind::kFixedList; }
  bool is_text() const { return kind >= Kind::kText; }

  Kind kind;
  int64_t number = 0;
  Kind index = Kind::kNull;
};

// A column of a record batch, or a field of a struct that is one.
struct Column {
  std::string name;           // A field's is its struct's, a dot and its own.
  std::vector<Layer> layers;  // From the batch itself, which is a struct, to the numbers.
  bool is_readable = true;    // Whether it ends in numbers or text, and not, say, in dates.
};

// An error unless `schema` is that of a record batch.
absl::StatusOr<std::vector<Column>> ListColumns(const ArrowSchema& schema);

// What follows takes `index` from the array's start, and so with its offset added.

template <typename T>
const T* Buffer(const ArrowArray& array, int64_t buffer) {
  return static_cast<const T*>(array.buffers[buffer]);
}

inline bool Bit(const uint8_t* bits, int64_t index) {
  return (bits[index / 8] >> index % 8 & 1) != 0;
}

inline bool MayHaveNulls(const Layer& layer, const ArrowArray& array) {
  return layer.kind == Layer::Kind::kNull || (array.null_count != 0 && array.buffers[0]);
}

inline bool IsNull(const Layer& layer, const ArrowArray& array, int64_t index) {
  return MayHaveNulls(layer, array) &&
         (layer.kind == Layer::Kind::kNull || !Bit(Buffer<uint8_t>(array, 0), index));
}

// Calls `visit` with the values of an array of integers of that kind.
template <typename Visit>
auto VisitIntegers(Layer::Kind kind, const ArrowArray& array, Visit&& visit) {
  using enum Layer::Kind;
  switch (kind) {
    case kInt8:
      return visit(Buffer<int8_t>(array, 1));
    case kUInt8:
      return visit(Buffer<uint8_t>(array, 1));
    case kInt16:
      return visit(Buffer<int16_t>(array, 1));
    case kUInt16:
      return visit(Buffer<uint16_t>(array, 1));
    case kInt32:
      return visit(Buffer<int32_t>(array, 1));
    case kUInt32:
      return visit(Buffer<uint32_t>(array, 1));
    case kUInt64:
      return visit(Buffer<uint64_t>(array, 1));
    default:
      return visit(Buffer<int64_t>(array, 1));
  }
}

// Consecutive entries of an array.
struct Range {
  int64_t end() const { return first + count; }

  int64_t first = 0;
  int64_t count = 0;
};

// Where a list's items are in the child array.
inline Range ItemsOf(const Layer& list, const ArrowArray& array, int64_t index) {
  using enum Layer::Kind;
  if (list.kind == kFixedList) return {index * list.number, list.number};
  const auto entry = [&](int64_t buffer, int64_t at) -> int64_t {
    return list.kind == kList || list.kind == kListView ? Buffer<int32_t>(array, buffer)[at]
                                                        : Buffer<int64_t>(array, buffer)[at];
  };
  const int64_t first = entry(1, index);
  return {first, list.kind <= kLargeList ? entry(1, index + 1) - first : entry(2, index)};
}

std::string_view TextOf(const Layer& text, const ArrowArray& array, int64_t index);

}  // namespace regraft::columns

#endif  // REGRAFT_SERVING_ARROW_COLUMN_H_
