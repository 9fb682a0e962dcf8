#include "regraft/serialization/model_file/reader.h"

#include <cstring>
#include <string>

#include "absl/crc/crc32c.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "regraft/serialization/model_file/preamble.h"

namespace regraft::model_file {
namespace {

constexpr std::string_view kCure = "; copy or convert it again";

absl::Status Damaged(std::string_view how) {
  return absl::DataLossError(absl::StrCat("the file is damaged: ", how, kCure));
}

absl::StatusOr<SharedBytes> Part(const SharedBytes& file, uint64_t offset, uint64_t size) {
  ABSL_ASSIGN_OR_RETURN(SharedBytes part, file.Slice(offset, size), _.SetAppend() << kCure);
  return part;
}

absl::StatusOr<Preamble> ReadPreamble(const SharedBytes& file) {
  if (!HasMagic(file.bytes)) return absl::InvalidArgumentError("this is not a .regraft file");
  ABSL_ASSIGN_OR_RETURN(const SharedBytes start, Part(file, 0, sizeof(Preamble)));
  Preamble preamble;
  std::memcpy(&preamble, start.bytes.data(), sizeof(preamble));
  if (preamble.version > kFormatVersion) {
    return absl::UnimplementedError(absl::StrCat(
        "the file has format version ", preamble.version, ", and this Regraft reads up to version ",
        kFormatVersion, "; use a newer Regraft, or convert the export again with this one"));
  }
  if (preamble.version == 0 || preamble.header_size > kMaxHeaderBytes) {
    return Damaged("its version or its header's size is impossible");
  }
  return preamble;
}

uint32_t ExtendCrc32c(uint32_t checksum, std::string_view more) {
  return static_cast<uint32_t>(absl::ExtendCrc32c(absl::crc32c_t{checksum}, more));
}

// Gives each block's part the dotted names of its buffers in `module` and below.
void NameBuffers(const Header& header, const ModuleEntry& module, const std::string& prefix,
                 ChecksummedParts& parts) {
  for (const auto& [name, tensor] : module.buffers) {
    parts[header.tensors[tensor].block].names.push_back(prefix + name);
  }
  for (const ModuleEntry& child : module.children) {
    NameBuffers(header, child, absl::StrCat(prefix, child.name, "."), parts);
  }
}

}  // namespace

bool HasMagic(std::string_view file) {
  constexpr Preamble kBlank;
  return file.starts_with(std::string_view(kBlank.magic.data(), kBlank.magic.size()));
}

absl::StatusOr<Contents> Read(const SharedBytes& file) {
  ABSL_ASSIGN_OR_RETURN(const Preamble preamble, ReadPreamble(file));
  ABSL_ASSIGN_OR_RETURN(const SharedBytes header,
                        Part(file, sizeof(preamble), preamble.header_size));
  if (static_cast<uint32_t>(absl::ComputeCrc32c(header.bytes)) != preamble.header_checksum) {
    return Damaged("its header does not match its checksum");
  }
  Contents contents;
  ABSL_ASSIGN_OR_RETURN(contents.header, DecodeHeader(header.bytes),
                        _.SetPrepend() << "the file's header is malformed: ");
  uint64_t end = sizeof(preamble) + preamble.header_size;
  for (const Block& block : contents.header.blocks) {
    if (block.offset < end || block.offset % kBlockAlignment != 0) {
      return Damaged("its tensors overlap or are not aligned");
    }
    ABSL_ASSIGN_OR_RETURN(contents.blocks.emplace_back(), Part(file, block.offset, block.size));
    end = block.offset + block.size;
  }
  return contents;
}

ChecksummedParts ListChecksums(const Contents& contents) {
  ChecksummedParts parts;
  for (size_t i = 0; i < contents.blocks.size(); ++i) {
    parts.push_back({.checksum = contents.header.blocks[i].checksum,
                     .extend = ExtendCrc32c,
                     .mapped = contents.blocks[i]});
  }
  NameBuffers(contents.header, contents.header.root, "", parts);
  if (const auto& shared = contents.header.shared_rows) {
    for (const SharedRows::Patches& patches : shared->patches) {
      parts[contents.header.tensors[patches.places].block].names.push_back("the changed rows of " +
                                                                           patches.store_key);
    }
  }
  return parts;
}

absl::Status VerifyChecksums(const Contents& contents, const CheckedPass::Progress& progress) {
  return CheckedPass(ListChecksums(contents), "the file").Finish(progress);
}

}  // namespace regraft::model_file
