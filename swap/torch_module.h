#ifndef REGRAFT_SWAP_TORCH_MODULE_H_
#define REGRAFT_SWAP_TORCH_MODULE_H_

#include <utility>

#include "regraft/swap/model.h"
#include "torch/nn/module.h"

namespace regraft {

// A Model as a `torch::nn::Module`, for code that composes those.
//
// It registers no parameters or buffers: the weights are read-only, and `to(dtype)` would corrupt
// quantized rows. So `to` leaves it as it is.
class TorchModule : public torch::nn::Module {
 public:
  explicit TorchModule(Model model) : torch::nn::Module("Regraft"), model_(std::move(model)) {}

  // Takes the arguments by position. Throws c10::Error on failure, as torch's modules do.
  template <typename... Inputs>
  Value forward(Inputs&&... inputs) const {
    absl::StatusOr<Value> result =
        model_.Run(Arguments::Positional({Value(std::forward<Inputs>(inputs))...}));
    TORCH_CHECK(result.ok(), result.status().message());
    return *std::move(result);
  }

  const Model& model() const { return model_; }

 private:
  Model model_;
};

}  // namespace regraft

#endif  // REGRAFT_SWAP_TORCH_MODULE_H_
