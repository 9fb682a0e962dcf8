#ifndef REGRAFT_GRAPH_RUNTIME_PROFILE_H_
#define REGRAFT_GRAPH_RUNTIME_PROFILE_H_

#include <chrono>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"

namespace regraft {

// While one of these lives, it adds up the time of each node that its thread runs. A subgraph's
// time counts towards the node that holds it.
class Profile {
 public:
  struct Entry {
    std::string node;
    std::string module_path;
    std::chrono::nanoseconds time{};
  };

  Profile() : outer_(std::exchange(current_, this)) {}
  Profile(const Profile&) = delete;
  Profile& operator=(const Profile&) = delete;
  ~Profile() { current_ = outer_; }

  // In the order in which they first ran.
  const std::vector<Entry>& entries() const { return entries_; }

 private:
  friend class Executor;

  // `step` only tells the nodes apart.
  void Add(const void* step, const std::string& node, const std::string& module_path,
           std::chrono::nanoseconds time) {
    const auto [index, is_new] = index_of_.try_emplace(step, entries_.size());
    if (is_new) entries_.push_back({node, module_path});
    entries_[index->second].time += time;
  }

  static inline thread_local Profile* current_ = nullptr;

  Profile* outer_;
  std::vector<Entry> entries_;
  absl::flat_hash_map<const void*, size_t> index_of_;
};

}  // namespace regraft

#endif  // REGRAFT_GRAPH_RUNTIME_PROFILE_H_
