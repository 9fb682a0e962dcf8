#ifndef REGRAFT_SWAP_LOWERING_PAD_OPTIONS_H_
#define REGRAFT_SWAP_LOWERING_PAD_OPTIONS_H_

#include <cstdint>
#include <optional>

namespace regraft {

struct PadOptions {
  // The batch size that every request is padded to. By default, the one that the export fixed.
  std::optional<int64_t> max_batch;
  // The most ids that one input of a padded request may hold. They are never padded.
  std::optional<int64_t> max_ids;
};

}  // namespace regraft

#endif  // REGRAFT_SWAP_LOWERING_PAD_OPTIONS_H_
