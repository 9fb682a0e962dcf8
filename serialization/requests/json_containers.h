#ifndef REGRAFT_SERIALIZATION_REQUESTS_JSON_CONTAINERS_H_
#define REGRAFT_SERIALIZATION_REQUESTS_JSON_CONTAINERS_H_

#include "absl/status/statusor.h"
#include "regraft/graph/runtime/value.h"
#include "regraft/serialization/requests/json_tensors.h"
#include "regraft/sparse/key_list.h"

// Jagged and keyed tensors in a request. `dtype` is that of their values.
namespace regraft::request {

// `{"keys", "values", "lengths" or "offsets", ...}`, or a list of bags for each of `features`.
// In that form, a feature that has one bag where the others have more gives variable stride.
absl::StatusOr<Value> ReadKeyedJaggedTensor(Element json, const KeyList& features,
                                            at::ScalarType dtype);

// `{"values", "lengths" or "offsets", "weights"}`.
absl::StatusOr<Value> ReadJaggedTensor(Element json, at::ScalarType dtype);

// `{"keys", "length_per_key", "values"}`.
absl::StatusOr<Value> ReadKeyedTensor(Element json, at::ScalarType dtype);

}  // namespace regraft::request

#endif  // REGRAFT_SERIALIZATION_REQUESTS_JSON_CONTAINERS_H_
