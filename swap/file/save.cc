#include "regraft/swap/file/save.h"

#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/status_macros.h"
#include "regraft/graph/runtime/dtype.h"
#include "regraft/serialization/model_file/atomic_file.h"
#include "regraft/serialization/model_file/checked_pass.h"
#include "regraft/serialization/model_file/writer.h"
#include "regraft/sparse/embedding/table_rows.h"
#include "regraft/swap/deltas/weight_names.h"
#include "regraft/swap/file/conversions.h"
#include "regraft/swap/file/packing.h"
#include "regraft/swap/file/published_rows.h"
#include "regraft/swap/file/snapshot.h"
#include "regraft/swap/file/stream_rows.h"
#include "regraft/swap/tensor_memory.h"

namespace regraft::swap {
namespace {

using model_file::BorrowedPages;
using model_file::ModuleEntry;
using model_file::Sink;

constexpr size_t kChunkBytes = model_file::CheckedPass::kDefaultChunkBytes;

// `module` without what the graph cannot reach.
ModuleEntry Prune(const std::string& path, const Module& module, const Snapshot& snapshot,
                  const Packing& packing) {
  ModuleEntry entry{.type_name = module.type_name()};
  if (const auto found = snapshot.metadata.find(path); found != snapshot.metadata.end()) {
    entry.metadata = found->second;
  }
  for (const auto& [name, buffer] : module.buffers()) {
    const auto found = packing.tensor_of.find(JoinPath(path, name));
    if (found != packing.tensor_of.end()) entry.buffers[name] = found->second;
  }
  for (const auto& [name, child] : module.children()) {
    const std::string child_path = JoinPath(path, name);
    ModuleEntry kept = Prune(child_path, *child, snapshot, packing);
    kept.name = name;
    if (snapshot.modules.contains(child_path) || !kept.buffers.empty() || !kept.children.empty()) {
      entry.children.push_back(std::move(kept));
    }
  }
  return entry;
}

// What a snapshot calls the places of a published table's changed rows.
std::string NameOfPlaces(const std::string& store_key) {
  return "the changed rows of " + store_key;
}

model_file::SharedRows DescribeSharedRows(const Lineage& lineage, const Packing& packing) {
  model_file::SharedRows shared{lineage.store_user};
  for (const auto& [key, patches] : lineage.patches) {
    auto& entry = shared.patches.emplace_back(key);
    for (const Patches::Part& part : patches.parts) entry.parts.emplace_back(part.key, part.rows);
    entry.places = packing.tensor_of.at(NameOfPlaces(key));
  }
  return shared;
}

model_file::Header MakeHeader(const Regrafted& model, const Lineage& lineage,
                              const Snapshot& snapshot, const ConversionPlan& plan,
                              const Packing& packing) {
  const bool requantizes = std::ranges::any_of(plan.conversions, [](const Conversion& change) {
    return change.encoding.format != change.table.format();
  });
  const Program& program = model.module->program();
  const RegraftReport& report = model.report;
  model_file::Header header{
      .graph = program.graph.Clone(),
      .interface = program.interface,
      .root = Prune("", *program.root, snapshot, packing),
      .tensors = packing.tensors,
      .report = {report.exported_nodes, report.passes, report.not_swapped, report.warnings,
                 report.requantized || requantizes},
      .findings = {model.findings.padding_fault, model.findings.pooling_error},
      .weights_supplied = report.weights_supplied,
      .examples_outdated = report.answers_outdated,
      .lineage = {{lineage.revision.identity, lineage.revision.sequence,
                   WeightNames(program, lineage).aliases(), lineage.checksums}},
      .version = model.labels.version,
      .labels = model.labels.by_name};
  if (!lineage.store_user.empty()) header.shared_rows = DescribeSharedRows(lineage, packing);
  for (const auto& [request, answer] : model.stored_requests) {
    header.examples.push_back({request, answer});
  }
  for (const Packing::Block& block : packing.blocks) header.blocks.push_back({.size = block.size});
  return header;
}

// Streams blocks a chunk at a time, and keeps the accounts.
class BlockStreamer {
 public:
  BlockStreamer(const Packing& packing, absl::Span<const Packing::Block> published,
                const SaveOptions& options, model_file::CheckedPass& pass, SaveReport& report)
      : options_(options), pass_(pass), report_(report) {
    for (const Packing::Block& block : packing.blocks) progress_.bytes_total += block.size;
    report_.bytes_after = progress_.bytes_total;
    for (const Packing::Block& block : published) progress_.bytes_total += block.size;
    report_.bytes_before = progress_.bytes_total;
  }

  // `block` is of rows that have a key.
  absl::Status Publish(const Packing::Block& block) {
    const Conversion& conversion = *std::get<const Conversion*>(block.source);
    const int64_t row_bytes = conversion.encoding.row_bytes();
    int64_t next_row = 0;
    RowStore& store = *options_.publish.store;
    ABSL_RETURN_IF_ERROR(Write(block, [&](std::string_view rows) {
      const int64_t first = std::exchange(next_row, next_row + std::ssize(rows) / row_bytes);
      return store.Write(conversion.store_key, first, row_bytes, rows);
    }));
    return store.Retain(conversion.store_key, "");  // It may have been unpublished before.
  }

  absl::Status Write(const Packing::Block& block, Sink file) {
    progress_.weight = block.name;
    const auto counted = [&](std::string_view bytes) -> absl::Status {
      ABSL_RETURN_IF_ERROR(pass_.status());
      ABSL_RETURN_IF_ERROR(file(bytes));
      progress_.bytes_written += bytes.size();
      if (options_.progress) options_.progress(progress_);
      return absl::OkStatus();
    };
    return std::visit([&](const auto& source) { return Stream(source, counted); }, block.source);
  }

 private:
  absl::Status Stream(std::string_view bytes, Sink sink) {
    for (const auto& chunk : pass_.ReadInChunks(bytes)) ABSL_RETURN_IF_ERROR(sink(chunk.bytes));
    return absl::OkStatus();
  }

  absl::Status Stream(const at::Tensor& tensor, Sink sink) {
    if (tensor.nbytes() <= kChunkBytes && MemoryOf(tensor).size() <= kChunkBytes) {
      const BorrowedPages pages = pass_.Read(MemoryOf(tensor));
      const at::Tensor compact = tensor.contiguous();
      return sink(MemoryOf(compact));
    }
    if (tensor.size(0) == 1) return Stream(tensor.squeeze(0), sink);
    for (const at::Tensor& half : tensor.chunk(2)) ABSL_RETURN_IF_ERROR(Stream(half, sink));
    return absl::OkStatus();
  }

  absl::Status Stream(const Conversion* conversion, Sink sink) {
    const EmbeddingTable& table = conversion->table;
    const TableView rows = RowsOf(table);
    const RowEncoding& encoding = conversion->encoding;
    ABSL_ASSIGN_OR_RETURN(const QuantizingError error,
                          StreamRows(rows, conversion->overlay, encoding, pass_, sink),
                          _.SetPrepend() << "table '" << conversion->table_names[0] << "': ");
    const uint64_t bytes_after = table.rows() * encoding.row_bytes();
    report_.converted.push_back({conversion->table_names, table.format(), encoding.format,
                                 table.data().nbytes(), bytes_after, error,
                                 !conversion->store_key.empty()});
    report_.bytes_before += table.data().nbytes() - bytes_after;
    return absl::OkStatus();
  }

  const SaveOptions& options_;
  model_file::CheckedPass& pass_;
  SaveReport& report_;
  SaveProgress progress_;
};

}  // namespace

absl::StatusOr<SaveReport> SaveModelFile(const Regrafted& model, const std::string& path,
                                         const Serializer& serializer, const SaveOptions& options) {
  // Rows that were published for a file that cannot be written could never be removed.
  ABSL_RETURN_IF_ERROR(model_file::AtomicFile::Create(path).status());
  const Program& program = model.module->program();
  ABSL_ASSIGN_OR_RETURN(Snapshot snapshot, TakeSnapshot(program, serializer));
  for (const auto& [name, weight] : snapshot.weights) {
    ABSL_RETURN_IF_ERROR(ParseDType(DTypeName(weight.scalar_type())).status()).SetPrepend()
        << "the weight '" << name << "': ";
  }
  model_file::CheckedPass pass(model.checksums.get(), "the file that the model was loaded from");
  ABSL_ASSIGN_OR_RETURN(const ConversionPlan plan,
                        PlanConversions(program, *model.lineage, path, options, snapshot, pass));
  SaveReport report{.not_converted = plan.not_converted};
  Lineage lineage = *model.lineage;
  ABSL_RETURN_IF_ERROR(FoldIntoStore(program, snapshot, path, pass, lineage, report));
  for (const auto& [key, patches] : lineage.patches)
    snapshot.weights[NameOfPlaces(key)] = patches.places;
  const Packing packing = Pack(snapshot, plan.conversions);

  std::vector<Packing::Block> published;
  for (const Conversion& rows : plan.conversions) {
    if (rows.store_key.empty()) continue;
    published.push_back({rows.weight_names[0],
                         static_cast<uint64_t>(rows.table.rows() * rows.encoding.row_bytes()),
                         &rows});
  }
  // Planning has read the weights already, so damage is known before any row is in the store.
  if (!published.empty()) {
    ABSL_RETURN_IF_ERROR(pass.Finish());
  }
  BlockStreamer streamer(packing, published, options, pass, report);
  // First, so that no file ever refers to a row that is not there.
  for (const Packing::Block& block : published) {
    ABSL_RETURN_IF_ERROR(streamer.Publish(block));
  }
  const auto write_block = [&](size_t i, Sink sink) {
    return streamer.Write(packing.blocks[i], sink);
  };
  ABSL_ASSIGN_OR_RETURN(report.file_bytes,
                        model_file::Write(path, MakeHeader(model, lineage, snapshot, plan, packing),
                                          write_block, [&] { return pass.Finish(); }));
  return report;
}

}  // namespace regraft::swap
