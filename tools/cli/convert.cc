// The commands that write a `.regraft` file, and the one that undoes publishing.

#include <csignal>
#include <iostream>
#include <set>
#include <sstream>

#include "absl/status/status_macros.h"
#include "regraft/swap/modules/tables.h"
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

absl::Status Save(const LoadFlags& load, const ConvertFlags& flags, PublishOptions publish) {
  if (load.bad_ids != LoadFlags().bad_ids || load.pad) {
    return absl::InvalidArgumentError(
        "--bad-ids and --pad are not stored in the file; give them to the command that runs it");
  }
  // A converted file still has its tables, and so may take its input's place.
  ABSL_RETURN_IF_ERROR(
      CheckOverwritesNone("OUT", flags.output, {load.weights, publish.store ? load.model : ""}));
  std::signal(SIGXFSZ, SIG_IGN);  // A limit on file sizes then gives a message, not a core dump.
  ABSL_ASSIGN_OR_RETURN(SaveOptions options, ParseQuantizeFlags(flags.quantize));
  options.publish = std::move(publish);
  options.progress = ProgressPrinter();
  ABSL_ASSIGN_OR_RETURN(const Model model, Load(load, NoStore()));
  ABSL_ASSIGN_OR_RETURN(const SaveReport report, model.Save(flags.output, options));
  if (!load.weights.empty()) WarnOfOtherWeights(model);
  std::cout << ToText(report, flags.output);
  return absl::OkStatus();
}

}  // namespace

absl::Status Convert(const LoadFlags& load, const ConvertFlags& flags) {
  return Save(load, flags, {});
}

absl::Status Publish(const LoadFlags& load, const PublishFlags& flags) {
  ABSL_ASSIGN_OR_RETURN(std::shared_ptr<RowStore> store, swap::Connect(load));
  return Save(load, flags,
              {std::move(store), {flags.tables.begin(), flags.tables.end()}, flags.min_bytes});
}

absl::Status Unpublish(const LoadFlags& load, const UnpublishFlags&) {
  ABSL_ASSIGN_OR_RETURN(const std::shared_ptr<RowStore> store, swap::Connect(load));
  ABSL_ASSIGN_OR_RETURN(const Model model, Load(load, store));
  std::set<std::string> removed;
  for (const TableRef& ref : ListTables(model.module())) {
    const EmbeddingTable& table = ref.config.table;
    if (table.store_key().empty() || !removed.insert(table.store_key()).second) continue;
    ABSL_RETURN_IF_ERROR(store->Erase(table.store_key(), table.rows())).SetPrepend()
        << "table '" << ref.config.name << "': ";
    std::cout << "Removed " << JoinPath(ref.module_path, ref.config.name) << std::endl;
  }
  if (!removed.empty()) return absl::OkStatus();
  return absl::InvalidArgumentError(load.model + " has no published tables; name the file that " +
                                    "`publish` wrote");
}

}  // namespace regraft::cli
