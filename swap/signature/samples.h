#ifndef REGRAFT_SWAP_SIGNATURE_SAMPLES_H_
#define REGRAFT_SWAP_SIGNATURE_SAMPLES_H_

#include <cstdint>

#include "regraft/graph/runtime/module.h"
#include "regraft/swap/signature/signature.h"

namespace regraft::swap {

// How many samples a request has, though some inputs or features may be given once for all. Parts
// that do not fit the signature are passed over, and 1 is the answer if nothing else is.
int64_t CountSamples(const Signature& signature, const Arguments& request);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_SIGNATURE_SAMPLES_H_
