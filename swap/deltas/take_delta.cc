#include "regraft/swap/deltas/take_delta.h"

#include <algorithm>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "regraft/sparse/embedding/table_rows.h"
#include "regraft/swap/deltas/changes.h"
#include "regraft/swap/deltas/lineage.h"
#include "regraft/swap/deltas/reweigh.h"
#include "regraft/swap/sparse_extensions.h"

namespace regraft::swap {
namespace {

absl::Status CheckFollows(const DeltaFile& delta, const Lineage& lineage) {
  const Revision& revision = lineage.revision;
  if (delta.base && *delta.base != revision.identity) {
    return absl::FailedPreconditionError(absl::StrCat(
        "it is another model's delta: its base is '", *delta.base, "', and this model is '",
        revision.identity, "'; write the delta with this model's file as the base"));
  }
  if (!delta.sequence || *delta.sequence - 1 == revision.sequence) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "it is out of order: its sequence is ", *delta.sequence, ", and the model is at ",
      revision.sequence,
      *delta.sequence > revision.sequence ? "; give the deltas between them first"
      : HasTaken(lineage, delta)          ? "; leave out the deltas that the model has"
                                          : "; write it with the model's last delta as the base"));
}

struct TableChange {
  uint64_t BytesOf(int64_t count) const {
    return count * (overlay.row_bytes() + RowOverlay::kBytesPerIndexEntry);
  }

  int64_t CountUnseen() const {
    return std::ranges::count_if(fresh.rows,
                                 [&](const RowOverlay::Row& row) { return !overlay.Find(row.id); });
  }

  const EmbeddingTable& table;
  RowOverlay overlay;  // So far.
  NewRows fresh;
};

// All that a delta will change, once nothing is wrong with its values.
struct Prepared {
  std::vector<TableChange> tables;
  std::map<std::string, at::Tensor> buffers;
};

// Accounts for the dense weights in `lineage`.
absl::StatusOr<Prepared> Prepare(const std::vector<Change>& changes, Lineage& lineage) {
  Prepared prepared;
  for (const Change& change : changes) {
    const Weight& weight = *change.weight;
    if (change.is_overlaid()) {
      ABSL_ASSIGN_OR_RETURN(NewRows rows, EncodeRows(change));
      const TableView view = RowsOf(*weight.table);
      const RowOverlay* overlay = lineage.updates.Find(view, weight.table->store_key());
      prepared.tables.push_back(
          {*weight.table, overlay ? *overlay : RowOverlay(view.row_bytes), std::move(rows)});
      continue;
    }
    ABSL_ASSIGN_OR_RETURN(const at::Tensor copy, ChangedCopy(change));
    if (!copy.defined()) continue;
    for (const std::string& buffer : weight.buffers) prepared.buffers[buffer] = copy;
    if (lineage.copied_weights.insert(weight.buffers[0]).second)
      lineage.revision.overlay_bytes += copy.nbytes();
  }
  return prepared;
}

absl::Status CheckRoom(const std::vector<TableChange>& tables, uint64_t bytes, uint64_t max_bytes) {
  uint64_t at_most = bytes;
  for (const TableChange& each : tables) at_most += each.BytesOf(std::ssize(each.fresh.rows));
  if (max_bytes == 0 || at_most <= max_bytes) return absl::OkStatus();
  for (const TableChange& each : tables) bytes += each.BytesOf(each.CountUnseen());
  if (bytes <= max_bytes) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("the overlay would have ", bytes, " bytes, and its bound is ", max_bytes,
                   "; fold the deltas into a new file with `regraft apply`, or raise "
                   "LoadOptions::max_overlay_bytes"));
}

absl::Status Overlay(const TableChange& change, Lineage& lineage) {
  ABSL_ASSIGN_OR_RETURN(RowOverlay overlay, change.overlay.With(change.fresh.rows));
  const int64_t added = overlay.size() - change.overlay.size();
  lineage.revision.overlay_rows += added;
  lineage.revision.overlay_bytes += change.BytesOf(added);
  lineage.updates.Set(RowsOf(change.table), change.table.store_key(), std::move(overlay));
  return absl::OkStatus();
}

// Folded constants and packed layers are made from the dense weights, so the graph is planned anew.
absl::StatusOr<std::shared_ptr<const GraphModule>> Replan(
    const GraphModule& module, const std::map<std::string, at::Tensor>& buffers,
    const Serializer& serializer) {
  const Program& program = module.program();
  ABSL_ASSIGN_OR_RETURN(ModulePtr root, Reweigh(program.root, buffers, serializer));
  return GraphModule::Create({program.graph.Clone(), program.interface, std::move(root)},
                             SparseExtensions(), module.options());
}

}  // namespace

bool HasTaken(const Lineage& lineage, const DeltaFile& delta) {
  return delta.sequence && *delta.sequence <= std::ssize(lineage.checksums) &&
         lineage.checksums[*delta.sequence - 1] == delta.checksum;
}

absl::StatusOr<Regrafted> TakeDelta(const Regrafted& model, const DeltaFile& delta,
                                    const Serializer& serializer, uint64_t max_bytes) {
  if (!model.module->options().device.is_cpu()) {
    return absl::UnimplementedError(
        "a model on a GPU takes no deltas; fold them in with `regraft apply`, and load the result");
  }
  Lineage lineage = *model.lineage;
  ABSL_RETURN_IF_ERROR(CheckFollows(delta, lineage));
  const WeightNames names(model.module->program(), lineage);
  ABSL_ASSIGN_OR_RETURN(const std::vector<Change> changes,
                        MatchChanges(delta.tensors, names, lineage.ignored_weights));
  ABSL_ASSIGN_OR_RETURN(const Prepared prepared, Prepare(changes, lineage));
  ABSL_RETURN_IF_ERROR(CheckRoom(prepared.tables, lineage.revision.overlay_bytes, max_bytes));

  Regrafted next = model;
  if (!prepared.buffers.empty()) {
    ABSL_ASSIGN_OR_RETURN(next.module, Replan(*model.module, prepared.buffers, serializer));
  }
  // Last, since an overlay is cheap to extend only once.
  for (const TableChange& change : prepared.tables) ABSL_RETURN_IF_ERROR(Overlay(change, lineage));
  next.report.answers_outdated |= !prepared.tables.empty() || !prepared.buffers.empty();
  if (delta.sequence) {
    lineage.revision.sequence = *delta.sequence;
    lineage.checksums.push_back(delta.checksum);
  }
  lineage.aliases = names.aliases();
  lineage.constants.clear();
  lineage.lacks_names = false;
  lineage.has_deltas = true;
  next.lineage = std::make_shared<const Lineage>(std::move(lineage));
  return next;
}

}  // namespace regraft::swap
