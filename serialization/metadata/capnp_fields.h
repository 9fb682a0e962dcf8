#ifndef REGRAFT_SERIALIZATION_METADATA_CAPNP_FIELDS_H_
#define REGRAFT_SERIALIZATION_METADATA_CAPNP_FIELDS_H_

#include "absl/status/statusor.h"
#include "regraft/serialization/metadata/module_metadata.h"
#include "regraft/serialization/schema/modules.capnp.h"

// Between a description and its member of the envelope's union.
namespace regraft {

// Throws kj::Exception on a malformed message, as Cap'n Proto's accessors do.
absl::StatusOr<metadata::Module> ReadCapnpFields(module_schema::ModuleMetadata::Reader envelope);

void WriteCapnpFields(const metadata::Module& module,
                      module_schema::ModuleMetadata::Builder envelope);

}  // namespace regraft

#endif  // REGRAFT_SERIALIZATION_METADATA_CAPNP_FIELDS_H_
