#ifndef REGRAFT_GRAPH_IR_ARGUMENT_H_
#define REGRAFT_GRAPH_IR_ARGUMENT_H_

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <variant>
#include <vector>

namespace regraft::ir {

class Graph;
class Value;

// What a node is given: None, a value, a constant, a list of these, or a subgraph. A dtype, layout,
// memory format or device is a string, such as "float32", which the operator's schema interprets.
class Argument {
 public:
  using List = std::vector<Argument>;
  using Subgraph = std::shared_ptr<Graph>;  // Closed: it sees only its own inputs.
  using Variant =
      std::variant<std::monostate, Value*, bool, int64_t, double, std::string, List, Subgraph>;

  // NOLINTBEGIN(google-explicit-constructor)
  Argument() = default;
  Argument(Value* value) : data_(value) {}
  Argument(bool constant) : data_(constant) {}
  Argument(int constant) : data_(int64_t{constant}) {}
  Argument(int64_t constant) : data_(constant) {}
  Argument(double constant) : data_(constant) {}
  Argument(const char* constant) : data_(std::string(constant)) {}
  Argument(std::string constant) : data_(std::move(constant)) {}
  Argument(List items) : data_(std::move(items)) {}
  Argument(Subgraph graph) : data_(std::move(graph)) {}
  Argument(const Value*) = delete;  // It would become a bool.
  // NOLINTEND(google-explicit-constructor)

  bool is_none() const { return data_.index() == 0; }
  const Variant& variant() const { return data_; }
  bool operator==(const Argument& other) const { return data_ == other.data_; }

  // Null unless the argument holds a `T`.
  template <typename T>
  const T* As() const {
    return std::get_if<T>(&data_);
  }
  Value* value() const { return As<Value*>() ? *As<Value*>() : nullptr; }

  // Calls `visit` on everything that is not a list, in order.
  template <typename Visit>
  void ForEachItem(Visit&& visit) const {
    const List* items = As<List>();
    if (!items) return visit(*this);
    for (const Argument& item : *items) item.ForEachItem(visit);
  }

  // A copy with `map(value)` in place of each value.
  template <typename Map>
  Argument MapValues(Map&& map) const {
    if (value()) return map(value());
    const List* items = As<List>();
    if (!items) return *this;
    List mapped;
    mapped.reserve(items->size());
    for (const Argument& item : *items) mapped.push_back(item.MapValues(map));
    return mapped;
  }

 private:
  friend class Graph;

  Variant data_;
  size_t use_ = 0;  // For a value that a graph's node is given, this use's index among its users.
};

struct NamedArgument {
  std::string name;  // Empty for one passed by position.
  Argument argument;
};

}  // namespace regraft::ir

#endif  // REGRAFT_GRAPH_IR_ARGUMENT_H_
