#include "regraft/swap/deltas/delta_file.h"

#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "regraft/serialization/files/safetensors.h"
#include "regraft/serialization/pt2/zip_checksums.h"
#include "regraft/swap/tensor_memory.h"

namespace regraft::swap {
namespace {

absl::Status CheckSum(const std::string& text, uint32_t crc) {
  uint32_t stated = 0;
  if (!absl::SimpleHexAtoi(text, &stated)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "its checksum is '", text, "'; give a CRC-32 in hexadecimal, or leave it out"));
  }
  if (crc == stated) return absl::OkStatus();
  return absl::DataLossError("it is damaged: its checksum is wrong; copy or write it again");
}

}  // namespace

absl::StatusOr<DeltaFile> ReadDelta(const SharedBytes& file) {
  ABSL_ASSIGN_OR_RETURN(Safetensors contents, ReadSafetensors(file),
                        _ << (_.code() == absl::StatusCode::kDataLoss ? "copy it again" : ""));
  DeltaFile delta{.tensors = std::move(contents.tensors)};
  for (const auto& [name, tensor] : delta.tensors)
    delta.checksum = pt2::ExtendCrc32(pt2::ExtendCrc32(delta.checksum, name), MemoryOf(tensor));
  for (const auto& [key, text] : contents.metadata) {
    if (key == "base") delta.base = text;
    if (key == "checksum") {
      ABSL_RETURN_IF_ERROR(CheckSum(text, delta.checksum));
    }
    if (key == "sequence" &&
        (!absl::SimpleAtoi(text, &delta.sequence.emplace()) || *delta.sequence < 1)) {
      return absl::InvalidArgumentError(
          absl::StrCat("its sequence is '", text, "'; number the deltas from 1"));
    }
  }
  return delta;
}

}  // namespace regraft::swap
