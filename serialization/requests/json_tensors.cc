#include "regraft/serialization/requests/json_tensors.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "regraft/graph/runtime/dtype.h"
#include "regraft/serialization/requests/request_limit.h"
#include "regraft/sparse/host_tensor.h"

namespace regraft::request {
namespace {

namespace dom = simdjson::dom;

absl::StatusOr<float> ReadSingle(Element json) {
  ABSL_ASSIGN_OR_RETURN(const double number, ReadFloat(json));
  const auto single = static_cast<float>(number);
  if (std::isinf(single) && !std::isinf(number))
    return Expected("a number that fits float32", json);
  return single;
}

absl::StatusOr<int64_t> ReadTruth(Element json) {
  if (bool truth = false; !json.get(truth)) return truth;
  return ReadInt(json);
}

template <typename T>
absl::StatusOr<at::Tensor> ReadAs(absl::Span<const dom::array> arrays,
                                  absl::StatusOr<T> (*read)(Element)) {
  int64_t total = 0;
  for (const dom::array array : arrays) total += Count(array);
  ABSL_ASSIGN_OR_RETURN(at::Tensor tensor,
                        TryNewHostTensor({total}, c10::CppTypeToScalarType<T>::value));
  T* next = tensor.mutable_data_ptr<T>();
  for (const dom::array array : arrays) {
    for (const Element item : array) {
      ABSL_ASSIGN_OR_RETURN(*next++, read(item));
    }
  }
  return tensor;
}

// Appends the innermost arrays of `json`, all of which must have the given shape.
absl::Status CollectRows(Element json, absl::Span<const int64_t> shape,
                         std::vector<dom::array>& rows) {
  dom::array array;
  if (json.get(array) || Count(array) != shape[0]) {
    return Expected(absl::StrCat("an array of ", shape[0], " like the first"), json);
  }
  if (shape.size() == 1) {
    rows.push_back(array);
    return absl::OkStatus();
  }
  for (const Element item : array) ABSL_RETURN_IF_ERROR(CollectRows(item, shape.subspan(1), rows));
  return absl::OkStatus();
}

absl::StatusOr<at::Tensor> ReadScalar(Element json, at::ScalarType dtype) {
  dom::parser parser;
  dom::array one;
  const simdjson::error_code error = parser.parse("[" + simdjson::minify(json) + "]").get(one);
  if (error) return error == simdjson::MEMALLOC ? OutOfMemory() : Expected("a number", json);
  ABSL_ASSIGN_OR_RETURN(const at::Tensor tensor, ReadJoined({one}, dtype));
  return tensor.squeeze();
}

absl::StatusOr<at::Tensor> ReadNested(Element json, at::ScalarType dtype,
                                      absl::Span<const ir::SizeExpr> sizes) {
  std::vector<int64_t> shape;
  for (Element first = json; first.is_array();) {
    const dom::array array = first.get_array().value_unsafe();
    shape.push_back(Count(array));
    if (shape.back() == 0) break;
    first = *array.begin();
  }
  if (shape.empty()) return ReadScalar(json, dtype);
  std::vector<dom::array> rows;
  ABSL_RETURN_IF_ERROR(CollectRows(json, shape, rows));
  ABSL_ASSIGN_OR_RETURN(const at::Tensor flat, ReadJoined(rows, dtype));
  while (flat.numel() == 0 && shape.size() < sizes.size()) {
    shape.push_back(sizes[shape.size()].constant().value_or(0));
  }
  return shape.size() == 1 ? flat : flat.view(shape);
}

absl::StatusOr<at::Tensor> ReadDescribed(dom::object object, at::ScalarType dtype) {
  ABSL_RETURN_IF_ERROR(CheckFields(object, {"dtype", "shape", "data"}));
  dom::array shape_json;
  dom::array data;
  if (object["shape"].get(shape_json) || object["data"].get(data)) {
    return absl::InvalidArgumentError("a tensor as an object needs the arrays 'shape' and 'data'");
  }
  if (const std::optional<Element> declared = FindField(object, "dtype")) {
    std::string_view name;
    if (declared->get(name)) return Expected("the name of a dtype", *declared);
    ABSL_ASSIGN_OR_RETURN(const at::ScalarType own, ParseDType(absl::StripPrefix(name, "torch.")));
    // Floats go straight to the model's precision. Otherwise the model decides what it can take.
    if (!at::isFloatingType(own) || !at::isFloatingType(dtype)) dtype = own;
  }
  std::vector<int64_t> shape;
  int64_t count = 1;
  for (const Element size : shape_json) {
    ABSL_ASSIGN_OR_RETURN(shape.emplace_back(), ReadInt(size));
    if (shape.back() < 0 || __builtin_mul_overflow(count, shape.back(), &count)) {
      return Expected("a size", size);
    }
  }
  if (count != Count(data)) {
    return absl::InvalidArgumentError(absl::StrCat("the shape [", absl::StrJoin(shape, ", "),
                                                   "] has ", count, " elements, but 'data' has ",
                                                   Count(data)));
  }
  ABSL_ASSIGN_OR_RETURN(const at::Tensor flat, ReadJoined({data}, dtype));
  return flat.view(shape);
}

}  // namespace

int64_t Count(dom::array array) {
  return array.size() < 0xFFFFFF ? std::ssize(array) : std::distance(array.begin(), array.end());
}

absl::StatusOr<int64_t> ReadInt(Element json) {
  int64_t whole = 0;
  if (!json.get(whole)) return whole;
  if (std::string_view text; !json.get(text)) {
    // With no exponent, since "12e4" may as well be a hash in hexadecimal.
    if (absl::SimpleAtoi(absl::StripSuffix(text, ".0"), &whole)) return whole;
    return Expected("an integer in decimal digits that fits int64", json);
  }
  const absl::StatusOr<double> real = ReadFloat(json);
  if (!real.ok() || *real != std::trunc(*real)) return Expected("an integer", json);
  if (std::abs(*real) < 0x1p53) return static_cast<int64_t>(*real);
  return Expected(std::abs(*real) < 0x1p63
                      ? "an integer in plain digits, since a float this large has lost bits"
                      : "an integer that fits int64 (cast an unsigned hash as in training)",
                  json);
}

absl::StatusOr<double> ReadFloat(Element json) {
  double real = 0;
  if (!json.get(real)) return real;
  std::string_view text;
  if (json.get(text) || !absl::SimpleAtod(text, &real)) return Expected("a number", json);
  if (std::isinf(real) && !absl::StrContainsIgnoreCase(text, "inf")) {
    return Expected("a number that fits float64", json);
  }
  return real;
}

absl::StatusOr<at::Tensor> ReadTensor(Element json, at::ScalarType dtype,
                                      absl::Span<const ir::SizeExpr> sizes) {
  if (dom::object object; !json.get(object)) return ReadDescribed(object, dtype);
  return ReadNested(json, dtype, sizes);
}

absl::StatusOr<at::Tensor> ReadJoined(absl::Span<const dom::array> arrays, at::ScalarType dtype) {
  if (dtype == at::kFloat) return ReadAs(arrays, ReadSingle);
  if (dtype == at::kLong) return ReadAs(arrays, ReadInt);
  const bool is_float = at::isFloatingType(dtype);
  ABSL_ASSIGN_OR_RETURN(const at::Tensor wide,
                        is_float ? ReadAs(arrays, ReadFloat)
                                 : ReadAs(arrays, dtype == at::kBool ? ReadTruth : ReadInt));
  at::Tensor narrow = wide.to(dtype);
  const at::Tensor back = narrow.to(wide.scalar_type());
  if (is_float ? back.isinf().equal(wide.isinf()) : back.equal(wide)) return narrow;
  return absl::InvalidArgumentError(absl::StrCat("a number does not fit ", DTypeName(dtype)));
}

absl::Status CheckFields(dom::object object, std::initializer_list<std::string_view> allowed) {
  absl::flat_hash_set<std::string_view> seen;
  for (const auto [key, value] : object) {
    if (!seen.insert(key).second) {
      return absl::InvalidArgumentError(absl::StrCat("'", key, "' is given twice"));
    }
    if (allowed.size() != 0 && !absl::c_linear_search(allowed, key)) {
      return absl::InvalidArgumentError(
          absl::StrCat("unknown field '", key, "'; the fields are ", absl::StrJoin(allowed, ", ")));
    }
  }
  return absl::OkStatus();
}

std::optional<Element> FindField(dom::object object, std::string_view key) {
  Element field;
  if (object[key].get(field) || field.is_null()) return std::nullopt;
  return field;
}

absl::Status Expected(std::string_view wanted, Element given) {
  constexpr size_t kShown = 40;
  const std::string text = simdjson::minify(given);
  return absl::InvalidArgumentError(absl::StrCat(
      "expected ", wanted, ", got ", text.substr(0, kShown), text.size() > kShown ? "..." : ""));
}

}  // namespace regraft::request
