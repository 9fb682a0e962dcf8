#ifndef REGRAFT_SERIALIZATION_PT2_MODULE_STACK_H_
#define REGRAFT_SERIALIZATION_PT2_MODULE_STACK_H_

#include <string_view>
#include <vector>

#include "regraft/graph/ir/graph.h"

namespace regraft::pt2 {

// Parses a node's `nn_module_stack`: `key,path,class` for each module, joined by semicolons. A key
// ends in `@1` on a module's second call.
std::vector<ir::ModuleCall> ParseModuleStack(std::string_view text);

// Takes a call number such as `@1` off the end of `name`. Without one, the call is number 0.
int ConsumeCallIndex(std::string_view& name);

}  // namespace regraft::pt2

#endif  // REGRAFT_SERIALIZATION_PT2_MODULE_STACK_H_
