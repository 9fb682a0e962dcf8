#include "regraft/swap/weights.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "regraft/serialization/files/safetensors.h"
#include "regraft/serialization/files/tensor_view.h"
#include "regraft/sparse/embedding/huge_pages.h"

namespace regraft::swap {

absl::Status SupplyWeights(const std::string& path, ExportedProgram& exported) {
  ABSL_ASSIGN_OR_RETURN(const auto supplied, ReadSafetensors(path));
  std::vector<std::string> unknown;
  for (const auto& [name, tensor] : supplied) {
    const auto weight = exported.weights.find(name);
    if (weight == exported.weights.end()) {
      unknown.push_back(name);
    } else if (weight->second.sizes() != tensor.sizes() ||
               weight->second.dtype() != tensor.dtype()) {
      return absl::InvalidArgumentError(absl::StrCat("'", name, "' is ", Value(tensor).Describe(),
                                                     ", but was exported as ",
                                                     Value(weight->second).Describe()));
    } else {
      weight->second = tensor;
    }
  }
  if (unknown.empty()) return absl::OkStatus();
  const std::string names =
      absl::StrCat("'", unknown[0], "'", unknown.size() > 1 ? " and others" : "");
  if (unknown.size() == supplied.size()) {
    return absl::InvalidArgumentError(
        absl::StrCat("it holds ", names,
                     ", but no weight of the model; name them as the model's state_dict does"));
  }
  exported.warnings.push_back(absl::StrCat("the model has no use for ", names, " of ", path));
  return absl::OkStatus();
}

absl::Status MakeResident(std::map<std::string, at::Tensor>& weights) {
  constexpr size_t kCacheLine = 64;
  struct Block {
    size_t size = 0;
    size_t offset = 0;
  };
  std::map<const void*, Block> blocks;  // By where the storage starts.
  const auto has_data = [](const at::Tensor& weight) {
    return weight.is_cpu() && weight.numel() > 0;
  };
  for (const auto& [name, weight] : weights) {
    if (!has_data(weight)) continue;
    size_t& size = blocks[weight.storage().data()].size;
    size = std::max(size, weight.storage().nbytes());
  }
  size_t total = 0;
  for (auto& [source, block] : blocks) {
    block.offset = total;
    total += (block.size + kCacheLine - 1) / kCacheLine * kCacheLine;
  }
  if (total == 0) return absl::OkStatus();

  ABSL_ASSIGN_OR_RETURN(const std::shared_ptr<void> memory, AllocateHugePages(total));
  char* base = static_cast<char*>(memory.get());
  for (const auto& [source, block] : blocks) std::memcpy(base + block.offset, source, block.size);
  for (auto& [name, weight] : weights) {
    if (!has_data(weight)) continue;
    const Block& block = blocks[weight.storage().data()];
    ABSL_ASSIGN_OR_RETURN(weight, ViewAsTensor({memory, {base + block.offset, block.size}},
                                               {weight.scalar_type(), weight.sizes().vec(),
                                                weight.strides().vec(), weight.storage_offset()}));
  }
  return absl::OkStatus();
}

}  // namespace regraft::swap
