// TorchRec makes modules of these two conversions so that an export can keep their boundaries.

#ifndef REGRAFT_SPARSE_MODULES_JAGGED_DICT_CONVERTERS_H_
#define REGRAFT_SPARSE_MODULES_JAGGED_DICT_CONVERTERS_H_

#include "absl/status/statusor.h"
#include "regraft/sparse/jagged_tensor.h"
#include "regraft/sparse/keyed_jagged_tensor.h"

namespace regraft {

class ComputeKJTToJTDict {
 public:
  absl::StatusOr<JaggedTensorDict> Forward(const KeyedJaggedTensor& features) const {
    return features.ToDict();
  }
};

class ComputeJTDictToKJT {
 public:
  absl::StatusOr<KeyedJaggedTensor> Forward(const JaggedTensorDict& features) const {
    return KeyedJaggedTensor::FromDict(features);
  }
};

}  // namespace regraft

#endif  // REGRAFT_SPARSE_MODULES_JAGGED_DICT_CONVERTERS_H_
