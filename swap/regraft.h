#ifndef REGRAFT_SWAP_REGRAFT_H_
#define REGRAFT_SWAP_REGRAFT_H_

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "regraft/graph/runtime/graph_module.h"
#include "regraft/graph/runtime/program.h"
#include "regraft/serialization/serializer.h"
#include "regraft/sparse/embedding/table_config.h"

namespace regraft {

namespace swap {
struct Lineage;
}

// Makes a module of your own from the stand-in that holds the traced one's weights.
using ModuleFactory = std::function<absl::StatusOr<ModulePtr>(const Module& stand_in)>;

struct RegraftOptions {
  // Modules to run in place of those at these paths, whose call signatures the export preserved.
  std::map<std::string, ModuleFactory> replacements;
  // For the lookups that are raised from a plain trace. Rebuilt ones get theirs from the
  // serializer, except for the device, on which the whole model runs.
  LookupOptions lookup;
  std::vector<std::string> disabled_passes;
  DenseOptions dense;
};

// What became of an export, besides what its graph shows.
struct RegraftReport {
  size_t exported_nodes = 0;                       // Calls of operators.
  std::vector<std::string> passes;                 // Those that changed the graph.
  std::map<std::string, std::string> not_swapped;  // For a module's path, why it runs as traced.
  std::vector<std::string> warnings;
  bool requantized = false;  // Whether saving has changed a table's format since the export.
  // Whether weights that the export left out came from a file, which need not be the export's own.
  bool weights_supplied = false;
  // Whether weights have changed since the export, so that the stored answers do not hold.
  bool answers_outdated = false;
};

struct Regrafted {
  std::shared_ptr<const GraphModule> module;
  RegraftReport report;
  std::vector<StoredRequest> stored_requests;
  ExportFindings findings;
  std::shared_ptr<const SourceChecksums> checksums;  // Saving checks them. May be null.
  Labels labels;
  std::shared_ptr<const swap::Lineage> lineage;  // For deltas. May be null, except in a Model.
};

// Rebuilds the export's modules with `serializer`, unlifts the graph, swaps the modules in for
// their traced nodes and simplifies what is left. The result is a callable module tree with
// Python's paths and weight names.
absl::StatusOr<Regrafted> Regraft(ExportedProgram exported, const Serializer& serializer,
                                  const RegraftOptions& options = {});

}  // namespace regraft

#endif  // REGRAFT_SWAP_REGRAFT_H_
