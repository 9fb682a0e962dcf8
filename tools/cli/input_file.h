#ifndef REGRAFT_TOOLS_CLI_INPUT_FILE_H_
#define REGRAFT_TOOLS_CLI_INPUT_FILE_H_

#include <cerrno>
#include <fstream>
#include <iostream>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status_macros.h"
#include "regraft/serialization/requests/request_parser.h"
#include "regraft/serialization/requests/request_stream.h"

namespace regraft::cli {

// A file of requests, or standard input.
class InputFile {
 public:
  // "-" is standard input.
  absl::Status Open(const std::string& path) {
    if (path == "-") return absl::OkStatus();
    place_ = path + ", ";
    file_.open(path, std::ios::binary);
    if (file_) file_.peek();  // A directory opens, but cannot be read.
    return file_.fail() ? absl::ErrnoToStatus(errno, "cannot read " + path) : absl::OkStatus();
  }

  // Hands each request's text and line to `take` as soon as it has been read. An error, of either,
  // names the line.
  absl::Status ForEachText(RequestStream::Lines lines,
                           absl::FunctionRef<absl::Status(std::string_view, size_t)> take) {
    RequestStream requests(file_.is_open() ? file_ : std::cin, lines);
    const auto take_all = [&]() -> absl::Status {
      while (true) {
        ABSL_ASSIGN_OR_RETURN(const std::optional<std::string> text, requests.Next());
        if (!text) return absl::OkStatus();
        ABSL_RETURN_IF_ERROR(take(*text, requests.line()));
      }
    };
    ABSL_RETURN_IF_ERROR(take_all()).SetPrepend() << place_ << "line " << requests.line() << ": ";
    return absl::OkStatus();
  }

  // The same with each request parsed.
  absl::Status ForEach(const Program& program, absl::FunctionRef<absl::Status(Arguments)> take) {
    RequestParser parser(program);
    const auto parse = [&](std::string_view text, size_t) -> absl::Status {
      ABSL_ASSIGN_OR_RETURN(Arguments arguments, parser.Parse(text));
      return take(std::move(arguments));
    };
    return ForEachText(RequestStream::Lines::kSeveral, parse);
  }

 private:
  std::ifstream file_;
  std::string place_;
};

}  // namespace regraft::cli

#endif  // REGRAFT_TOOLS_CLI_INPUT_FILE_H_
