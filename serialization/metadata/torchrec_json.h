#ifndef REGRAFT_SERIALIZATION_METADATA_TORCHREC_JSON_H_
#define REGRAFT_SERIALIZATION_METADATA_TORCHREC_JSON_H_

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "regraft/serialization/metadata/module_metadata.h"

// TorchRec's encoding of metadata: `{"typename": ..., "metadata_dict": {...}}`. It has no version.
// The type name is qualified by its package, or bare in older exports.
namespace regraft {

// Nothing if `bytes` are not in this encoding.
std::optional<std::string> TorchRecJsonTypeName(std::string_view bytes);

absl::StatusOr<metadata::Module> ReadTorchRecJson(std::string_view bytes);

// Fails on a module that TorchRec has no serializer for, and on a quantized table.
absl::StatusOr<std::string> WriteTorchRecJson(const metadata::Module& module);

}  // namespace regraft

#endif  // REGRAFT_SERIALIZATION_METADATA_TORCHREC_JSON_H_
