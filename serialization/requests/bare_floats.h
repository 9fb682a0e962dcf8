#ifndef REGRAFT_SERIALIZATION_REQUESTS_BARE_FLOATS_H_
#define REGRAFT_SERIALIZATION_REQUESTS_BARE_FLOATS_H_

#include <string>
#include <string_view>

// A bare float is NaN, Infinity or -Infinity with no quotes. Python's `json.dumps` writes them,
// though they are not JSON.
namespace regraft::request {

// `[NaN, "NaN"]` becomes `["NaN", "NaN"]`.
std::string QuoteBareFloats(std::string_view json);

// `[NaN, "NaN"]` becomes `[0  , "NaN"]`, in which everything else keeps its line and column.
std::string ZeroBareFloats(std::string_view json);

}  // namespace regraft::request

#endif  // REGRAFT_SERIALIZATION_REQUESTS_BARE_FLOATS_H_
