#ifndef REGRAFT_SERVING_REPOSITORY_MODEL_CONFIG_H_
#define REGRAFT_SERVING_REPOSITORY_MODEL_CONFIG_H_

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "regraft/swap/settings/load_settings.h"
#include "regraft/swap/verify/verify_options.h"

namespace regraft::serving {

// A model's `config.json`, which docs/server.md describes. Users store these, so fields are only
// ever added.
struct ModelConfig {
  swap::LoadSettings load = {.tables = "resident"};
  swap::VerifyOptions verify;
  std::optional<int64_t> max_joined_samples;
  std::optional<int64_t> max_small_request;
  std::optional<int64_t> max_waiting;
  int64_t max_inline_us = 500;
  bool allow_reordered_keys = false;
};

absl::StatusOr<ModelConfig> ParseModelConfig(std::string_view json);

// The text of such a file, which is that of no settings if the path is empty.
absl::StatusOr<std::string> ReadModelConfig(const std::filesystem::path& path);

// A message of the library, with each option that it names replaced by the field that sets it.
std::string WithFieldNames(std::string_view message);

}  // namespace regraft::serving

#endif  // REGRAFT_SERVING_REPOSITORY_MODEL_CONFIG_H_
