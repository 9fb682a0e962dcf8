#ifndef REGRAFT_TOOLS_CLI_FLAGS_H_
#define REGRAFT_TOOLS_CLI_FLAGS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "regraft/swap/settings/load_settings.h"
#include "regraft/swap/verify/verify_options.h"

// The command line, parsed. It is plain data, so that the parser compiles without libtorch.
namespace regraft::cli {

struct LoadFlags : swap::LoadSettings {
  std::string model;
  int threads = 0;  // 0 leaves libtorch's default.
};

struct RunFlags {
  std::string input = "-";
  std::string output = "-";
  bool keep_going = false;
  std::optional<std::string> id;  // The field that holds it.
};

struct InspectFlags {
  bool json = false;
  bool graph = false;
  bool graph_json = false;
  bool dot = false;
};

struct ConvertFlags {
  std::string output;
  std::vector<std::string> quantize;  // Each is FORMAT or TABLE=FORMAT.
};

struct PublishFlags : ConvertFlags {
  std::vector<std::string> tables;
  std::optional<uint64_t> min_bytes;
};

struct ApplyFlags : ConvertFlags {};

struct UnpublishFlags {};

using VerifyFlags = swap::VerifyOptions;

// The candidate is LoadFlags::model.
struct CompareFlags {
  std::string reference;
  std::string input;
  int64_t top_k = 10;
  std::optional<double> max_difference;
  std::optional<double> max_mean_difference;
  std::optional<double> min_correlation;
  std::optional<double> min_overlap;
  bool json = false;
};

struct BenchFlags {
  std::string input;  // Empty for generated requests.
  std::vector<int64_t> batches;
  std::pair<int, int> bag_sizes = {1, 1};
  double zipf = 0;
  double seconds = 2;
  int callers = 1;
  bool profile = false;
  bool json = false;
};

}  // namespace regraft::cli

#endif  // REGRAFT_TOOLS_CLI_FLAGS_H_
