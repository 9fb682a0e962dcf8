#ifndef REGRAFT_SERVING_HTTP_EXCHANGES_H_
#define REGRAFT_SERVING_HTTP_EXCHANGES_H_

#include <cstddef>
#include <memory>

#include "regraft/serving/http/messages.h"
#include "regraft/serving/service/service.h"

namespace regraft::serving::http {

// A request in the protocol's form, or in the command line's. If it has a `content_encoding`, it is
// decompressed to at most `max_body` bytes.
std::shared_ptr<Exchange> InferExchange(Request request, size_t max_body, Respond respond);
std::shared_ptr<Exchange> RunExchange(Request request, size_t max_body, Respond respond);

}  // namespace regraft::serving::http

#endif  // REGRAFT_SERVING_HTTP_EXCHANGES_H_
