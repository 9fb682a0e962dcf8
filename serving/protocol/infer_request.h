#ifndef REGRAFT_SERVING_PROTOCOL_INFER_REQUEST_H_
#define REGRAFT_SERVING_PROTOCOL_INFER_REQUEST_H_

#include <cstdint>
#include <string>
#include <vector>

#include "regraft/serving/protocol/wire_tensor.h"

namespace regraft::serving {

// What an inference request asks, whichever protocol carries it.
struct InferRequest {
  // Of the inputs' numbers.
  int64_t bytes() const {
    int64_t sum = 0;
    for (const WireTensor& input : inputs) sum += input.is_text() ? 0 : input.numbers.nbytes();
    return sum;
  }

  std::vector<WireTensor> inputs;
  std::vector<std::string> outputs;  // None means all.
  int64_t timeout_us = 0;            // Unless it is positive, there is none.
};

}  // namespace regraft::serving

#endif  // REGRAFT_SERVING_PROTOCOL_INFER_REQUEST_H_
