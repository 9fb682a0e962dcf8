#ifndef REGRAFT_TESTS_FORMAT_STORED_FILES_H_
#define REGRAFT_TESTS_FORMAT_STORED_FILES_H_

#include <filesystem>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "regraft/swap/model.h"
#include "regraft/tests/exports.h"

namespace regraft {

// Loads every file of a folder here, and checks it against the eager answers that it stores.
inline std::vector<Model> ExpectStoredFilesAnswer(const LoadOptions& options = {},
                                                  const std::string& folder = "v1") {
  std::vector<Model> models;
  for (const auto& file : std::filesystem::directory_iterator("tests/format/" + folder)) {
    if (file.is_directory()) continue;
    SCOPED_TRACE(file.path());
    const Model& model = models.emplace_back(Model::Load(file.path(), options).value());
    EXPECT_FALSE(model.stored_requests().empty());
    for (const auto& [request, answer] : model.stored_requests()) {
      ExpectNear(Answer(model, request).value(), answer, 1e-5);
    }
  }
  return models;
}

}  // namespace regraft

#endif  // REGRAFT_TESTS_FORMAT_STORED_FILES_H_
