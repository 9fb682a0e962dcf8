#ifndef REGRAFT_SWAP_SIGNATURE_DERIVE_H_
#define REGRAFT_SWAP_SIGNATURE_DERIVE_H_

#include <optional>

#include "regraft/graph/ir/graph.h"
#include "regraft/graph/ir/signature.h"
#include "regraft/swap/lowering/pad_options.h"
#include "regraft/swap/signature/signature.h"

namespace regraft::swap {

// The signature of a program that GraphModule accepts, or with `pad` that of the module which
// PadBatches put around it. It cannot fail: what it cannot work out is left unknown or unbounded.
Signature DeriveSignature(const ir::Graph& graph, const ir::Interface& interface,
                          const std::optional<PadOptions>& pad = std::nullopt);

// A copy of the graph for people to read, whose sizes have the signature's names: `3*batch` in
// place of `s49`. Those that depend on the data keep their symbols.
ir::Graph WithNamedSizes(const ir::Graph& graph, const ir::Interface& interface);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_SIGNATURE_DERIVE_H_
