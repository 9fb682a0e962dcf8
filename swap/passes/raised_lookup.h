#ifndef REGRAFT_SWAP_PASSES_RAISED_LOOKUP_H_
#define REGRAFT_SWAP_PASSES_RAISED_LOOKUP_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "regraft/graph/runtime/program.h"
#include "regraft/sparse/embedding/table_config.h"
#include "regraft/swap/passes/module_call.h"

namespace regraft::swap {

// For a module's path, how many names a pass has tried for the lookups that it adds below it.
using LookupCounts = absl::flat_hash_map<std::string, int>;

// Adds `lookup` to the tree below `owner`, under a name that is free. Gives its path.
std::string AddLookup(Module& root, const std::string& owner, LookupCounts& counts,
                      ModulePtr lookup);

// Collects a lookup that was found by pattern, one column of its result at a time.
class RaisedLookup {
 public:
  // Neighbouring columns with the same rows and pooling share a table, named after `name`.
  void AddColumn(std::string_view name, const EmbeddingTable& table, Pooling pooling,
                 std::string feature);

  // Adds the lookup to the tree below `owner`, and calls it on `features`. `traced` is what it
  // replaces: a value for each column, or one for all of them.
  absl::Status Insert(Program& program, const std::string& owner, LookupCounts& counts,
                      Structure features, std::vector<ir::Value*> traced,
                      const LookupOptions& options) &&;

 private:
  std::vector<TableConfig> tables_;
  absl::flat_hash_set<std::string> last_features_;  // Those of the last table.
  absl::flat_hash_map<std::string, int> name_uses_;
};

// "0", "1" and so on, for features whose names the trace does not hold.
std::vector<std::string> NumberedKeys(size_t count);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_PASSES_RAISED_LOOKUP_H_
