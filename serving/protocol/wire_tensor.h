#ifndef REGRAFT_SERVING_PROTOCOL_WIRE_TENSOR_H_
#define REGRAFT_SERVING_PROTOCOL_WIRE_TENSOR_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ATen/core/Tensor.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace regraft::serving {

// An input or an output, whichever protocol carries it.
struct WireTensor {
  bool is_text() const { return !numbers.defined(); }
  std::string_view datatype() const;
  std::vector<int64_t> shape() const;

  std::string name;
  at::Tensor numbers;  // Contiguous, and of a dtype that the protocol has. Undefined for text.
  std::vector<std::string> texts;
};

// An error unless the shape is a sound one of `count` elements.
absl::Status CheckShape(absl::Span<const int64_t> shape, int64_t count);

// From and to the protocol's raw form, in which each text follows its length. The name is not set.
absl::StatusOr<WireTensor> ReadRaw(at::ScalarType dtype, absl::Span<const int64_t> shape,
                                   std::string_view bytes);
void AppendRaw(const WireTensor& tensor, std::string& bytes);

// Fails on a parameter that asks for an extension which would change the answer.
absl::Status CheckParameter(std::string_view name);

}  // namespace regraft::serving

#endif  // REGRAFT_SERVING_PROTOCOL_WIRE_TENSOR_H_
