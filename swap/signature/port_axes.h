#ifndef REGRAFT_SWAP_SIGNATURE_PORT_AXES_H_
#define REGRAFT_SWAP_SIGNATURE_PORT_AXES_H_

#include <string>
#include <vector>

#include "regraft/graph/ir/graph.h"
#include "regraft/swap/signature/batch_choice.h"
#include "regraft/swap/signature/signature.h"
#include "regraft/swap/signature/size_solver.h"

namespace regraft::swap {

// All axes of a tree of ports, as the export has them, and where each belongs in the tree.
struct PortAxes {
  struct Slot {
    const Signature::Port* port;
    Signature::Axis* axis;
    std::string noun;     // Ends the name of a size that first appears here.
    bool is_ids = false;  // Ids or their weights, which are never padded.
    bool may_be_offsets = false;
  };

  std::vector<PlacedSize> sizes;
  std::vector<Slot> slots;  // One for each size.
};

// These fill in `root` but for its axes, and it must then stay where it is. The first also tells
// `solver` how the sizes within a jagged input are related.
PortAxes ListInputs(const ir::Graph& graph, const ir::TreeSpec& spec, Signature::Port& root,
                    SizeSolver& solver);
PortAxes ListOutputs(const ir::Graph& graph, const ir::TreeSpec& spec, Signature::Port& root);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_SIGNATURE_PORT_AXES_H_
