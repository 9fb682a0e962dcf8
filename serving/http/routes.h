#ifndef REGRAFT_SERVING_HTTP_ROUTES_H_
#define REGRAFT_SERVING_HTTP_ROUTES_H_

#include <cstddef>

#include "regraft/serving/http/messages.h"
#include "regraft/serving/service/service.h"

namespace regraft::serving::http {

// Answers the routes of docs/server.md.
void Route(Service& service, size_t max_body, Request request, Respond respond);

}  // namespace regraft::serving::http

#endif  // REGRAFT_SERVING_HTTP_ROUTES_H_
