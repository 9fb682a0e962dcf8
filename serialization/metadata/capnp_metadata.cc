#include "regraft/serialization/metadata/capnp_metadata.h"

#include <cstdint>
#include <cstring>

#include "absl/functional/function_ref.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "capnp/message.h"
#include "capnp/serialize.h"
#include "regraft/serialization/metadata/capnp_fields.h"
#include "regraft/serialization/schema/modules.capnp.h"

namespace regraft {
namespace {

using Envelope = module_schema::ModuleMetadata;

// The lowest that can express every module so far.
constexpr uint32_t kWrittenVersion = 1;

// A sound message is read about once. Only one whose pointers share targets can be read far more.
constexpr uint64_t kMaxReadsPerWord = 4;

std::string_view View(kj::ArrayPtr<const char> chars) { return {chars.begin(), chars.size()}; }
std::string_view Magic() { return View(module_schema::MAGIC.get().asChars()); }

absl::Status Malformed(std::string_view cause) {
  return absl::InvalidArgumentError(
      absl::StrCat("the metadata is malformed (", cause, "); export the model again"));
}

absl::Status CheckVersion(uint32_t version) {
  if (version == 0) return Malformed("it has no version");
  if (version <= module_schema::CURRENT_VERSION) return absl::OkStatus();
  return absl::UnimplementedError(
      absl::StrCat("the metadata has version ", version, ", but this Regraft reads up to version ",
                   module_schema::CURRENT_VERSION, "; upgrade Regraft"));
}

// Cap'n Proto checks a message as it is read, so its exceptions are caught around all of `read`.
template <typename T>
absl::StatusOr<T> Read(std::string_view bytes,
                       absl::FunctionRef<absl::StatusOr<T>(Envelope::Reader)> read) {
  if (!IsCapnpMetadata(bytes)) return Malformed("it is not in Regraft's envelope");
  bytes.remove_prefix(Magic().size());
  if (bytes.empty() || bytes.size() % sizeof(capnp::word) != 0) return Malformed("it is cut short");
  auto aligned = kj::heapArray<capnp::word>(bytes.size() / sizeof(capnp::word));
  std::memcpy(aligned.asBytes().begin(), bytes.data(), bytes.size());
  try {
    capnp::FlatArrayMessageReader message(
        aligned, {.traversalLimitInWords = kMaxReadsPerWord * aligned.size()});
    if (message.getEnd() != aligned.end()) return Malformed("other bytes follow it");
    const Envelope::Reader envelope = message.getRoot<Envelope>();
    ABSL_RETURN_IF_ERROR(CheckVersion(envelope.getVersion()));
    return read(envelope);
  } catch (const kj::Exception& exception) {
    return Malformed(exception.getDescription().cStr());
  }
}

std::string Write(const std::string& type_name, absl::FunctionRef<void(Envelope::Builder)> write) {
  capnp::MallocMessageBuilder message;
  Envelope::Builder envelope = message.initRoot<Envelope>();
  envelope.setVersion(kWrittenVersion);
  envelope.setTypeName({type_name.c_str(), type_name.size()});
  write(envelope);
  const kj::Array<capnp::word> words = capnp::messageToFlatArray(message);
  return absl::StrCat(Magic(), View(words.asChars()));
}

absl::StatusOr<metadata::Module> ReadModule(Envelope::Reader envelope) {
  ABSL_ASSIGN_OR_RETURN(metadata::Module module, ReadCapnpFields(envelope));
  const std::string_view type_name = View(envelope.getTypeName());
  const auto named = metadata::KindsByTypeName().find(type_name);
  if (named == metadata::KindsByTypeName().end() || named->second.index() != module.index()) {
    return Malformed(absl::StrCat("it names the type '", type_name, "' but has the fields of ",
                                  metadata::TypeOf(module).name));
  }
  return module;
}

}  // namespace

bool IsCapnpMetadata(std::string_view bytes) { return bytes.starts_with(Magic()); }

absl::StatusOr<std::string> CapnpTypeName(std::string_view bytes) {
  return Read<std::string>(
      bytes, [](Envelope::Reader envelope) { return std::string(View(envelope.getTypeName())); });
}

absl::StatusOr<metadata::Module> ReadCapnpMetadata(std::string_view bytes) {
  return Read<metadata::Module>(bytes, ReadModule);
}

std::string WriteCapnpMetadata(const metadata::Module& module) {
  return Write(metadata::TypeOf(module).Qualified(),
               [&](Envelope::Builder envelope) { WriteCapnpFields(module, envelope); });
}

absl::StatusOr<std::string> ReadCapnpOpaque(std::string_view bytes) {
  return Read<std::string>(bytes, [](Envelope::Reader envelope) -> absl::StatusOr<std::string> {
    if (envelope.isOpaque()) return std::string(View(envelope.getOpaque().asChars()));
    return absl::InvalidArgumentError("the metadata holds a sparse module, not opaque bytes");
  });
}

std::string WriteCapnpOpaque(std::string_view type_name, std::string_view payload) {
  return Write(std::string(type_name), [&](Envelope::Builder envelope) {
    envelope.setOpaque(kj::arrayPtr(payload.data(), payload.size()).asBytes());
  });
}

}  // namespace regraft
