#include "regraft/serialization/model_file/reader.h"

#include <cstring>
#include <set>
#include <string>

#include "absl/crc/crc32c.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "regraft/serialization/model_file/mapped_pages.h"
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

uint32_t Checksum(std::string_view bytes, const MappedPages& pages) {
  constexpr size_t kChunkBytes = 16 << 20;
  absl::crc32c_t checksum{0};
  for (size_t start = 0; start < bytes.size(); start += kChunkBytes) {
    const std::string_view chunk = bytes.substr(start, kChunkBytes);
    checksum = absl::ExtendCrc32c(checksum, chunk);
    pages.Release(chunk);
  }
  return static_cast<uint32_t>(checksum);
}

// Adds the dotted names of the buffers, in `module` and below, that lie in one of `blocks`.
void NameBuffers(const Header& header, const ModuleEntry& module, const std::string& prefix,
                 const std::set<size_t>& blocks, std::vector<std::string>& names) {
  for (const auto& [name, tensor] : module.buffers) {
    if (blocks.contains(header.tensors[tensor].block)) names.push_back(prefix + name);
  }
  for (const ModuleEntry& child : module.children) {
    NameBuffers(header, child, absl::StrCat(prefix, child.name, "."), blocks, names);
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

absl::Status VerifyChecksums(const Contents& contents) {
  const MappedPages pages;
  std::set<size_t> damaged;
  for (size_t i = 0; i < contents.blocks.size(); ++i) {
    if (Checksum(contents.blocks[i].bytes, pages) != contents.header.blocks[i].checksum) {
      damaged.insert(i);
    }
  }
  if (damaged.empty()) return absl::OkStatus();
  std::vector<std::string> names;
  NameBuffers(contents.header, contents.header.root, "", damaged, names);
  return Damaged(absl::StrCat("the checksum is wrong for '", absl::StrJoin(names, "', '"), "'"));
}

}  // namespace regraft::model_file
