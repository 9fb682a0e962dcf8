#ifndef REGRAFT_SWAP_SPARSE_EXTENSIONS_H_
#define REGRAFT_SWAP_SPARSE_EXTENSIONS_H_

#include "regraft/graph/runtime/extensions.h"

namespace regraft {

// Tells the runtime of the jagged and keyed tensors, and of our versions of fbgemm's operators.
//
// Flattening makes a keyed jagged tensor fit its spec: the spec's keys are picked by name, and
// lengths, offsets and variable stride are derived or expanded as the spec needs.
const Extensions& SparseExtensions();

}  // namespace regraft

#endif  // REGRAFT_SWAP_SPARSE_EXTENSIONS_H_
