#include "regraft/swap/resident.h"

#include <algorithm>
#include <string_view>

#include "absl/status/status_macros.h"
#include "regraft/serialization/files/tensor_view.h"
#include "regraft/serialization/model_file/checked_pass.h"
#include "regraft/sparse/embedding/huge_pages.h"
#include "regraft/swap/tensor_memory.h"

namespace regraft::swap {
namespace {

absl::Status CopyAll(std::map<std::string, at::Tensor>& weights, model_file::CheckedPass& pass) {
  constexpr size_t kCacheLine = 64;
  struct Block {
    size_t size = 0;
    size_t offset = 0;
  };
  std::map<const void*, Block> blocks;  // By where the storage starts.
  for (const auto& [name, weight] : weights) {
    if (!HasHostData(weight)) continue;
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
  for (const auto& [source, block] : blocks) {
    const std::string_view bytes(static_cast<const char*>(source), block.size);
    char* out = base + block.offset;
    for (const auto& chunk : pass.ReadInChunks(bytes)) {
      out += chunk.bytes.copy(out, chunk.bytes.size());
    }
  }
  for (auto& [name, weight] : weights) {
    if (!HasHostData(weight)) continue;
    const Block& block = blocks[weight.storage().data()];
    ABSL_ASSIGN_OR_RETURN(weight, ViewAsTensor({memory, {base + block.offset, block.size}},
                                               {weight.scalar_type(), weight.sizes().vec(),
                                                weight.strides().vec(), weight.storage_offset()}));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status MakeResident(std::map<std::string, at::Tensor>& weights,
                          std::shared_ptr<const SourceChecksums>& checksums) {
  model_file::CheckedPass pass(checksums.get(), "the file that the model was loaded from");
  ABSL_RETURN_IF_ERROR(CopyAll(weights, pass));
  absl::Status verdict = pass.Finish();
  checksums = nullptr;
  if (!verdict.ok())
    checksums = std::make_shared<SourceChecksums>(
        [verdict]() -> absl::StatusOr<ChecksummedParts> { return absl::Status(verdict); });
  return absl::OkStatus();
}

}  // namespace regraft::swap
