#include "regraft/swap/verify/stored_bytes.h"

#include <algorithm>
#include <numeric>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "regraft/serialization/model_file/checked_pass.h"
#include "regraft/serialization/model_file/reader.h"
#include "regraft/serialization/pt2/program_reader.h"
#include "regraft/swap/file/published_rows.h"
#include "regraft/swap/model_internals.h"

namespace regraft::swap {
namespace {

// The most that one read asks of the store, which must answer within its deadline.
constexpr int64_t kStepRows = 4096;
constexpr int64_t kStepBytes = 4 << 20;

}  // namespace

absl::StatusOr<std::string> CheckBytes(const std::string& path, ReadProgress progress) {
  ABSL_ASSIGN_OR_RETURN(const SharedBytes file, MapFile(path));
  return CheckBytes(file, progress);
}

absl::StatusOr<std::string> CheckBytes(const SharedBytes& file, ReadProgress progress) {
  const auto report = [&](std::string_view name, uint64_t done, uint64_t total) {
    progress({name, done, total});
  };
  if (model_file::HasMagic(file.bytes)) {
    ABSL_ASSIGN_OR_RETURN(const model_file::Contents contents, model_file::Read(file));
    ABSL_RETURN_IF_ERROR(model_file::VerifyChecksums(contents, report));
    return absl::StrCat("ok, for the header and ", contents.header.tensors.size(), " tensors");
  }
  ABSL_ASSIGN_OR_RETURN(ChecksummedParts parts, pt2::ListChecksums(file));
  const size_t entries = parts.size();
  const size_t unchecked =
      std::ranges::count_if(parts, [](const ChecksummedPart& part) { return !part.checksum; });
  ABSL_RETURN_IF_ERROR(model_file::CheckedPass(std::move(parts), "the file").Finish(report));
  if (unchecked == 0) return absl::StrCat("ok, for the archive's ", entries, " entries");
  return absl::StrCat("not checked for ", unchecked, " of the archive's ", entries,
                      " entries, which were saved without one of their own");
}

absl::StatusOr<int64_t> ReadRowsBack(const Model& model, std::shared_ptr<RowStore> store,
                                     ReadProgress progress) {
  store = Patched(std::move(store), ModelInternals::LineageOf(model).patches);
  const std::vector<TableRef> published = ListPublished(model.module());
  SaveProgress read;
  for (const TableRef& ref : published) read.bytes_total += ref.config.table.data().nbytes();
  int64_t count = 0;
  for (const TableRef& ref : published) {
    const EmbeddingTable& table = ref.config.table;
    const int64_t row_bytes = table.data().size(1) * table.data().element_size();
    const int64_t step = std::clamp<int64_t>(kStepBytes / row_bytes, 1, kStepRows);
    std::vector<uint8_t> rows(step * row_bytes);
    read.weight = ref.weight_name;
    for (int64_t first = 0; first < table.rows(); first += step) {
      std::vector<int64_t> indices(std::min(step, table.rows() - first));
      std::iota(indices.begin(), indices.end(), first);
      ABSL_RETURN_IF_ERROR(store->Read({{table.store_key(), row_bytes, indices, rows.data()}}))
              .SetPrepend()
          << "table '" << JoinPath(ref.module_path, ref.config.name) << "': ";
      read.bytes_written += indices.size() * row_bytes;
      progress(read);
    }
    count += table.rows();
  }
  return count;
}

}  // namespace regraft::swap
