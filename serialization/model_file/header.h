#ifndef REGRAFT_SERIALIZATION_MODEL_FILE_HEADER_H_
#define REGRAFT_SERIALIZATION_MODEL_FILE_HEADER_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "regraft/graph/ir/graph.h"
#include "regraft/graph/ir/signature.h"

// A `.regraft` file's header as plain data. serialization/schema/model.capnp explains the fields.
namespace regraft::model_file {

struct Block {
  uint64_t offset = 0;
  uint64_t size = 0;
  uint32_t checksum = 0;
};

struct TensorEntry {
  std::string dtype;
  std::vector<int64_t> sizes;
  std::vector<int64_t> strides;
  uint32_t block = 0;
  uint64_t offset = 0;
};

struct ModuleEntry {
  std::string name;
  std::string type_name;
  std::optional<std::string> metadata;
  std::map<std::string, uint32_t> buffers;  // Indices of tensors.
  std::vector<ModuleEntry> children;
};

struct Report {
  uint64_t exported_nodes = 0;
  std::vector<std::string> passes;
  std::map<std::string, std::string> not_swapped;
  std::vector<std::string> warnings;
  bool requantized = false;
};

struct Findings {
  std::optional<std::string> padding_fault;
  std::optional<double> pooling_error;
};

struct Example {
  std::string request;
  std::string answer;
};

struct Alias {
  std::string target;
  bool is_part = false;
};

using Aliases = std::map<std::string, Alias, std::less<>>;

struct Lineage {
  std::string identity;
  int64_t sequence = 0;
  Aliases aliases;
  std::vector<uint32_t> checksums;
};

struct SharedRows {
  struct Patches {
    std::string store_key;
    std::vector<std::pair<std::string, int64_t>> parts;  // Each one's key and its number of rows.
    uint32_t places = 0;
  };

  std::string user;
  std::vector<Patches> patches;
};

struct Header {
  ir::Graph graph;
  ir::Interface interface;
  ModuleEntry root;
  std::vector<TensorEntry> tensors;
  std::vector<Block> blocks;
  Report report;
  std::vector<Example> examples;
  Findings findings;
  bool weights_supplied = false;
  bool examples_outdated = false;
  std::optional<Lineage> lineage;
  std::optional<SharedRows> shared_rows;
  std::optional<std::string> version;
  std::map<std::string, std::string> labels;
};

// The header as a Cap'n Proto message, whose size does not depend on the blocks' fields.
absl::StatusOr<std::string> EncodeHeader(const Header& header);

// Takes any bytes. In the result the graph is verified and every index is in range; whether the
// blocks fit the file, and the tensors their blocks, is for the caller to check.
absl::StatusOr<Header> DecodeHeader(std::string_view bytes);

}  // namespace regraft::model_file

#endif  // REGRAFT_SERIALIZATION_MODEL_FILE_HEADER_H_
