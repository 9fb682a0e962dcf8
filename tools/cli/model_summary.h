#ifndef REGRAFT_TOOLS_CLI_MODEL_SUMMARY_H_
#define REGRAFT_TOOLS_CLI_MODEL_SUMMARY_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "regraft/graph/runtime/census.h"
#include "regraft/swap/revision.h"
#include "regraft/swap/signature/signature.h"

namespace regraft {
class Model;
}

namespace regraft::cli {

// What `inspect` shows, in either form.
struct ModelSummary {
  struct Table {
    std::string module;
    std::string name;
    int64_t rows;
    int64_t dim;
    std::string format;
    std::string pooling;
    std::vector<std::string> features;
    int64_t bytes;
    bool published;
    const void* memory;  // The same for tables that share their rows.
  };

  struct Swapped {
    std::string path;
    std::string type;
    size_t tables;
  };

  Signature signature;
  std::optional<int64_t> fixed_batch;          // The export's, whether or not requests are padded.
  std::optional<std::string> example_request;  // JSON.
  std::vector<Table> tables;
  std::vector<Swapped> swapped;  // In the order of their first calls.
  std::map<std::string, std::string> not_swapped;
  size_t exported_nodes;
  size_t planned_nodes;
  std::vector<std::string> passes;
  std::vector<std::string> warnings;
  Revision revision;
  Labels labels;
  Census census;
  std::vector<std::string> missing_weights;  // Those that the export left to `--weights`.
};

absl::StatusOr<ModelSummary> Summarize(const Model& model);

std::string ToText(const ModelSummary& summary);
std::string ToJson(const ModelSummary& summary);

// "1.5 GiB".
std::string FormatBytes(int64_t bytes);

}  // namespace regraft::cli

#endif  // REGRAFT_TOOLS_CLI_MODEL_SUMMARY_H_
