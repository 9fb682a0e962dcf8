#ifndef REGRAFT_SWAP_SAVE_OPTIONS_H_
#define REGRAFT_SWAP_SAVE_OPTIONS_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <set>
#include "regraft/sparse/kernels/row_format.h"  // IWYU pragma: export

namespace regraft {

class RowStore;
class Serializer;

// Serializers for modules of your own, by Module::type_name().
using Serializers = std::map<std::string, std::shared_ptr<const Serializer>>;

struct SaveProgress {
  std::string_view weight;  // The one being written.
  uint64_t bytes_written = 0;
  uint64_t bytes_total = 0;
};

// Which tables go to a store, and not into the file. Their keys there are made from the whole
// model, so one version never touches another's rows, and publishing one again writes the same.
struct PublishOptions {
  std::shared_ptr<RowStore> store;  // Null publishes nothing.
  // Those so named, as in `quantize_tables`, and those of at least this size in their new format.
  // With neither, every table that can be.
  std::set<std::string> tables;
  std::optional<uint64_t> min_bytes;
};

struct SaveOptions {
  // The format for every table that can be converted. The report says which could not.
  std::optional<RowFormat> quantize;
  // Formats for single tables, which win over that. A key is a table's name, or its lookup's path,
  // a dot and its name. One that names no table that can be converted is an error.
  std::map<std::string, RowFormat> quantize_tables;
  PublishOptions publish;
  Serializers serializers;
  // Called on the saving thread, every few megabytes.
  std::function<void(const SaveProgress&)> progress;
};

// How far a table's converted elements are from its old ones.
struct QuantizingError {
  double max_absolute = 0;
  double relative = 0;  // The 2-norm of the differences over that of the old elements.
};

struct SaveReport {
  struct ConvertedTable {
    std::vector<std::string> names;  // As "path.name". Tables that share their rows have several.
    RowFormat from;
    RowFormat to;
    uint64_t bytes_before = 0;
    uint64_t bytes_after = 0;
    QuantizingError error;
    bool published = false;  // Its format may then be unchanged.
  };

  // Of all the weights, counting shared ones once. The second leaves out what was published.
  uint64_t bytes_before = 0;
  uint64_t bytes_after = 0;
  uint64_t file_bytes = 0;
  std::vector<ConvertedTable> converted;
  std::map<std::string, std::string> not_converted;  // For a table that was to be, why it is not.
};

}  // namespace regraft

#endif  // REGRAFT_SWAP_SAVE_OPTIONS_H_
