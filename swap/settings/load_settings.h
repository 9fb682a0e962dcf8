#ifndef REGRAFT_SWAP_SETTINGS_LOAD_SETTINGS_H_
#define REGRAFT_SWAP_SETTINGS_LOAD_SETTINGS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace regraft::swap {

// LoadOptions as people write them, on a command line or in Python: words and numbers, and a URL
// for the store. It is plain data, so that a parser of these compiles without libtorch.
struct LoadSettings {
  std::string weights;
  bool retrained = false;
  std::string tables = "mapped";
  std::string bad_ids = "error";
  std::string device = "cpu";
  std::vector<std::string> disabled_passes;
  bool pad = false;
  std::optional<int64_t> max_batch;
  std::optional<int64_t> max_ids;
  std::optional<uint64_t> max_request_memory;
  std::optional<std::string> store;
  std::optional<uint64_t> store_cache_bytes;
  std::optional<int64_t> store_deadline_ms;
  std::vector<std::string> shared;
  std::string dense = "fp32";
  std::vector<std::string> fp32_modules;
  std::vector<std::string> deltas;
  std::optional<uint64_t> max_overlay_bytes;
};

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_SETTINGS_LOAD_SETTINGS_H_
