#ifndef REGRAFT_GRAPH_OPS_EFFECTS_H_
#define REGRAFT_GRAPH_OPS_EFFECTS_H_

#include <string_view>

#include "regraft/graph/ir/graph.h"

// What operators do that their schemas do not say. A target is `namespace.name.overload`.
namespace regraft::ops {

// Whether the call may return a view of any argument.
bool HidesViews(const ir::Node& call);

// Whether the operator may change the running statistics that it is given for `parameter`. It does
// unless an argument for which IsTrainingSwitch holds is false.
bool MayUpdateStatistic(std::string_view target, std::string_view parameter);
bool IsTrainingSwitch(std::string_view parameter);

// Whether the call can tell where its operand lies in its storage.
bool SeesStorage(const ir::Node& node);

// Whether the operator reaches files, the terminal, the network or the process's own machinery, or
// reads memory that nothing has checked. A model may not call it.
bool IsForbidden(std::string_view target);

}  // namespace regraft::ops

#endif  // REGRAFT_GRAPH_OPS_EFFECTS_H_
