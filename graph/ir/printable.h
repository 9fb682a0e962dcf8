#ifndef REGRAFT_GRAPH_IR_PRINTABLE_H_
#define REGRAFT_GRAPH_IR_PRINTABLE_H_

#include <string>
#include <string_view>

namespace regraft::ir {

// A name from a model, for people to read. It stays as it is unless it has a control character or
// is not UTF-8; then it is written with C's escapes.
std::string Printable(std::string_view name);

}  // namespace regraft::ir

#endif  // REGRAFT_GRAPH_IR_PRINTABLE_H_
