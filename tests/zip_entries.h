#ifndef REGRAFT_TESTS_ZIP_ENTRIES_H_
#define REGRAFT_TESTS_ZIP_ENTRIES_H_

#include <map>
#include <string>

namespace regraft {

// What a `.pt2` file holds, by name within its root folder, for tests that change an export.
using ZipEntries = std::map<std::string, std::string>;

ZipEntries Unzip(const std::string& path);
std::string Zip(const ZipEntries& entries);

}  // namespace regraft

#endif  // REGRAFT_TESTS_ZIP_ENTRIES_H_
