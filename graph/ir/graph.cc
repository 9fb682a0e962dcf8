#include "regraft/graph/ir/graph.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/log/check.h"
#include "absl/strings/str_cat.h"

namespace regraft::ir {
namespace {

// The room between neighbours' order keys, until insertions use it up.
constexpr uint64_t kOrderGap = uint64_t{1} << 32;

const Argument& None() {
  static const absl::NoDestructor<Argument> kNone;
  return *kNone;
}

}  // namespace

const Argument& Node::argument(std::string_view name) const {
  const auto found = std::ranges::find(arguments(), name, &NamedArgument::name);
  return found == arguments().end() ? None() : found->argument;
}

const Argument& Node::argument(size_t position) const {
  return position < arguments().size() ? arguments()[position].argument : None();
}

std::vector<Value*> Node::Operands() const {
  std::vector<Value*> operands;
  for (const NamedArgument& named : arguments()) {
    named.argument.ForEachItem([&](const Argument& item) {
      if (item.value()) operands.push_back(item.value());
    });
  }
  return operands;
}

std::vector<Graph*> Node::Subgraphs() const {
  std::vector<Graph*> subgraphs;
  for (const NamedArgument& named : arguments()) {
    if (const auto* graph = named.argument.As<Argument::Subgraph>()) {
      subgraphs.push_back(graph->get());
    }
  }
  return subgraphs;
}

NodeDef Node::ToDef() const {
  NodeDef def = def_;
  for (const Value* value : outputs_) def.outputs.push_back({value->name(), value->type()});
  return def;
}

Graph Graph::Clone() const {
  Graph copy;
  for (const Node& node : nodes_) {
    NodeDef def = node.ToDef();
    for (auto& [name, argument] : def.arguments) {
      const auto* subgraph = argument.As<Argument::Subgraph>();
      argument = subgraph ? std::make_shared<Graph>((*subgraph)->Clone())
                          : argument.MapValues([&](Value* old) { return copy.Find(old->name()); });
    }
    copy.Append(std::move(def));
  }
  return copy;
}

std::vector<Node*> Graph::Nodes() {
  std::vector<Node*> nodes;
  nodes.reserve(size());
  for (Node& node : nodes_) nodes.push_back(&node);
  return nodes;
}

std::vector<const Node*> Graph::Nodes() const {
  std::vector<const Node*> nodes;
  nodes.reserve(size());
  for (const Node& node : nodes_) nodes.push_back(&node);
  return nodes;
}

std::vector<Value*> Graph::Inputs() const {
  std::vector<Value*> inputs;
  for (const Node& node : nodes_) {
    if (node.kind() == NodeKind::kInput) inputs.push_back(node.output());
  }
  return inputs;
}

Value* Graph::Find(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : found->second;
}

Node& Graph::Append(NodeDef def) { return Insert(nodes_.end(), std::move(def)); }

Node& Graph::InsertBefore(Node& position, NodeDef def) {
  return Insert(position.place_, std::move(def));
}

Node& Graph::InsertAfter(Node& position, NodeDef def) {
  return Insert(std::next(position.place_), std::move(def));
}

void Graph::MoveAfter(Node& node, Node& position) {
  nodes_.splice(std::next(position.place_), nodes_, node.place_);
  AssignOrder(node);
}

void Graph::Erase(Node& node) {
  for (const Value* value : node.outputs_) {
    CHECK(value->users_.empty()) << "%" << value->name_ << " is still used";
    const auto forget = [&](const std::string& name) {
      if (Find(name) == value) by_name_[name] = nullptr;
    };
    forget(value->name_);
    std::ranges::for_each(value->inherited_names_, forget);
  }
  SetArguments(node, {});
  nodes_.erase(node.place_);
}

void Graph::SetArguments(Node& node, std::vector<NamedArgument> arguments) {
  for (const NamedArgument& named : node.def_.arguments) Unlink(named.argument);
  node.def_.arguments = std::move(arguments);
  for (NamedArgument& named : node.def_.arguments) Link(node, named.argument);
}

void Graph::ReplaceUses(Value& value, const Argument& replacement) {
  ReplaceUses(value, replacement, [](const Node&) { return true; });
}

void Graph::ReplaceUses(Value& value, const Argument& replacement,
                        absl::FunctionRef<bool(const Node&)> select) {
  const std::vector<Node*> users = std::exchange(value.users_, {});
  const std::vector<Argument*> uses = std::exchange(value.uses_, {});
  for (size_t i = 0; i < users.size(); ++i) {
    if (select(*users[i])) *uses[i] = replacement;
    Link(*users[i], *uses[i]);
  }
  if (Value* heir = replacement.value()) {
    value.inherited_names_.push_back(value.name_);
    for (std::string& name : std::exchange(value.inherited_names_, {})) {
      by_name_[name] = heir;
      heir->inherited_names_.push_back(std::move(name));
    }
  }
}

void Graph::Link(Node& user, Argument& argument) {
  if (Value* value = argument.value()) {
    argument.use_ = value->users_.size();
    value->users_.push_back(&user);
    value->uses_.push_back(&argument);
  } else if (auto* items = std::get_if<Argument::List>(&argument.data_)) {
    for (Argument& item : *items) Link(user, item);
  }
}

void Graph::Unlink(const Argument& argument) {
  argument.ForEachItem([](const Argument& item) {
    Value* value = item.value();
    if (!value) return;
    // The last use takes this one's place.
    value->users_[item.use_] = value->users_.back();
    value->uses_[item.use_] = value->uses_.back();
    value->uses_.back()->use_ = item.use_;
    value->users_.pop_back();
    value->uses_.pop_back();
  });
}

Node& Graph::Insert(std::list<Node>::iterator position, NodeDef def) {
  const auto place = nodes_.emplace(position);
  Node& node = *place;
  node.place_ = place;
  AssignOrder(node);
  node.values_ = std::make_unique<Value[]>(def.outputs.size());
  for (ValueDef& output : std::exchange(def.outputs, {})) {
    Value& value = node.values_[node.outputs_.size()];
    value.name_ = UniqueName(std::move(output.name));
    value.type_ = std::move(output.type);
    value.producer_ = &node;
    value.index_ = node.outputs_.size();
    by_name_[value.name_] = &value;
    node.outputs_.push_back(&value);
  }
  node.def_ = std::move(def);
  for (NamedArgument& named : node.def_.arguments) Link(node, named.argument);
  return node;
}

// Spaces out the shortest run of nodes, from `node` on, whose keys have room for the square of its
// length. An insertion then moves a logarithmic number of keys on average, wherever it is.
void Graph::AssignOrder(Node& node) {
  uint64_t order = node.place_ == nodes_.begin() ? 0 : std::prev(node.place_)->order_;
  auto end = std::next(node.place_);
  uint64_t length = 1;
  for (; end != nodes_.end() && end->order_ - order <= length * length; ++end) ++length;
  const uint64_t step = end == nodes_.end() ? kOrderGap : (end->order_ - order) / (length + 1);
  for (auto each = node.place_; each != end; ++each) each->order_ = order += step;
}

std::string Graph::UniqueName(std::string wish) {
  if (wish.empty()) wish = "_";
  std::string name = wish;
  while (by_name_.contains(name)) name = absl::StrCat(wish, ".", next_suffix_++);
  return name;
}

}  // namespace regraft::ir
