#ifndef REGRAFT_GRAPH_RUNTIME_PROFILE_H_
#define REGRAFT_GRAPH_RUNTIME_PROFILE_H_

#include <chrono>
#include <cstddef>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"

namespace regraft {

// The time of each step, added up over the calls whose RunOptions name this. They must be calls of
// one model, and one at a time. A subgraph's time counts towards the step that holds it, but
// each kernel of a region has an entry of its own. An entry that starts with "regraft.shared" lists
// values whose samples were equal, so that what follows from them was computed once.
class Profile {
 public:
  struct Entry {
    std::string node;
    std::string module_path;
    std::chrono::nanoseconds time{};
  };

  // In the order in which they first ran.
  const std::vector<Entry>& entries() const { return entries_; }

 private:
  friend class Executor;
  friend class OnceIfSharedKernel;
  friend class RegionKernel;

  // `step` only tells the nodes apart.
  void Add(const void* step, const std::string& node, const std::string& module_path,
           std::chrono::nanoseconds time) {
    const auto [index, is_new] = index_of_.try_emplace(step, entries_.size());
    if (is_new) entries_.push_back({node, module_path});
    entries_[index->second].time += time;
    total_ += time;
  }

  std::vector<Entry> entries_;
  std::chrono::nanoseconds total_{};
  absl::flat_hash_map<const void*, size_t> index_of_;
};

}  // namespace regraft

#endif  // REGRAFT_GRAPH_RUNTIME_PROFILE_H_
