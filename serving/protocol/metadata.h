#ifndef REGRAFT_SERVING_PROTOCOL_METADATA_H_
#define REGRAFT_SERVING_PROTOCOL_METADATA_H_

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "regraft/graph/runtime/program.h"
#include "regraft/serving/protocol/datatypes.h"
#include "regraft/swap/signature/signature.h"

namespace regraft::serving {

inline constexpr std::string_view kPlatform = "regraft";
inline constexpr std::string_view kExtensions[] = {"binary_tensor_data", "model_configuration"};

// A signature as the protocol's flat lists of tensors. It leaves out what a request need not give.
struct Metadata {
  struct Tensor {
    std::string name;
    const Datatype* datatype = nullptr;
    std::vector<int64_t> shape;  // -1 where it varies.
    std::vector<std::string> keys;
    std::vector<int64_t> widths;
  };

  // The config's form of a shape, which has no batch axis if there is a `max_batch_size`.
  std::vector<int64_t> Dims(const Tensor& tensor) const {
    return {tensor.shape.begin() + (max_batch_size > 0), tensor.shape.end()};
  }

  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
  int32_t max_batch_size = 0;  // 0 unless every tensor's first axis is the batch.
  std::map<std::string, std::string> properties;  // "version", and "label:NAME" for each label.
  std::map<std::string, std::string> parameters;  // The same, and the keys and widths as JSON.
};

// Fails on a dtype that the protocol lacks.
absl::StatusOr<Metadata> DescribeModel(const Signature& signature, const Labels& labels);

}  // namespace regraft::serving

#endif  // REGRAFT_SERVING_PROTOCOL_METADATA_H_
