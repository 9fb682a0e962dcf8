#ifndef REGRAFT_SERIALIZATION_REQUESTS_JSON_TENSORS_H_
#define REGRAFT_SERIALIZATION_REQUESTS_JSON_TENSORS_H_

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>

#include "ATen/core/Tensor.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "regraft/graph/ir/size_expr.h"
#include "simdjson.h"

// Numbers and tensors in a request.
namespace regraft::request {

using Element = simdjson::dom::element;

// The number of items. simdjson's own `size` saturates.
int64_t Count(simdjson::dom::array array);

// An integer, also when written as `7.0` or `"7"`, unless it may have lost bits on the way.
absl::StatusOr<int64_t> ReadInt(Element json);

// A number, also when written as a string, such as "NaN".
absl::StatusOr<double> ReadFloat(Element json);

// Nested arrays, or `{"dtype", "shape", "data"}`. `sizes` completes the shape of an empty array.
absl::StatusOr<at::Tensor> ReadTensor(Element json, at::ScalarType dtype,
                                      absl::Span<const ir::SizeExpr> sizes = {});

// The items of all `arrays`, end to end.
absl::StatusOr<at::Tensor> ReadJoined(absl::Span<const simdjson::dom::array> arrays,
                                      at::ScalarType dtype);

// Fails on a field that is given twice or, unless `allowed` is empty, that is not in it.
absl::Status CheckFields(simdjson::dom::object object,
                         std::initializer_list<std::string_view> allowed = {});

// Nothing if the field is missing or null.
std::optional<Element> FindField(simdjson::dom::object object, std::string_view key);

absl::Status Expected(std::string_view wanted, Element given);

}  // namespace regraft::request

#endif  // REGRAFT_SERIALIZATION_REQUESTS_JSON_TENSORS_H_
