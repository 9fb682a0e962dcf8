#ifndef REGRAFT_GRAPH_RUNTIME_TESTING_H_
#define REGRAFT_GRAPH_RUNTIME_TESTING_H_

#include <ostream>

#include "regraft/graph/runtime/value.h"

namespace regraft {

// libtorch claims to print any vector, so GoogleTest needs this to print a list of values.
inline std::ostream& operator<<(std::ostream& out, const Value& value) {
  return out << value.Describe();
}

}  // namespace regraft

#endif  // REGRAFT_GRAPH_RUNTIME_TESTING_H_
