#include "regraft/serialization/model_file/writer.h"

#include <memory>

#include "absl/crc/crc32c.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "regraft/serialization/model_file/atomic_file.h"
#include "regraft/serialization/model_file/preamble.h"

namespace regraft::model_file {
namespace {

constexpr uint64_t kPageBytes = 4096;

// Fails, before the long work starts, on a header that a reader would refuse.
absl::StatusOr<uint64_t> MeasureHeader(const Header& header) {
  ABSL_ASSIGN_OR_RETURN(const std::string bytes, EncodeHeader(header));
  if (bytes.size() > kMaxHeaderBytes) {
    return absl::OutOfRangeError(
        absl::StrCat("it has ", bytes.size(), " bytes, and the limit is ", kMaxHeaderBytes));
  }
  ABSL_RETURN_IF_ERROR(DecodeHeader(bytes).status());
  return bytes.size();
}

// The first offset from `end` on that suits a block. One of many pages starts on a page.
uint64_t PlaceBlock(uint64_t end, uint64_t size) {
  const uint64_t alignment = size >= 16 * kPageBytes ? kPageBytes : kBlockAlignment;
  return (end + alignment - 1) / alignment * alignment;
}

absl::Status WriteBlock(AtomicFile& file, Block& block,
                        absl::FunctionRef<absl::Status(Sink)> produce) {
  uint64_t written = 0;
  absl::crc32c_t checksum{0};
  ABSL_RETURN_IF_ERROR(produce([&](std::string_view bytes) {
    checksum = absl::ExtendCrc32c(checksum, bytes);
    written += bytes.size();
    return file.WriteAt(block.offset + written - bytes.size(), bytes);
  }));
  block.checksum = static_cast<uint32_t>(checksum);
  if (written == block.size) return absl::OkStatus();
  return absl::InternalError(absl::StrCat("a block of ", block.size, " bytes was given ", written));
}

absl::Status WriteHeader(AtomicFile& file, const Header& header, uint64_t measured_size) {
  ABSL_ASSIGN_OR_RETURN(const std::string bytes, EncodeHeader(header));
  if (bytes.size() != measured_size) return absl::InternalError("the header changed its size");
  const Preamble preamble{.version = header.shared_rows ? 2u : 1u,
                          .header_checksum = static_cast<uint32_t>(absl::ComputeCrc32c(bytes)),
                          .header_size = bytes.size()};
  ABSL_RETURN_IF_ERROR(
      file.WriteAt(0, {reinterpret_cast<const char*>(&preamble), sizeof(preamble)}));
  return file.WriteAt(sizeof(preamble), bytes);
}

}  // namespace

absl::StatusOr<uint64_t> Write(const std::string& path, Header header,
                               absl::FunctionRef<absl::Status(size_t block, Sink)> write_block,
                               absl::FunctionRef<absl::Status()> approve) {
  ABSL_ASSIGN_OR_RETURN(const uint64_t header_size, MeasureHeader(header),
                        _.SetPrepend() << "the model does not fit in a header: ");
  ABSL_ASSIGN_OR_RETURN(const std::unique_ptr<AtomicFile> file, AtomicFile::Create(path));
  uint64_t end = sizeof(Preamble) + header_size;
  for (size_t i = 0; i < header.blocks.size(); ++i) {
    Block& block = header.blocks[i];
    block.offset = PlaceBlock(end, block.size);
    ABSL_RETURN_IF_ERROR(WriteBlock(*file, block, [&](Sink sink) { return write_block(i, sink); }));
    end = block.offset + block.size;
  }
  ABSL_RETURN_IF_ERROR(approve());
  ABSL_RETURN_IF_ERROR(WriteHeader(*file, header, header_size));
  ABSL_RETURN_IF_ERROR(file->Commit(end));
  return end;
}

}  // namespace regraft::model_file
