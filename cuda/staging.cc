#include "regraft/cuda/staging.h"

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>

#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "regraft/cuda/kernels/grid.h"

namespace regraft::cuda {

void Staging::Add(Piece piece) {
  piece.offset = RoundUp(bytes_, kVectorBytes);
  bytes_ = piece.offset + piece.bytes;
  pieces_.push_back(piece);
}

void Staging::AddErrorRecord(ErrorRecord** on_device) {
  static constexpr ErrorRecord kNoErrors[1];
  Add(kNoErrors, on_device);
}

absl::StatusOr<Buffer> Staging::Upload(Stream& stream) const {
  ABSL_ASSIGN_OR_RETURN(Buffer buffer, stream.Allocate(bytes_));
  for (const Piece& piece : pieces_) piece.point(piece.pointer, buffer.get() + piece.offset);
  ABSL_RETURN_IF_ERROR(stream.Upload(buffer.get(), bytes_, [&](std::byte* host) {
    for (const Piece& piece : pieces_) {
      if (piece.bytes > 0) std::memcpy(host + piece.offset, piece.source, piece.bytes);
    }
  }));
  return buffer;
}

absl::StatusOr<std::optional<int64_t>> ReadErrorRecord(const ErrorRecord* record, Stream& stream) {
  ErrorRecord copy;
  ABSL_RETURN_IF_ERROR(stream.Download(record, sizeof(copy), &copy));
  if (copy.first_place == ErrorRecord::kNone) return std::nullopt;
  return copy.first_place;
}

}  // namespace regraft::cuda
