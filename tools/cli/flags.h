#ifndef REGRAFT_TOOLS_CLI_FLAGS_H_
#define REGRAFT_TOOLS_CLI_FLAGS_H_

#include <string>
#include <vector>

// The command line, parsed. It is plain data, so that the parser compiles without libtorch.
namespace regraft::cli {

struct LoadFlags {
  std::string model;
  std::string weights;
  int threads = 0;  // 0 leaves libtorch's default.
  std::string tables = "mapped";
  std::string bad_ids = "error";
  std::string device = "cpu";
  std::vector<std::string> disabled_passes;
};

struct RunFlags {
  std::string input = "-";
  std::string output = "-";
};

struct InspectFlags {
  bool json = false;
  bool graph = false;
  bool dot = false;
};

struct ConvertFlags {
  std::string output;
  std::vector<std::string> quantize;  // Each is FORMAT or TABLE=FORMAT.
};

struct VerifyFlags {};

}  // namespace regraft::cli

#endif  // REGRAFT_TOOLS_CLI_FLAGS_H_
