#ifndef REGRAFT_GRAPH_RUNTIME_EXTENSIONS_H_
#define REGRAFT_GRAPH_RUNTIME_EXTENSIONS_H_

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "regraft/graph/ir/tree_spec.h"
#include "regraft/graph/ir/type.h"
#include "regraft/graph/runtime/value.h"

namespace regraft {

// Builds and takes apart one kind of object, for one spec whose children are all leaves or none.
class Container {
 public:
  virtual ~Container() = default;

  // `leaves` has one entry for each of the spec's leaves.
  virtual absl::StatusOr<Value> Unflatten(absl::Span<const Value> leaves) const = 0;

  // Appends the leaves that the spec has, rearranging the object to fit it where that is possible.
  virtual absl::Status Flatten(const Value& object, Value::List& leaves) const = 0;

  // Completes "'features' is ..." with the sizes that a user would look at.
  virtual std::string Describe(const Value& object) const { return object.Describe(); }
};

// What the runtime needs to be told about the world above it.
struct Extensions {
  using ContainerFactory =
      std::function<absl::StatusOr<std::unique_ptr<const Container>>(const ir::TreeSpec&)>;

  // By TreeSpec::type.
  std::map<std::string, ContainerFactory, std::less<>> containers;
  // Looks up the operators of one namespace in another.
  std::map<std::string, std::string, std::less<>> operator_namespaces;
  // For messages, the sizes by which users know a container, given its spec and its leaves' types.
  // Each has the words that come before the input's name, such as "the batch size of". May be null.
  std::function<std::vector<std::pair<ir::SizeExpr, std::string>>(const ir::TreeSpec&,
                                                                  absl::Span<const ir::Type>)>
      container_sizes;
};

}  // namespace regraft

#endif  // REGRAFT_GRAPH_RUNTIME_EXTENSIONS_H_
