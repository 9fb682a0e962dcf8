#ifndef REGRAFT_SERIALIZATION_METADATA_CAPNP_METADATA_H_
#define REGRAFT_SERIALIZATION_METADATA_CAPNP_METADATA_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "regraft/serialization/metadata/module_metadata.h"

// Regraft's own encoding of metadata, which serialization/schema/modules.capnp defines. The readers
// take any bytes at any alignment, and refuse malformed ones and newer versions.
namespace regraft {

// Whether `bytes` claim to be in this encoding.
bool IsCapnpMetadata(std::string_view bytes);

absl::StatusOr<std::string> CapnpTypeName(std::string_view bytes);

absl::StatusOr<metadata::Module> ReadCapnpMetadata(std::string_view bytes);
std::string WriteCapnpMetadata(const metadata::Module& module);

// The same envelope around the bytes of a downstream type.
absl::StatusOr<std::string> ReadCapnpOpaque(std::string_view bytes);
std::string WriteCapnpOpaque(std::string_view type_name, std::string_view payload);

}  // namespace regraft

#endif  // REGRAFT_SERIALIZATION_METADATA_CAPNP_METADATA_H_
