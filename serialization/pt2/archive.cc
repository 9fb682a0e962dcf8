#include "regraft/serialization/pt2/archive.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "caffe2/serialize/in_memory_adapter.h"
#include "caffe2/serialize/inline_container.h"
#include "regraft/graph/runtime/catch_exceptions.h"
#include "regraft/serialization/pt2/zip_checksums.h"

namespace regraft::pt2 {
namespace {

constexpr std::string_view kHowToSave = "save the model with torch.export.save";

// How much of a ZIP file's end is sure to hold its closing record.
constexpr size_t kTailBytes = 128 << 10;

// In the header that precedes an entry's bytes. Method 0 is no compression.
constexpr size_t kMethodOffset = 8;
constexpr size_t kPathOffset = 30;

constexpr size_t kInflatedPieceBytes = 1 << 20;

absl::Status TooOld() {
  return absl::UnimplementedError(
      "this archive was saved by a torch before 2.9, which pickled the weights; export and save "
      "the model with torch 2.9 or later");
}

absl::Status NotAnExport(std::string_view what, std::string_view cure = kHowToSave) {
  return absl::InvalidArgumentError(
      absl::StrCat("this is ", what, ", not a torch.export archive; ", cure));
}

// Why libtorch could not open or list `file`, which starts like a ZIP file.
absl::Status Diagnose(std::string_view file) {
  const std::string_view tail = file.substr(file.size() - std::min(file.size(), kTailBytes));
  if (!absl::StrContains(tail, "PK\5\6")) {
    return absl::DataLossError("the archive is truncated: its end is missing; copy it again");
  }
  if (absl::StrContains(tail, "serialized_exported_program.json")) return TooOld();
  if (absl::StrContains(tail, "__MACOSX/")) {
    return absl::InvalidArgumentError(
        "the archive was zipped again by macOS, which added the folder __MACOSX; remove that, or "
        "use the original");
  }
  return NotAnExport("a damaged or ordinary ZIP file");
}

}  // namespace

absl::StatusOr<Archive> Archive::Open(SharedBytes file) {
  if (!file.bytes.starts_with("PK")) {
    return NotAnExport(file.bytes.starts_with('\x80') ? "a pickle" : "some other kind of file");
  }
  Archive archive;
  archive.file_ = std::move(file);
  const std::string_view bytes = archive.file_.bytes;
  const absl::Status opened = CatchExceptions([&] {
    archive.zip_ = std::make_shared<caffe2::serialize::PyTorchStreamReader>(
        std::make_shared<caffe2::serialize::MemoryReadAdapter>(bytes.data(), bytes.size()));
    archive.zip_->getAllRecords();  // Throws for an entry outside the one root folder.
    return absl::OkStatus();
  });
  if (!opened.ok()) return Diagnose(bytes);
  ABSL_RETURN_IF_ERROR(CatchExceptions([&] { return archive.FindModel(); }));
  if (archive.Has("byteorder")) {
    ABSL_ASSIGN_OR_RETURN(const SharedBytes order, archive.Read("byteorder"));
    if (order.bytes != "little") return absl::UnimplementedError("the archive is big-endian");
  }
  return archive;
}

absl::Status Archive::FindModel() {
  std::vector<std::string> models;
  bool is_compiled = false;
  for (const std::string& record : zip_->getAllRecords()) {
    is_compiled |= record.starts_with("data/aotinductor/");
    std::string_view name = record;
    if (absl::ConsumePrefix(&name, "models/") && absl::ConsumeSuffix(&name, ".json")) {
      models.emplace_back(name);
    }
  }
  if (models.empty()) {
    if (is_compiled) return NotAnExport("an AOTInductor package");
    if (Has("constants.pkl")) return NotAnExport("a TorchScript file");
    if (Has("serialized_exported_program.json")) return TooOld();
    return NotAnExport(Has("data.pkl") ? "a torch.save file" : "an ordinary ZIP file");
  }
  model_name_ = models.size() == 1 ? models[0] : "model";
  if (!absl::c_linear_search(models, model_name_)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the archive holds several programs (", absl::StrJoin(models, ", "), "); save just one"));
  }
  return Has("data/weights/" + model_name_ + "_weights_config.json") ? absl::OkStatus() : TooOld();
}

bool Archive::Has(const std::string& name) const {
  return CatchExceptions([&]() -> absl::StatusOr<bool> { return zip_->hasRecord(name); })
      .value_or(false);
}

absl::StatusOr<uint64_t> Archive::SizeOf(const std::string& name) const {
  if (!Has(name)) return absl::DataLossError("the archive is damaged: it lacks " + name);
  return CatchExceptions([&]() -> absl::StatusOr<uint64_t> { return zip_->getRecordSize(name); });
}

absl::StatusOr<std::optional<SharedBytes>> Archive::Mapped(const std::string& name) const {
  ABSL_ASSIGN_OR_RETURN(const SharedBytes method,
                        file_.Slice(zip_->getRecordHeaderOffset(name) + kMethodOffset, 2));
  if (method.bytes != std::string_view("\0\0", 2)) return std::nullopt;
  return file_.Slice(zip_->getRecordOffset(name), zip_->getRecordSize(name));
}

absl::StatusOr<SharedBytes> Archive::Read(const std::string& name, size_t alignment) {
  if (const auto found = copies_.find(name); found != copies_.end()) return found->second;
  ABSL_ASSIGN_OR_RETURN(const uint64_t size, SizeOf(name));
  return CatchExceptions([&]() -> absl::StatusOr<SharedBytes> {
    ABSL_ASSIGN_OR_RETURN(const std::optional<SharedBytes> mapped, Mapped(name));
    if (mapped && reinterpret_cast<uintptr_t>(mapped->bytes.data()) % alignment == 0) {
      return *mapped;
    }
    at::DataPtr data = std::get<0>(zip_->getRecord(name));
    const std::string_view bytes(static_cast<const char*>(data.get()), size);
    return copies_[name] = {std::make_shared<at::DataPtr>(std::move(data)), bytes};
  });
}

absl::StatusOr<ChecksummedPart> Archive::PartOf(const std::string& name,
                                                std::string_view path) const {
  // No checksum covers an entry's name, and damage to it would hide an optional entry. So the name
  // in the directory is compared with the one in the entry's own header.
  ABSL_ASSIGN_OR_RETURN(const SharedBytes own_path,
                        file_.Slice(zip_->getRecordHeaderOffset(name) + kPathOffset, path.size()));
  if (!absl::EqualsIgnoreCase(own_path.bytes, path)) {
    return absl::DataLossError(absl::StrCat("the archive is damaged: the entry '", name,
                                            "' has two names; copy it again"));
  }
  ChecksummedPart part{.names = {name}, .extend = ExtendCrc32};
  ABSL_ASSIGN_OR_RETURN(const std::optional<SharedBytes> mapped, Mapped(name));
  if (mapped) {
    part.mapped = *mapped;
    return part;
  }
  part.inflate = [file = file_, zip = zip_, name](absl::FunctionRef<void(std::string_view)> take) {
    return CatchExceptions([&] {
      std::string piece(kInflatedPieceBytes, '\0');
      auto pieces = zip->createChunkReaderIter(name, zip->getRecordSize(name), piece.size());
      while (const size_t size = pieces.next(piece.data())) take({piece.data(), size});
      return absl::OkStatus();
    });
  };
  return part;
}

absl::StatusOr<ChecksummedParts> Archive::ListChecksums() const {
  ABSL_ASSIGN_OR_RETURN(const std::vector<ZipChecksum> entries, ReadZipChecksums(file_.bytes));
  // libtorch ignores case, and does not tell which entry it takes of several with one name.
  std::map<std::string, int> namesakes;
  for (const ZipChecksum& entry : entries) ++namesakes[absl::AsciiStrToLower(entry.path)];
  return CatchExceptions([&]() -> absl::StatusOr<ChecksummedParts> {
    ChecksummedParts parts;
    for (const auto& [path, crc32] : entries) {
      const std::string name(path.substr(path.find('/') + 1));
      if (path.ends_with('/')) continue;
      ABSL_ASSIGN_OR_RETURN(const uint64_t size, SizeOf(name));
      if (size == 0 && crc32 == 0) continue;
      ABSL_ASSIGN_OR_RETURN(parts.emplace_back(), PartOf(name, path));
      // torch writes 0 when it is told to compute none.
      if (crc32 != 0 && namesakes[absl::AsciiStrToLower(path)] == 1) parts.back().checksum = crc32;
    }
    return parts;
  });
}

}  // namespace regraft::pt2
