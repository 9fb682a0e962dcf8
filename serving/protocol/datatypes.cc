#include "regraft/serving/protocol/datatypes.h"

#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"

namespace regraft::serving {
namespace {

constexpr Datatype kDatatypes[] = {
    {"FP32", c10::kFloat, "TYPE_FP32", 11},
    {"INT64", c10::kLong, "TYPE_INT64", 9},
    {"INT32", c10::kInt, "TYPE_INT32", 8},
    {"BOOL", c10::kBool, "TYPE_BOOL", 1},
    {"FP16", c10::kHalf, "TYPE_FP16", 10},
    {"BF16", c10::kBFloat16, "TYPE_BF16", 14},
    {"FP64", c10::kDouble, "TYPE_FP64", 12},
    {"INT8", c10::kChar, "TYPE_INT8", 6},
    {"INT16", c10::kShort, "TYPE_INT16", 7},
    {"UINT8", c10::kByte, "TYPE_UINT8", 2},
    {"UINT16", c10::kUInt16, "TYPE_UINT16", 3},
    {"UINT32", c10::kUInt32, "TYPE_UINT32", 4},
    {"UINT64", c10::kUInt64, "TYPE_UINT64", 5},
    {"BYTES", c10::ScalarType::Undefined, "TYPE_STRING", 13},
};

}  // namespace

const Datatype* DatatypeOf(c10::ScalarType dtype) {
  const Datatype* found = std::ranges::find(kDatatypes, dtype, &Datatype::dtype);
  return found == std::end(kDatatypes) ? nullptr : found;
}

absl::StatusOr<c10::ScalarType> ParseDatatype(std::string_view name) {
  const Datatype* found = std::ranges::find(kDatatypes, name, &Datatype::name);
  if (found != std::end(kDatatypes)) return found->dtype;
  std::string names;
  for (const Datatype& datatype : kDatatypes)
    absl::StrAppend(&names, names.empty() ? "" : ", ", datatype.name);
  return absl::InvalidArgumentError(
      absl::StrCat("'", name, "' is not a datatype; choose from ", names));
}

}  // namespace regraft::serving
