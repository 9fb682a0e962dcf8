#ifndef REGRAFT_SERIALIZATION_REQUESTS_REQUEST_ID_H_
#define REGRAFT_SERIALIZATION_REQUESTS_REQUEST_ID_H_

#include <optional>
#include <string>
#include <string_view>

namespace regraft::request {

// The string or number under `field` of a request, as JSON and exactly as it was written. Nothing
// if there is none, or if the request is too broken to tell.
std::optional<std::string> FindId(std::string_view request, std::string_view field);

}  // namespace regraft::request

#endif  // REGRAFT_SERIALIZATION_REQUESTS_REQUEST_ID_H_
