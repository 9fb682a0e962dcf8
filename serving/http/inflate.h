#ifndef REGRAFT_SERVING_HTTP_INFLATE_H_
#define REGRAFT_SERVING_HTTP_INFLATE_H_

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "regraft/serving/service/byte_budget.h"

namespace regraft::serving::http {

// Undoes `gzip` or `deflate`, and stops as soon as the result would pass `limit`.
absl::StatusOr<std::string> Inflate(std::string_view compressed, size_t limit,
                                    ByteBudget::Hold& hold);

}  // namespace regraft::serving::http

#endif  // REGRAFT_SERVING_HTTP_INFLATE_H_
