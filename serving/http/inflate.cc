#include "regraft/serving/http/inflate.h"

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "regraft/serving/http/messages.h"

#define ZLIB_CONST
#include "zlib.h"

namespace regraft::serving::http {

absl::StatusOr<std::string> Inflate(std::string_view compressed, size_t limit,
                                    ByteBudget::Hold& hold) {
  constexpr int kEitherHeader = 32;
  z_stream stream = {.next_in = reinterpret_cast<const Bytef*>(compressed.data()),
                     .avail_in = static_cast<uInt>(compressed.size())};
  int outcome = inflateInit2(&stream, MAX_WBITS + kEitherHeader);
  const absl::Cleanup end = [&] { inflateEnd(&stream); };
  std::string body;
  while (outcome == Z_OK) {
    char piece[16 << 10];
    stream.next_out = reinterpret_cast<Bytef*>(piece);
    stream.avail_out = sizeof piece;
    outcome = inflate(&stream, Z_NO_FLUSH);
    ABSL_RETURN_IF_ERROR(AppendToBody({piece, sizeof piece - stream.avail_out}, limit, body, hold))
            .SetPrepend()
        << "once decompressed, ";
  }
  if (outcome == Z_STREAM_END && stream.avail_in == 0) return body;
  return absl::InvalidArgumentError(
      "the body is not one whole stream of gzip or deflate, which its Content-Encoding says it is");
}

}  // namespace regraft::serving::http
