#include "regraft/serving/repository/folder.h"

#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <string_view>
#include <system_error>
#include <tuple>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace regraft::serving {
namespace {

namespace fs = std::filesystem;

// In order, and without hidden ones.
absl::StatusOr<std::vector<std::string>> Entries(const fs::path& folder,
                                                 bool (*is_wanted)(const fs::directory_entry&)) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::end(entry);
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (!name.starts_with('.') && is_wanted(*entry)) names.push_back(name);
  }
  if (error) return absl::ErrnoToStatus(error.value(), "cannot read " + folder.string());
  std::ranges::sort(names);
  return names;
}

// What cannot be looked at for now must not pass for removed.
bool MayBeFolder(const fs::directory_entry& entry) {
  std::error_code unknown;
  return entry.is_directory(unknown) ||
         (unknown && unknown != std::errc::no_such_file_or_directory);
}

bool IsThere(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

// Orders numbers of any length by their value.
std::tuple<size_t, std::string_view> Magnitude(std::string_view digits) {
  while (digits.starts_with('0')) digits.remove_prefix(1);
  return {digits.size(), digits};
}

std::vector<VersionFiles> ListVersions(const fs::path& folder) {
  std::vector<VersionFiles> versions;
  for (const std::string& name :
       Entries(folder, MayBeFolder).value_or(std::vector<std::string>())) {
    if (!std::ranges::all_of(name, absl::ascii_isdigit)) continue;
    const fs::path converted = folder / name / "model.regraft";
    versions.push_back({name, IsThere(converted) ? converted : folder / name / "model.pt2",
                        folder / name / "deltas"});
  }
  std::ranges::stable_sort(versions, IsHigher, &VersionFiles::version);
  return versions;
}

}  // namespace

absl::StatusOr<std::vector<ModelFiles>> ListModels(const fs::path& folder) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> names, Entries(folder, MayBeFolder));
  std::vector<ModelFiles> models;
  for (const std::string& name : names) {
    const fs::path config = folder / name / "config.json";
    models.push_back({name, IsThere(config) ? config : "", ListVersions(folder / name)});
  }
  return models;
}

ModelFiles SingleModel(const ModelSource& file) {
  return {
      file.name.empty() ? file.path.stem().string() : file.name, file.config, {{"1", file.path}}};
}

absl::StatusOr<std::vector<std::string>> ListDeltas(const fs::path& folder) {
  absl::StatusOr<std::vector<std::string>> names = Entries(
      folder,
      [](const fs::directory_entry& entry) { return entry.path().extension() == ".safetensors"; });
  if (absl::IsNotFound(names.status())) return std::vector<std::string>();
  if (names.ok()) std::ranges::sort(*names, ComesBefore);
  return names;
}

bool ComesBefore(const std::string& delta, const std::string& other) {
  return strverscmp(delta.c_str(), other.c_str()) < 0;
}

bool IsHigher(std::string_view version, std::string_view than) {
  return Magnitude(version) > Magnitude(than);
}

std::string Stamp(absl::Span<const fs::path> files) {
  std::string stamp;
  for (const fs::path& file : files) {
    struct stat facts = {};
    if (stat(file.c_str(), &facts) != 0) facts = {};
    absl::StrAppend(&stamp, facts.st_dev, ":", facts.st_ino, ":", facts.st_size, ":",
                    facts.st_ctim.tv_sec, ".", facts.st_ctim.tv_nsec, ";");
  }
  return stamp;
}

}  // namespace regraft::serving
