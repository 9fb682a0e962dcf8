#ifndef REGRAFT_TOOLS_VERSION_H_
#define REGRAFT_TOOLS_VERSION_H_

namespace regraft {

inline constexpr char kVersion[] = "0.1.0";  // A test keeps it equal to that of pyproject.toml.

}  // namespace regraft

#endif  // REGRAFT_TOOLS_VERSION_H_
