#include <algorithm>
#include <cstdint>
#include <iostream>
#include <map>
#include <memory>
#include <numeric>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "regraft/serialization/files/mapped_file.h"
#include "regraft/serialization/model_file/checked_pass.h"
#include "regraft/serialization/model_file/reader.h"
#include "regraft/serialization/pt2/program_reader.h"
#include "regraft/swap/modules/tables.h"
#include "regraft/tools/cli/commands.h"
#include "regraft/tools/cli/load.h"
#include "regraft/tools/cli/replay.h"
#include "regraft/tools/cli/save_messages.h"

namespace regraft::cli {
namespace {

// The most that one read asks of the store, which must answer within its deadline.
constexpr int64_t kStepRows = 4096;
constexpr int64_t kStepBytes = 4 << 20;

// Says what was checked.
absl::StatusOr<std::string> CheckBytes(const std::string& path) {
  ProgressPrinter printer;
  const auto progress = [&](std::string_view name, uint64_t done, uint64_t total) {
    printer({name, done, total});
  };
  ABSL_ASSIGN_OR_RETURN(const SharedBytes file, MapFile(path));
  if (model_file::HasMagic(file.bytes)) {
    ABSL_ASSIGN_OR_RETURN(const model_file::Contents contents, model_file::Read(file));
    ABSL_RETURN_IF_ERROR(model_file::VerifyChecksums(contents, progress));
    return absl::StrCat("ok, for the header and ", contents.header.tensors.size(), " tensors");
  }
  ABSL_ASSIGN_OR_RETURN(ChecksummedParts parts, pt2::ListChecksums(file));
  const size_t entries = parts.size();
  const size_t unchecked =
      std::ranges::count_if(parts, [](const ChecksummedPart& part) { return !part.checksum; });
  ABSL_RETURN_IF_ERROR(model_file::CheckedPass(std::move(parts), "the file").Finish(progress));
  if (unchecked == 0) return absl::StrCat("ok, for the archive's ", entries, " entries");
  return absl::StrCat("not checked for ", unchecked, " of the archive's ", entries,
                      " entries, which were saved without one of their own");
}

// Reads every row of the published tables, which `store` checks. Gives their number.
absl::StatusOr<int64_t> ReadRowsBack(const Model& model, RowStore& store) {
  std::map<std::string, TableRef> published;  // By key, which tables may share.
  SaveProgress progress;
  for (const TableRef& ref : ListTables(model.module())) {
    const EmbeddingTable& table = ref.config.table;
    if (table.store_key().empty() || !published.emplace(table.store_key(), ref).second) continue;
    progress.bytes_total += table.data().nbytes();
  }
  ProgressPrinter printer;
  int64_t count = 0;
  for (const auto& [key, ref] : published) {
    const EmbeddingTable& table = ref.config.table;
    const int64_t row_bytes = table.data().size(1) * table.data().element_size();
    const int64_t step = std::clamp<int64_t>(kStepBytes / row_bytes, 1, kStepRows);
    std::vector<uint8_t> rows(step * row_bytes);
    progress.weight = ref.weight_name;
    for (int64_t first = 0; first < table.rows(); first += step) {
      std::vector<int64_t> indices(std::min(step, table.rows() - first));
      std::iota(indices.begin(), indices.end(), first);
      ABSL_RETURN_IF_ERROR(store.Read({{key, row_bytes, indices, rows.data()}})).SetPrepend()
          << "table '" << JoinPath(ref.module_path, ref.config.name) << "': ";
      progress.bytes_written += indices.size() * row_bytes;
      printer(progress);
    }
    count += table.rows();
  }
  return count;
}

}  // namespace

absl::Status Verify(const LoadFlags& load, const VerifyFlags& flags) {
  // First, since a damaged weight can also fail the load, with a less useful message.
  ABSL_ASSIGN_OR_RETURN(const std::string checksums, CheckBytes(load.model),
                        _.SetPrepend() << load.model << ": ");
  LoadFlags uncached = load;
  uncached.store_cache_bytes = 0;
  ABSL_ASSIGN_OR_RETURN(const std::shared_ptr<RowStore> store, Connect(uncached));
  ABSL_ASSIGN_OR_RETURN(const Model model, Load(load, store));
  std::cout << "Checksums: " << checksums
            << (load.weights.empty() ? "" : "; a safetensors file has none") << "\nLoading: ok"
            << std::endl;
  if (store) {
    ABSL_ASSIGN_OR_RETURN(const int64_t rows, ReadRowsBack(model, *store));
    std::cout << "Published rows: " << rows << " read back\n";
  }
  return Replay(model, flags, std::cout);
}

}  // namespace regraft::cli
