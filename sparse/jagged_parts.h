// Checks and normalises the parts that JaggedTensor and KeyedJaggedTensor have in common.

#ifndef REGRAFT_SPARSE_JAGGED_PARTS_H_
#define REGRAFT_SPARSE_JAGGED_PARTS_H_

#include <cstdint>
#include <string>

#include "ATen/core/Tensor.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace regraft {

enum class BagEncoding { kLengths, kOffsets };

// Where the bags lie, in both encodings. Contiguous and on the CPU.
struct Bags {
  at::Tensor lengths;  // int32 or int64.
  at::Tensor offsets;  // int64, from 0.
  int64_t num_values;
};

// Checks the type and shape of lengths or offsets, and says how many bags they describe.
absl::StatusOr<int64_t> CountBags(const at::Tensor& encoded, BagEncoding encoding);

// Checks the contents of what CountBags has accepted. `name_bag` words a bag's position.
absl::StatusOr<Bags> ReadBags(at::Tensor encoded, BagEncoding encoding,
                              absl::FunctionRef<std::string(int64_t)> name_bag);

// Checks that the bags hold all of `num_values`, and no more.
absl::Status CheckValueCount(const Bags& bags, BagEncoding encoding, int64_t num_values);

// Gives contiguous float32 weights, one per value. Undefined stays undefined.
absl::StatusOr<at::Tensor> ReadWeights(at::Tensor weights, int64_t num_values);

}  // namespace regraft

#endif  // REGRAFT_SPARSE_JAGGED_PARTS_H_
