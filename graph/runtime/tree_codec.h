#ifndef REGRAFT_GRAPH_RUNTIME_TREE_CODEC_H_
#define REGRAFT_GRAPH_RUNTIME_TREE_CODEC_H_

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "regraft/graph/ir/tree_spec.h"
#include "regraft/graph/ir/type.h"
#include "regraft/graph/runtime/extensions.h"
#include "regraft/graph/runtime/value.h"

namespace regraft {

// Flattens and unflattens values by one spec, prepared once. Thread-safe.
class TreeCodec {
 public:
  // `leaf_types`, if given, has the type of each leaf. `name` starts the paths in messages.
  static absl::StatusOr<TreeCodec> Create(const ir::TreeSpec& spec, const Extensions& extensions,
                                          absl::Span<const ir::Type> leaf_types = {},
                                          std::string name = "");

  // Appends `value`'s leaves. A dict's entries are found by name, and others are ignored. A tensor
  // must have its type's rank. It is made contiguous, and cast to its type's dtype unless that
  // would change an integer or drop a fraction.
  absl::Status Flatten(const Value& value, Value::List& leaves) const;

  // Where `keeps` is set, Flatten then leaves a tensor as it is if an axis has a stride of 0.
  // It has an entry for each leaf.
  void KeepRepeatedRows(absl::Span<const bool> keeps);

  // `leaves` has exactly the spec's number. A named tuple becomes a dict of its fields.
  absl::StatusOr<Value> Unflatten(absl::Span<const Value> leaves) const;

  // Names and describes the part of `value` that holds the given leaf. `value` must flatten.
  std::string DescribeLeaf(const Value& value, size_t leaf) const;

  size_t leaf_count() const { return leaf_count_; }

 private:
  enum class Kind { kLeaf, kNone, kList, kDict, kContainer };

  struct LeafType {
    ir::Type::Kind kind;
    at::ScalarType dtype;
    int64_t rank;
    bool keeps_repeated_rows = false;
  };

  absl::Status FlattenChildren(const Value& value, Value::List& leaves) const;
  static absl::Status Conform(const LeafType& type, Value& leaf);
  absl::Status AtPath(const absl::Status& error) const;

  Kind kind_ = Kind::kLeaf;
  std::string path_;
  size_t leaf_count_ = 0;
  std::vector<std::string> keys_;
  std::vector<TreeCodec> children_;
  std::shared_ptr<const Container> container_;
  std::vector<LeafType> leaf_types_;  // Of a leaf or a container.
};

}  // namespace regraft

#endif  // REGRAFT_GRAPH_RUNTIME_TREE_CODEC_H_
