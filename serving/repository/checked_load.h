#ifndef REGRAFT_SERVING_REPOSITORY_CHECKED_LOAD_H_
#define REGRAFT_SERVING_REPOSITORY_CHECKED_LOAD_H_

#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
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

// The model after a delta, held to the same standard.
absl::StatusOr<Model> UpdateAndCheck(const Model& model, const std::string& delta,
                                     const swap::VerifyOptions& verify);

// When to try the same files again. A store may come back, or get its rows; most causes are for
// good.
absl::Time NextTry(const absl::Status& cause);

}  // namespace regraft::serving

#endif  // REGRAFT_SERVING_REPOSITORY_CHECKED_LOAD_H_
