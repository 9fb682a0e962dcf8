#ifndef REGRAFT_SWAP_MODULES_JAGGED_DICT_VALUE_H_
#define REGRAFT_SWAP_MODULES_JAGGED_DICT_VALUE_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "regraft/graph/runtime/module.h"
#include "regraft/sparse/jagged_tensor.h"

// In a graph, a JaggedTensorDict is a Value::Dict of JaggedTensors, as it is in Python.
namespace regraft {

inline Value AsDictValue(const JaggedTensorDict& dict) {
  Value::Dict entries;
  entries.reserve(dict.size());
  for (int64_t i = 0; i < dict.size(); ++i) entries.emplace_back(dict.keys()[i], dict[i]);
  return entries;
}

// The first parameter, which is called `name`.
inline absl::StatusOr<JaggedTensorDict> GetJaggedDict(const Arguments& arguments,
                                                      std::string_view name) {
  ABSL_ASSIGN_OR_RETURN(const Value::Dict* entries, arguments.Get<Value::Dict>(0, name));
  std::vector<std::string> keys;
  std::vector<JaggedTensor> tensors;
  for (const auto& [key, entry] : *entries) {
    const auto* tensor = entry.As<JaggedTensor>();
    if (!tensor) {
      return absl::InvalidArgumentError("expected a JaggedTensor, got " + entry.Describe());
    }
    keys.push_back(key);
    tensors.push_back(*tensor);
  }
  return JaggedTensorDict::Create(std::move(keys), std::move(tensors));
}

}  // namespace regraft

#endif  // REGRAFT_SWAP_MODULES_JAGGED_DICT_VALUE_H_
