// Scores two candidate items for one user. Usage: score MODEL

#include <iostream>

#include "ATen/ops/tensor.h"
#include "regraft/swap/model.h"

int main(int, char** argv) {
  absl::StatusOr<regraft::Model> model = regraft::Model::Load(argv[1] ? argv[1] : "model.pt2");
  if (!model.ok()) {
    std::cerr << model.status() << '\n';
    return 1;
  }
  // Key by key, a bag of ids for each sample: user [12] [12], item [5] [150], tags [0 4 8] [].
  const at::Tensor values = at::tensor({12, 12, 5, 150, 0, 4, 8}, at::kLong);
  const at::Tensor lengths = at::tensor({1, 1, 1, 1, 3, 0}, at::kInt);
  const auto ids =
      regraft::KeyedJaggedTensor::FromLengths({"user", "item", "tags"}, values, lengths);
  const at::Tensor dense = at::tensor({-1.0F, 0.5F, 0.25F, 0.5F}).view({2, 2});

  const absl::StatusOr<regraft::Value> scores =
      model->Run({{"dense_features", dense}, {"sparse_features", ids.value()}});
  if (!scores.ok()) {
    std::cerr << scores.status() << '\n';
    return 1;
  }
  for (const at::Tensor& score : scores->As<at::Tensor>()->unbind()) {
    std::cout << score.item<float>() << '\n';
  }
}
