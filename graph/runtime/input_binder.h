#ifndef REGRAFT_GRAPH_RUNTIME_INPUT_BINDER_H_
#define REGRAFT_GRAPH_RUNTIME_INPUT_BINDER_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "regraft/graph/ir/graph.h"
#include "regraft/graph/ir/signature.h"
#include "regraft/graph/ir/size_names.h"
#include "regraft/graph/runtime/module.h"
#include "regraft/graph/runtime/tree_codec.h"

namespace regraft {

// The arguments as a dict, for a function whose parameters are `names`.
absl::StatusOr<Value> ByName(const Arguments& arguments, absl::Span<const std::string> names);

// Turns a request into a graph's inputs, and refuses one for which the trace does not hold: a size
// or constant that differs from the fixed one, sizes that should agree, a guard that fails.
class InputBinder {
 public:
  static absl::StatusOr<InputBinder> Create(const ir::Graph& graph, const ir::Interface& interface,
                                            const Extensions& extensions, ir::SizeNames size_names);

  // As TreeCodec's.
  void KeepRepeatedRows(absl::Span<const bool> keeps) { codec_.KeepRepeatedRows(keeps); }

  absl::StatusOr<Value::List> Bind(const Arguments& arguments) const;

 private:
  // One dimension of one input, or the value of an int.
  struct Size {
    size_t leaf;
    size_t dimension;
    ir::SizeExpr expected;
  };

  struct Constant {
    size_t leaf;
    ir::Argument expected;
  };

  InputBinder(TreeCodec codec, ir::SizeNames size_names)
      : codec_(std::move(codec)), size_names_(std::move(size_names)) {}

  absl::Status CheckSizes(const Value& request, absl::Span<const Value> leaves) const;

  // Describes `leaf`, if any, and the inputs that define the symbols of `condition`.
  absl::Status Mismatch(const Value& request, std::optional<size_t> leaf,
                        const ir::SizeExpr& condition, std::string_view need) const;

  TreeCodec codec_;
  ir::SizeNames size_names_;
  std::vector<std::string> names_;
  std::vector<Constant> constants_;
  std::vector<Size> sizes_;
  absl::flat_hash_map<std::string, size_t>
      definitions_;  // For each symbol, an index into `sizes_`.
  std::vector<ir::SizeExpr> guards_;
  std::optional<int64_t> fixed_batch_;
};

}  // namespace regraft

#endif  // REGRAFT_GRAPH_RUNTIME_INPUT_BINDER_H_
