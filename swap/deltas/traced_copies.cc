#include "regraft/swap/deltas/traced_copies.h"

#include <set>
#include <string_view>

#include "regraft/swap/tensor_memory.h"

namespace regraft::swap {
namespace {

std::string_view StorageOf(const at::Tensor& tensor) {
  return {static_cast<const char*>(tensor.storage().data()), tensor.storage().nbytes()};
}

bool IsSameView(const at::Tensor& a, const at::Tensor& b) {
  return a.dtype() == b.dtype() && a.sizes() == b.sizes() && a.strides() == b.strides() &&
         a.storage_offset() == b.storage_offset();
}

bool IsUniform(const at::Tensor& tensor) {
  const std::string_view bytes = MemoryOf(tensor);
  return bytes.starts_with(bytes.substr(tensor.itemsize()));
}

}  // namespace

std::vector<TracedCopy> FindTracedCopies(const std::map<std::string, at::Tensor>& weights,
                                         const std::map<std::string, at::Tensor>& constants) {
  std::multimap<size_t, std::string> by_size;
  for (const auto& [name, constant] : constants) {
    // A batch norm's count of steps would match any literal 0.
    if (HasHostData(constant) && (constant.is_floating_point() || constant.numel() > 1))
      by_size.emplace(StorageOf(constant).size(), name);
  }
  std::vector<TracedCopy> found;
  std::map<std::string, std::set<const void*>> originals;  // By constant. Tied weights count once.
  for (const auto& [name, weight] : weights) {
    if (!HasHostData(weight)) continue;
    std::vector<std::string> copies;
    const auto [first, last] = by_size.equal_range(StorageOf(weight).size());
    for (auto each = first; each != last; ++each) {
      const at::Tensor& constant = constants.at(each->second);
      if (constant.dtype() != weight.dtype() || StorageOf(constant) != StorageOf(weight)) continue;
      copies.push_back(each->second);
      originals[each->second].insert(weight.storage().data());
    }
    if (copies.empty()) continue;
    const at::Tensor& copy = constants.at(copies[0]);
    found.push_back(
        {name, copies[0], copies.size() == 1 && IsSameView(weight, copy) && !IsUniform(copy)});
  }
  for (TracedCopy& each : found) each.is_sure &= originals[each.constant].size() == 1;
  return found;
}

}  // namespace regraft::swap
