#include "regraft/swap/file/identity.h"

#include <algorithm>
#include <filesystem>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/crc/crc32c.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "c10/util/hash.h"
#include "regraft/graph/ir/text.h"
#include "regraft/serialization/pt2/zip_checksums.h"
#include "regraft/sparse/embedding/table_rows.h"
#include "regraft/swap/modules/tables.h"
#include "regraft/swap/tensor_memory.h"

namespace regraft::swap {
namespace {

// SHA-1 would take hours over a terabyte, so it digests a checksum of each few megabytes.
constexpr size_t kChunkBytes = 4 << 20;

std::string Digest(const std::string& facts) { return c10::sha1(facts).str().substr(0, 16); }

void AppendChecksums(const RowOverlay& overlay, std::string& facts) {
  absl::crc32c_t crc{0};
  for (int64_t count = 0; const auto& [id, row] : overlay.Sorted()) {
    crc = absl::ExtendCrc32c(crc, {reinterpret_cast<const char*>(&id), sizeof id});
    crc = absl::ExtendCrc32c(
        crc, {reinterpret_cast<const char*>(row), static_cast<size_t>(overlay.row_bytes())});
    if (++count % 4096 == 0 || count == overlay.size())
      absl::StrAppend(&facts, " ", static_cast<uint32_t>(crc));
  }
}

}  // namespace

absl::StatusOr<std::string> ArchiveIdentity(std::string_view archive) {
  constexpr std::string_view kFolders[] = {"data/constants/", "data/weights/", "extra/", "models/"};
  ABSL_ASSIGN_OR_RETURN(const std::vector<pt2::ZipChecksum> entries,
                        pt2::ReadZipChecksums(archive));
  // Zipping it again may rename the root, reorder the entries, and add folders and hidden files.
  std::vector<std::string> lines;
  for (const auto& [whole, crc32] : entries) {
    const std::string_view path = whole.substr(whole.find('/') + 1);
    const size_t name = path.rfind('/') + 1;
    if (absl::c_contains(kFolders, path.substr(0, name)) && name < path.size() && path[name] != '.')
      lines.push_back(absl::StrCat(path, " ", crc32, "\n"));
  }
  std::ranges::sort(lines);
  return Digest(absl::StrJoin(lines, ""));
}

Revision RevisionOf(const model_file::Header& header) {
  Revision revision;
  if (header.lineage) revision = {header.lineage->identity, header.lineage->sequence};
  if (!revision.identity.empty()) return revision;
  std::string facts;
  for (const model_file::Block& block : header.blocks)
    absl::StrAppend(&facts, block.size, " ", block.checksum, "\n");
  for (const model_file::Example& example : header.examples)
    absl::StrAppend(&facts, example.answer);
  revision.identity = Digest(facts);
  return revision;
}

std::string PublishedIdentity(const Program& program, const Lineage& lineage,
                              const Snapshot& snapshot, const SaveOptions& options,
                              const std::string& path, model_file::CheckedPass& pass) {
  std::string facts =
      absl::StrCat(std::filesystem::weakly_canonical(std::filesystem::absolute(path)).string(),
                   "\n", ir::Print(program.graph));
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
  if (!lineage.has_deltas) return Digest(facts);
  absl::StrAppend(&facts, "\n", lineage.store_user, " ", lineage.revision.sequence);
  for (const TableRef& ref : ListTables(*program.root)) {
    const EmbeddingTable& table = ref.config.table;
    absl::StrAppend(&facts, "\n");
    if (const RowOverlay* overlay = lineage.updates.Find(RowsOf(table), table.store_key()))
      AppendChecksums(*overlay, facts);
  }
  return Digest(facts);
}

}  // namespace regraft::swap
