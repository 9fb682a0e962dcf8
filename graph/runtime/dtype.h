#ifndef REGRAFT_GRAPH_RUNTIME_DTYPE_H_
#define REGRAFT_GRAPH_RUNTIME_DTYPE_H_

#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "c10/core/ScalarType.h"

namespace regraft {

// The element types that a model may use, by the names that torch and the IR give them.
inline constexpr std::pair<std::string_view, c10::ScalarType> kDTypes[] = {
    {"float32", c10::kFloat},
    {"int64", c10::kLong},
    {"int32", c10::kInt},
    {"bool", c10::kBool},
    {"float16", c10::kHalf},
    {"bfloat16", c10::kBFloat16},
    {"float64", c10::kDouble},
    {"uint8", c10::kByte},
    {"int8", c10::kChar},
    {"int16", c10::kShort},
    {"uint16", c10::kUInt16},
    {"uint32", c10::kUInt32},
    {"uint64", c10::kUInt64},
    {"complex32", c10::kComplexHalf},
    {"complex64", c10::kComplexFloat},
    {"complex128", c10::kComplexDouble},
    {"float8_e4m3fn", c10::kFloat8_e4m3fn},
    {"float8_e5m2", c10::kFloat8_e5m2},
    {"float8_e4m3fnuz", c10::kFloat8_e4m3fnuz},
    {"float8_e5m2fnuz", c10::kFloat8_e5m2fnuz},
    {"float8_e8m0fnu", c10::kFloat8_e8m0fnu},
};

inline std::string_view DTypeName(c10::ScalarType dtype) {
  for (const auto& [name, candidate] : kDTypes) {
    if (candidate == dtype) return name;
  }
  return c10::toString(dtype);
}

inline absl::StatusOr<c10::ScalarType> ParseDType(std::string_view name) {
  for (const auto& [candidate, dtype] : kDTypes) {
    if (candidate == name) return dtype;
  }
  return absl::InvalidArgumentError(
      absl::StrCat("'", name, "' is not a dtype, such as float32 or int64"));
}

}  // namespace regraft

#endif  // REGRAFT_GRAPH_RUNTIME_DTYPE_H_
