#ifndef REGRAFT_SWAP_REVISION_H_
#define REGRAFT_SWAP_REVISION_H_

#include <cstdint>
#include <string>

namespace regraft {

// How far a model has come from its export.
struct Revision {
  std::string identity;  // The export's, which a delta names as its base.
  int64_t sequence = 0;  // Of the last numbered delta.
  // What deltas have added to memory since the load, as LoadOptions::max_overlay_bytes counts it.
  int64_t overlay_rows = 0;
  uint64_t overlay_bytes = 0;
};

}  // namespace regraft

#endif  // REGRAFT_SWAP_REVISION_H_
