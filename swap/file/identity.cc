#include "regraft/swap/file/identity.h"

#include <filesystem>

#include "absl/crc/crc32c.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "c10/util/hash.h"
#include "regraft/graph/ir/text.h"
#include "regraft/swap/tensor_memory.h"

namespace regraft::swap {

std::string Identity(const ir::Graph& graph, const Snapshot& snapshot, const SaveOptions& options,
                     const std::string& path, model_file::CheckedPass& pass) {
  // SHA-1 would take hours over a terabyte, so it digests a checksum of each few megabytes.
  constexpr size_t kChunkBytes = 4 << 20;
  std::string facts =
      absl::StrCat(std::filesystem::weakly_canonical(std::filesystem::absolute(path)).string(),
                   "\n", ir::Print(graph));
  for (const auto& [module, metadata] : snapshot.metadata) {
    absl::StrAppend(&facts, module, metadata);
  }
  for (const auto& [name, weight] : snapshot.weights) {
    absl::StrAppend(&facts, "\n", name, " ", absl::StrJoin(weight.strides(), ","));
    for (const auto& chunk : pass.ReadInChunks(MemoryOf(weight), kChunkBytes)) {
      absl::StrAppend(&facts, " ", static_cast<uint32_t>(absl::ComputeCrc32c(chunk.bytes)));
    }
  }
  absl::StrAppend(&facts, "\n", options.quantize ? RowFormatName(*options.quantize) : "");
  for (const auto& [table, format] : options.quantize_tables) {
    absl::StrAppend(&facts, " ", table, "=", RowFormatName(format));
  }
  absl::StrAppend(&facts, "\n", absl::StrJoin(options.publish.tables, " "), "\n");
  if (options.publish.min_bytes) absl::StrAppend(&facts, *options.publish.min_bytes);
  return c10::sha1(facts).str().substr(0, 16);
}

}  // namespace regraft::swap
