#ifndef REGRAFT_SWAP_DELTAS_LINEAGE_H_
#define REGRAFT_SWAP_DELTAS_LINEAGE_H_

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "regraft/serialization/model_file/header.h"
#include "regraft/sparse/embedding/patched_store.h"
#include "regraft/sparse/embedding/row_updates.h"
#include "regraft/swap/revision.h"

namespace regraft::swap {

// What a model needs in order to take deltas, and what it has from those that it took.
struct Lineage {
  Revision revision;
  std::vector<uint32_t> checksums;  // Of the numbered deltas, from the first.

  // See WeightNames. The other two matter only until it has completed the aliases.
  model_file::Aliases aliases;
  std::set<std::string> constants;  // An export's.
  bool lacks_names = false;         // Whether its file was written without aliases.

  // From the file, if deltas were folded into it. See SharedRows in model.capnp.
  std::string store_user;
  PatchesByKey patches;

  // Since the load.
  bool has_deltas = false;
  RowUpdates updates;
  std::set<std::string> copied_weights;
  std::set<std::string> ignored_weights;
};

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_DELTAS_LINEAGE_H_
