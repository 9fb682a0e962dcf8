#ifndef REGRAFT_SERIALIZATION_REQUESTS_REQUEST_PARSER_H_
#define REGRAFT_SERIALIZATION_REQUESTS_REQUEST_PARSER_H_

#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "regraft/graph/runtime/module.h"
#include "regraft/graph/runtime/program.h"

namespace regraft {

// Reads JSON requests, in the forms of docs/cli.md, as the arguments of one program. The program's
// input types decide what an array means, and a number that its type cannot hold is an error.
// Errors name the field. It reuses its buffers, so each thread needs its own.
class RequestParser {
 public:
  explicit RequestParser(const Program& program);
  RequestParser(RequestParser&&) noexcept;
  RequestParser& operator=(RequestParser&&) noexcept;
  ~RequestParser();

  absl::StatusOr<Arguments> Parse(std::string_view json);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace regraft

#endif  // REGRAFT_SERIALIZATION_REQUESTS_REQUEST_PARSER_H_
