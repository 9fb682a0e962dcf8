#ifndef REGRAFT_GRAPH_RUNTIME_PROGRAM_H_
#define REGRAFT_GRAPH_RUNTIME_PROGRAM_H_

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "ATen/core/Tensor.h"
#include "regraft/graph/ir/graph.h"
#include "regraft/graph/ir/signature.h"
#include "regraft/graph/runtime/module.h"

namespace regraft {

// A request and the answer that it should get, as the JSON texts of `regraft run`.
struct StoredRequest {
  std::string request;
  std::string answer;
};

// What `regraft.export` found out by running the eager model. A stock export has none of it.
struct ExportFindings {
  // Why padding a smaller batch would change its answer. Empty if it was seen not to.
  std::optional<std::string> padding_fault;
  // How far the stored answers move, as a share of `1 + abs(answer)`, when half-precision tables
  // are pooled without rounding, as Regraft pools them.
  std::optional<double> pooling_error;
};

// What a model's authors call it, as they told `regraft.export`. Regraft only hands it on.
struct Labels {
  std::optional<std::string> version;
  std::map<std::string, std::string> by_name;
};

class SourceChecksums;

// A model as `torch.export` leaves it: one flat graph that takes its weights as inputs.
struct ExportedProgram {
  ir::Graph graph;
  ir::Interface interface;
  // For each input that is no part of a request: its name, and that of the weight it stands for.
  std::map<std::string, std::string> lifted;
  // Parameters, buffers and constants by dotted name. One with no data is on the meta device.
  std::map<std::string, at::Tensor> weights;
  // The weights that were saved as pickles, which are never loaded.
  std::set<std::string> pickled;
  std::vector<ir::CallSignature> signatures;
  std::vector<StoredRequest> stored_requests;
  // What a user should know about how this was read.
  std::vector<std::string> warnings;
  ExportFindings findings;
  // Those of the archive, by which saving tells that a weight is damaged. May be null.
  std::shared_ptr<const SourceChecksums> checksums;
  Labels labels;
};

// A model that is ready to run: a graph that reads weights from a module tree and calls into it.
struct Program {
  ir::Graph graph;
  ir::Interface interface;
  ModulePtr root;
};

}  // namespace regraft

#endif  // REGRAFT_GRAPH_RUNTIME_PROGRAM_H_
