#include "regraft/serving/arrow/column.h"

#include <optional>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace regraft::columns {
namespace {

using enum Layer::Kind;

constexpr std::string_view kStruct = "+s";

constexpr std::pair<std::string_view, Layer::Kind> kFormats[] = {
    {"+l", kList},  {"+L", kLargeList}, {"+vl", kListView}, {"+vL", kLargeListView},
    {"n", kNull},   {"b", kBool},       {"c", kInt8},       {"C", kUInt8},
    {"s", kInt16},  {"S", kUInt16},     {"i", kInt32},      {"I", kUInt32},
    {"l", kInt64},  {"L", kUInt64},     {"e", kHalf},       {"f", kFloat},
    {"g", kDouble}, {"u", kText},       {"U", kLargeText},  {"vu", kTextView},
};

std::optional<Layer> ParseFormat(std::string_view format) {
  for (const auto& [text, kind] : kFormats) {
    if (format == text) return Layer{kind};
  }
  int64_t number = 0;
  if (absl::ConsumePrefix(&format, "+w:") && absl::SimpleAtoi(format, &number))
    return Layer{kFixedList, number};
  if (!absl::ConsumePrefix(&format, "d:")) return std::nullopt;
  const std::vector<std::string_view> digits_scale_bits = absl::StrSplit(format, ',');
  const bool has_128_bits = digits_scale_bits.size() == 2 || format.ends_with(",128");
  if (!has_128_bits || !absl::SimpleAtoi(digits_scale_bits[1], &number)) return std::nullopt;
  return Layer{kDecimal, number};
}

// Adds the column that has come as far as `schema`, or one for each field if that is a struct.
void Add(const ArrowSchema& schema, Column column, std::vector<Column>& columns) {
  if (schema.format == kStruct) {
    for (int64_t i = 0; i < schema.n_children; ++i) {
      const ArrowSchema& child = *schema.children[i];
      Column field = column;
      absl::StrAppend(&field.name, column.layers.empty() ? "" : ".", child.name ? child.name : "");
      field.layers.push_back({kField, i});
      Add(child, std::move(field), columns);
    }
    return;
  }
  const std::optional<Layer> layer = ParseFormat(schema.format);
  column.is_readable = layer.has_value();
  if (layer && schema.dictionary) {
    column.layers.push_back({.kind = kDictionary, .index = layer->kind});
    return Add(*schema.dictionary, std::move(column), columns);
  }
  if (layer) column.layers.push_back(*layer);
  if (layer && layer->is_list()) return Add(*schema.children[0], std::move(column), columns);
  columns.push_back(std::move(column));
}

}  // namespace

absl::StatusOr<std::vector<Column>> ListColumns(const ArrowSchema& schema) {
  if (!schema.release || schema.format != kStruct) {
    return absl::InvalidArgumentError("the schema must be a record batch's, and not yet released");
  }
  std::vector<Column> columns;
  Add(schema, {}, columns);
  return columns;
}

std::string_view TextOf(const Layer& text, const ArrowArray& array, int64_t index) {
  if (text.kind != kTextView) {
    const Range bytes = ItemsOf({text.kind == kText ? kList : kLargeList}, array, index);
    return {Buffer<char>(array, 2) + bytes.first, static_cast<size_t>(bytes.count)};
  }
  // A length, and then either the text or a prefix, a buffer and an offset.
  const int32_t* view = Buffer<int32_t>(array, 1) + 4 * index;
  const auto size = static_cast<size_t>(view[0]);
  return {size <= 12 ? reinterpret_cast<const char*>(view + 1)
                     : Buffer<char>(array, 2 + view[2]) + view[3],
          size};
}

}  // namespace regraft::columns
