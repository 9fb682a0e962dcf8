#ifndef REGRAFT_SERIALIZATION_PT2_GRAPH_READER_H_
#define REGRAFT_SERIALIZATION_PT2_GRAPH_READER_H_

#include <optional>
#include <string>
#include <string_view>

#include "regraft/graph/ir/graph.h"
#include "regraft/serialization/json/json_reader.h"

// Reads the parts of torch's export schema that describe a graph. Errors go to the JSON document.
namespace regraft::pt2 {

// A `Graph`. The top graph comes with its `GraphSignature`, and then loses its effect tokens, its
// None inputs and outputs, and the outputs that are not the user's.
ir::Graph ReadGraph(const Json& json, std::optional<Json> signature = std::nullopt);

// The name of the value that an `Argument` refers to, if it is a single one.
std::optional<std::string> ReadValueName(const Json& argument);

// An `Argument` that refers to no value.
ir::Argument ReadConstant(const Json& argument);

// torch's name for a `ScalarType`, such as "float32".
std::string_view ReadDType(const Json& json);

}  // namespace regraft::pt2

#endif  // REGRAFT_SERIALIZATION_PT2_GRAPH_READER_H_
