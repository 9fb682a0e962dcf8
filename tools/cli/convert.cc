// The commands that write a `.regraft` file, and the one that undoes publishing.

#include <csignal>
#include <iostream>
#include <sstream>
#include <vector>

#include "absl/status/status_macros.h"
#include "regraft/swap/file/published_rows.h"
#include "regraft/swap/model_internals.h"
#include "regraft/swap/settings/load_options.h"
#include "regraft/swap/verify/replay.h"
#include "regraft/tools/cli/commands.h"
#include "regraft/tools/cli/flag_names.h"
#include "regraft/tools/cli/load.h"
#include "regraft/tools/cli/overwriting.h"
#include "regraft/tools/cli/quantize_flag.h"
#include "regraft/tools/cli/save_messages.h"

namespace regraft::cli {
namespace {

// Once tables are quantized, `verify` cannot tell what that cost from what other weights did.
void WarnOfOtherWeights(const Model& model) {
  if (model.stored_requests().empty()) return;
  std::ostringstream unused;
  if (model.report().answers_outdated) {
    std::cerr << "regraft: warning: --weights changed the weights, so the stored answers are "
                 "outdated and `verify` will not compare them; export again for new ones\n";
  }
  if (const absl::Status status = swap::Replay(model, {}, unused).status(); !status.ok()) {
    std::cerr << "regraft: warning: `verify` fails even before converting: "
              << WithFlagNames(status.message()) << '\n';
  }
}

absl::Status Save(LoadFlags load, const ConvertFlags& flags, PublishOptions publish) {
  if (load.bad_ids != LoadFlags().bad_ids || load.pad) {
    return absl::InvalidArgumentError(
        "--bad-ids and --pad are not stored in the file; give them to the command that runs it");
  }
  ABSL_RETURN_IF_ERROR(CheckOverwritesNone("OUT", flags.output, load.deltas));
  // A converted file still has its tables, and so may take its input's place.
  ABSL_RETURN_IF_ERROR(
      CheckOverwritesNone("OUT", flags.output, {load.weights, publish.store ? load.model : ""}));
  std::signal(SIGXFSZ, SIG_IGN);  // A limit on file sizes then gives a message, not a core dump.
  ABSL_ASSIGN_OR_RETURN(SaveOptions options, ParseQuantizeFlags(flags.quantize));
  options.publish = std::move(publish);
  options.progress = ProgressPrinter();
  // Folding is the cure for an overlay that has reached its bound.
  load.max_overlay_bytes = load.max_overlay_bytes.value_or(0);
  const bool may_patch = load.store && !load.deltas.empty();
  ABSL_ASSIGN_OR_RETURN(const Model model, Load(load, may_patch ? nullptr : NoStore()));
  ABSL_ASSIGN_OR_RETURN(const SaveReport report, model.Save(flags.output, options));
  if (!load.weights.empty() && load.deltas.empty()) WarnOfOtherWeights(model);
  std::cout << ToText(report, flags.output);
  return absl::OkStatus();
}

}  // namespace

absl::Status Convert(const LoadFlags& load, const ConvertFlags& flags) {
  return Save(load, flags, {});
}

absl::Status Apply(const LoadFlags& load, const ApplyFlags& flags) { return Save(load, flags, {}); }

absl::Status Publish(const LoadFlags& load, const PublishFlags& flags) {
  ABSL_ASSIGN_OR_RETURN(std::shared_ptr<RowStore> store, swap::Connect(load));
  return Save(load, flags,
              {std::move(store), {flags.tables.begin(), flags.tables.end()}, flags.min_bytes});
}

absl::Status Unpublish(const LoadFlags& load, const UnpublishFlags&) {
  ABSL_ASSIGN_OR_RETURN(const std::shared_ptr<RowStore> store, swap::Connect(load));
  ABSL_ASSIGN_OR_RETURN(const Model model, Load(load, store));
  const std::vector<TableRef> tables = swap::ListPublished(model.module());
  for (const TableRef& ref : tables) {
    ABSL_ASSIGN_OR_RETURN(
        const bool is_shared,
        swap::Unpublish(ref.config.table, swap::ModelInternals::LineageOf(model), *store),
        _.SetPrepend() << "table '" << ref.config.name << "': ");
    std::cout << "Removed " << JoinPath(ref.module_path, ref.config.name)
              << (is_shared ? ", but for the rows that other files need" : "") << std::endl;
  }
  if (!tables.empty()) return absl::OkStatus();
  return absl::InvalidArgumentError(load.model + " has no published tables; name the file that " +
                                    "`publish` wrote");
}

}  // namespace regraft::cli
