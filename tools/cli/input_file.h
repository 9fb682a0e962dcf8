#ifndef REGRAFT_TOOLS_CLI_INPUT_FILE_H_
#define REGRAFT_TOOLS_CLI_INPUT_FILE_H_

#include <cerrno>
#include <fstream>
#include <iostream>
#include <string>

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

  // Hands each request to `take` as soon as it has been read. An error, of either, names the line.
  absl::Status ForEach(const Program& program, absl::FunctionRef<absl::Status(Arguments)> take) {
    RequestStream requests(file_.is_open() ? file_ : std::cin);
    RequestParser parser(program);
    const auto take_all = [&]() -> absl::Status {
      while (true) {
        ABSL_ASSIGN_OR_RETURN(const std::optional<std::string> text, requests.Next());
        if (!text) return absl::OkStatus();
        ABSL_ASSIGN_OR_RETURN(Arguments arguments, parser.Parse(*text));
        ABSL_RETURN_IF_ERROR(take(std::move(arguments)));
      }
    };
    ABSL_RETURN_IF_ERROR(take_all()).SetPrepend() << place_ << "line " << requests.line() << ": ";
    return absl::OkStatus();
  }

 private:
  std::ifstream file_;
  std::string place_;
};

}  // namespace regraft::cli

#endif  // REGRAFT_TOOLS_CLI_INPUT_FILE_H_
