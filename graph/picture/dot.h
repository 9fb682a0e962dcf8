#ifndef REGRAFT_GRAPH_PICTURE_DOT_H_
#define REGRAFT_GRAPH_PICTURE_DOT_H_

#include <string>

#include "regraft/graph/picture/overview.h"

namespace regraft::picture {

// In Graphviz's language.
std::string ToDot(const Overview& overview);

}  // namespace regraft::picture

#endif  // REGRAFT_GRAPH_PICTURE_DOT_H_
