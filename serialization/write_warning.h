#ifndef REGRAFT_SERIALIZATION_WRITE_WARNING_H_
#define REGRAFT_SERIALIZATION_WRITE_WARNING_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"

namespace regraft {

// Adds the warning of a weight that a model writes to, in place or as a decomposed graph's result.
inline void WarnOfWrite(std::string_view weight, std::vector<std::string>& warnings) {
  // FBGEMM counts bad ids there, and never reads the count.
  if (weight.ends_with("bounds_check_warning")) return;
  warnings.push_back(absl::StrCat("the model writes to '", weight,
                                  "'; every call starts from its exported value"));
}

}  // namespace regraft

#endif  // REGRAFT_SERIALIZATION_WRITE_WARNING_H_
