#ifndef REGRAFT_SERVING_REPOSITORY_FOLDER_H_
#define REGRAFT_SERVING_REPOSITORY_FOLDER_H_

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"

// What is on the disk.
namespace regraft::serving {

struct ModelSource {
  std::filesystem::path path;  // A folder of models, or one model's file.
  // Only for a file. The name is by default the file's, without its extension.
  std::string name;
  std::filesystem::path config;
};

struct VersionFiles {
  std::string version;
  std::filesystem::path model;   // It may be missing.
  std::filesystem::path deltas;  // A folder, which may be missing too. Empty for one file.
};

struct ModelFiles {
  std::string name;
  std::filesystem::path config;        // Empty if there is none.
  std::vector<VersionFiles> versions;  // The highest first.
};

absl::StatusOr<std::vector<ModelFiles>> ListModels(const std::filesystem::path& folder);

ModelFiles SingleModel(const ModelSource& file);

// The names of the deltas in a folder, in the order in which they are taken. A folder that is
// missing has none.
absl::StatusOr<std::vector<std::string>> ListDeltas(const std::filesystem::path& folder);

// That order, in which a run of digits counts as a number.
bool ComesBefore(const std::string& delta, const std::string& other);

bool IsHigher(std::string_view version, std::string_view than);

// Changes whenever one of the files is written to, replaced, made or removed.
std::string Stamp(absl::Span<const std::filesystem::path> files);

}  // namespace regraft::serving

#endif  // REGRAFT_SERVING_REPOSITORY_FOLDER_H_
