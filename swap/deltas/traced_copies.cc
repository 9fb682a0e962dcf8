#include "regraft/swap/deltas/traced_copies.h"

#include <string_view>

#include "regraft/swap/tensor_memory.h"

namespace regraft::swap {
namespace {

std::string_view StorageOf(const at::Tensor& tensor) {
  return {static_cast<const char*>(tensor.storage().data()), tensor.storage().nbytes()};
}

}  // namespace

std::map<std::string, std::string> FindTracedCopies(
    const std::map<std::string, at::Tensor>& weights,
    const std::map<std::string, at::Tensor>& constants) {
  std::multimap<size_t, std::string> by_size;
  for (const auto& [name, constant] : constants) {
    // A batch norm's count of steps would match any literal 0.
    if (HasHostData(constant) && (constant.is_floating_point() || constant.numel() > 1))
      by_size.emplace(StorageOf(constant).size(), name);
  }
  std::map<std::string, std::string> found;
  for (const auto& [name, weight] : weights) {
    if (!HasHostData(weight)) continue;
    const auto [first, last] = by_size.equal_range(StorageOf(weight).size());
    for (auto each = first; each != last; ++each) {
      const at::Tensor& constant = constants.at(each->second);
      if (constant.dtype() == weight.dtype() && StorageOf(constant) == StorageOf(weight))
        found.emplace(name, each->second);
    }
  }
  return found;
}

}  // namespace regraft::swap
