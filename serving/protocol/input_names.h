#ifndef REGRAFT_SERVING_PROTOCOL_INPUT_NAMES_H_
#define REGRAFT_SERVING_PROTOCOL_INPUT_NAMES_H_

#include <cstddef>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "regraft/graph/runtime/module.h"
#include "regraft/serving/protocol/wire_tensor.h"
#include "regraft/sparse/key_list.h"
#include "regraft/swap/signature/signature.h"

namespace regraft::serving {

// Makes a model's arguments of a request's named tensors. Thread-safe.
class InputNames {
 public:
  // The signature must outlive this.
  explicit InputNames(const Signature& signature);

  // Sizes and dtypes are for the model to judge.
  absl::StatusOr<Arguments> ToArguments(absl::Span<const WireTensor> inputs) const;

 private:
  struct Place {
    size_t port;
    size_t field;
    bool is_ambiguous = false;
  };

  absl::Status Unknown(const std::string& name) const;

  const Signature& signature_;
  std::vector<const Signature::Port*> ports_;
  std::vector<KeyList> keys_;  // For each port.
  absl::flat_hash_map<std::string, Place> places_;
};

}  // namespace regraft::serving

#endif  // REGRAFT_SERVING_PROTOCOL_INPUT_NAMES_H_
