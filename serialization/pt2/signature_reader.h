#ifndef REGRAFT_SERIALIZATION_PT2_SIGNATURE_READER_H_
#define REGRAFT_SERIALIZATION_PT2_SIGNATURE_READER_H_

#include <vector>

#include "absl/status/statusor.h"
#include "regraft/graph/ir/signature.h"
#include "regraft/serialization/json/json_reader.h"

// Reads how a program and its preserved modules are called, from the schema's `GraphModule`.
namespace regraft::pt2 {

// The root's inputs and outputs, without guards.
absl::StatusOr<ir::Interface> ReadInterface(const Json& graph_module);

absl::StatusOr<std::vector<ir::CallSignature>> ReadCallSignatures(const Json& graph_module);

}  // namespace regraft::pt2

#endif  // REGRAFT_SERIALIZATION_PT2_SIGNATURE_READER_H_
