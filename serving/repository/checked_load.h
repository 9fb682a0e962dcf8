#ifndef REGRAFT_SERVING_REPOSITORY_CHECKED_LOAD_H_
#define REGRAFT_SERVING_REPOSITORY_CHECKED_LOAD_H_

#include <string>

#include "absl/status/statusor.h"
#include "regraft/swap/model.h"
#include "regraft/swap/verify/verify_options.h"

namespace regraft::serving {

struct CheckedModel {
  Model model;
  std::string checksums;  // What was checked, in words.
};

// Loads a model that is fit to serve: its checksums match, its stored requests give their answers,
// and it has been warmed.
absl::StatusOr<CheckedModel> LoadAndCheck(const std::string& path, LoadOptions options,
                                          const swap::VerifyOptions& verify);

}  // namespace regraft::serving

#endif  // REGRAFT_SERVING_REPOSITORY_CHECKED_LOAD_H_
