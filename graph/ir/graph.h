#ifndef REGRAFT_GRAPH_IR_GRAPH_H_
#define REGRAFT_GRAPH_IR_GRAPH_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "regraft/graph/ir/argument.h"
#include "regraft/graph/ir/tree_spec.h"
#include "regraft/graph/ir/type.h"

namespace regraft::ir {

class Node;

// One call of one module, as it was traced.
struct ModuleCall {
  std::string path;  // Python's dotted name. The root's is empty.
  std::string type;  // The qualified class name.
  int index = 0;     // How many calls of this module came before.
  bool operator==(const ModuleCall&) const = default;
};

// Annotations for a back end. The entries are constants.
using LoweringInfo = std::map<std::string, Argument, std::less<>>;

enum class NodeKind {
  kInput,       // One leaf of the graph's inputs. An argument is a constant that it must equal.
  kAttribute,   // The weight that `target` names.
  kCall,        // The operator that `target` names. Lists among its results are spread out.
  kCallModule,  // The module at the path `target`, with one result.
  kUnflatten,   // Builds the structure `spec` from its arguments, the leaves.
  kFlatten,     // Gives the leaves of its argument, as `spec` has them.
  kOutput,      // The leaves of the graph's result. Always the last node.
};

struct ValueDef {
  std::string name;  // A wish: the graph makes it unique.
  Type type;
};

// Everything that a node is made from.
struct NodeDef {
  NodeKind kind = NodeKind::kCall;
  std::string target;
  std::vector<NamedArgument> arguments;
  std::vector<ValueDef> outputs;
  TreeSpec spec;
  std::vector<ModuleCall> module_stack;  // Outermost first.
  LoweringInfo lowering_info;
};

// One result of one node, which owns it.
class Value {
 public:
  const std::string& name() const { return name_; }
  const Type& type() const { return type_; }
  Node& producer() const { return *producer_; }
  size_t index() const { return index_; }  // Among its producer's outputs.

  // One entry for each use, in no set order. Any change to the graph invalidates the span.
  absl::Span<Node* const> users() const { return users_; }

 private:
  friend class Graph;

  std::string name_;
  Type type_;
  Node* producer_ = nullptr;
  size_t index_ = 0;
  std::vector<Node*> users_;
  std::vector<Argument*> uses_;  // Where each of `users_` holds this value.
  std::vector<std::string> inherited_names_;
};

// Nodes are made, changed and destroyed by their Graph, which keeps the users in step.
class Node {
 public:
  NodeKind kind() const { return def_.kind; }
  const std::string& target() const { return def_.target; }
  const TreeSpec& spec() const { return def_.spec; }
  const std::vector<ModuleCall>& module_stack() const { return def_.module_stack; }
  const LoweringInfo& lowering_info() const { return def_.lowering_info; }
  LoweringInfo& lowering_info() { return def_.lowering_info; }

  bool Calls(std::string_view op) const { return kind() == NodeKind::kCall && target() == op; }

  const std::vector<NamedArgument>& arguments() const { return def_.arguments; }
  // None if there is no such argument, as when an export leaves out a default.
  const Argument& argument(std::string_view name) const;
  const Argument& argument(size_t position) const;

  // The values and the subgraphs among the arguments, in order, repeats included.
  std::vector<Value*> Operands() const;
  std::vector<Graph*> Subgraphs() const;

  absl::Span<Value* const> outputs() const { return outputs_; }
  Value* output(size_t index = 0) const { return outputs_[index]; }

  // In constant time. Both must be in one graph.
  bool IsBefore(const Node& other) const { return order_ < other.order_; }

  // What would make a copy of this node. The copy shares its subgraphs.
  NodeDef ToDef() const;

 private:
  friend class Graph;

  NodeDef def_;  // Its outputs have moved into `values_`.
  std::unique_ptr<Value[]> values_;
  std::vector<Value*> outputs_;
  uint64_t order_ = 0;
  uint32_t slot_ = 0;
};

// A flat graph in SSA form, with its nodes in the order in which they run. Pointers to nodes and
// values stay valid until the node is erased, even if the graph is moved.
class Graph {
 public:
  Graph() = default;
  Graph(Graph&&) = default;
  Graph& operator=(Graph&&) = default;

  // A deep copy.
  Graph Clone() const;

  size_t size() const { return slots_.empty() ? 0 : slots_.size() - 1 - erased_; }

  // Snapshots, so that a pass may insert nodes, or erase the current one, as it goes.
  std::vector<Node*> Nodes();
  std::vector<const Node*> Nodes() const;

  std::vector<Value*> Inputs() const;
  // The graph must have been given its output node.
  const Node& output_node() const { return *slots_[slots_[kEnd].previous].node; }
  Node& output_node() { return *slots_[slots_[kEnd].previous].node; }

  // The value of that name, or the one that has replaced it, or null. Names are never reused.
  Value* Find(std::string_view name) const;

  Node& Append(NodeDef def);
  Node& InsertBefore(Node& position, NodeDef def);
  Node& InsertAfter(Node& position, NodeDef def);
  void MoveAfter(Node& node, Node& position);

  // Nothing may use the node's outputs.
  void Erase(Node& node);

  void SetArguments(Node& node, std::vector<NamedArgument> arguments);

  // Points the users of `value`, or those that `select` picks, at `replacement`. Find follows.
  void ReplaceUses(Value& value, const Argument& replacement);
  void ReplaceUses(Value& value, const Argument& replacement,
                   absl::FunctionRef<bool(const Node&)> select);

 private:
  // The nodes' order is a ring of these. A list of the nodes themselves would miss the cache at
  // each step, once the graph is large.
  struct Slot {
    std::unique_ptr<Node> node;  // Null at kEnd, and once the node is erased.
    uint32_t previous = 0;
    uint32_t next = 0;
  };
  static constexpr uint32_t kEnd = 0;

  // Enter and remove the uses in one of a node's arguments, each in constant time.
  static void Link(Node& user, Argument& argument);
  static void Unlink(const Argument& argument);

  template <typename NodeType>
  std::vector<NodeType*> ListNodes() const;

  Node& InsertBefore(uint32_t next, NodeDef def);
  void Attach(uint32_t slot, uint32_t next);
  void Detach(uint32_t slot);
  void AssignOrder(uint32_t slot);
  std::string UniqueName(std::string wish);

  std::vector<Slot> slots_;  // Empty until there is a node.
  size_t erased_ = 0;
  absl::flat_hash_map<std::string, Value*> by_name_;  // Null once the value is erased.
  size_t next_suffix_ = 1;
};

}  // namespace regraft::ir

#endif  // REGRAFT_GRAPH_IR_GRAPH_H_
