#ifndef REGRAFT_SWAP_DELTAS_TAKE_DELTA_H_
#define REGRAFT_SWAP_DELTAS_TAKE_DELTA_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "regraft/serialization/serializer.h"
#include "regraft/swap/deltas/delta_file.h"
#include "regraft/swap/regraft.h"

namespace regraft::swap {

// Whether this very delta is among the numbered ones that the model has.
bool HasTaken(const Lineage& lineage, const DeltaFile& delta);

// The model after the delta. It has the same module unless a dense weight has changed. `max_bytes`
// bounds the overlay, unless it is 0. May throw what libtorch throws.
absl::StatusOr<Regrafted> TakeDelta(const Regrafted& model, const DeltaFile& delta,
                                    const Serializer& serializer, uint64_t max_bytes);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_DELTAS_TAKE_DELTA_H_
