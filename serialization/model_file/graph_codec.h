#ifndef REGRAFT_SERIALIZATION_MODEL_FILE_GRAPH_CODEC_H_
#define REGRAFT_SERIALIZATION_MODEL_FILE_GRAPH_CODEC_H_

#include "absl/status/statusor.h"
#include "regraft/graph/ir/graph.h"
#include "regraft/graph/ir/signature.h"
#include "regraft/serialization/schema/model.capnp.h"

// Between the IR and Cap'n Proto. Like all use of a message, these may throw kj::Exception.
namespace regraft::model_file {

namespace wire = model_schema;

// `graph` must be verified.
void Encode(const ir::Graph& graph, wire::Graph::Builder out);
void Encode(const ir::Interface& interface, wire::Signature::Builder out);

// The results are yet to be verified.
absl::StatusOr<ir::Graph> Decode(wire::Graph::Reader graph);
absl::StatusOr<ir::Interface> Decode(wire::Signature::Reader signature);

}  // namespace regraft::model_file

#endif  // REGRAFT_SERIALIZATION_MODEL_FILE_GRAPH_CODEC_H_
