#include "regraft/graph/ir/graph.h"

#include <algorithm>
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

template <typename NodeType>
std::vector<NodeType*> Graph::ListNodes() const {
  std::vector<NodeType*> nodes(size());
  uint32_t slot = kEnd;
  for (NodeType*& node : nodes) node = slots_[slot = slots_[slot].next].node.get();
  return nodes;
}

Graph Graph::Clone() const {
  Graph copy;
  for (const Node* node : Nodes()) {
    NodeDef def = node->ToDef();
    for (auto& [name, argument] : def.arguments) {
      const auto* subgraph = argument.As<Argument::Subgraph>();
      argument = subgraph ? std::make_shared<Graph>((*subgraph)->Clone())
                          : argument.MapValues([&](Value* old) { return copy.Find(old->name()); });
    }
    copy.Append(std::move(def));
  }
  return copy;
}

std::vector<Node*> Graph::Nodes() { return ListNodes<Node>(); }

std::vector<const Node*> Graph::Nodes() const { return ListNodes<const Node>(); }

std::vector<Value*> Graph::Inputs() const {
  std::vector<Value*> inputs;
  for (const Node* node : Nodes()) {
    if (node->kind() == NodeKind::kInput) inputs.push_back(node->output());
  }
  return inputs;
}

Value* Graph::Find(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : found->second;
}

Node& Graph::Append(NodeDef def) { return InsertBefore(kEnd, std::move(def)); }

Node& Graph::InsertBefore(Node& position, NodeDef def) {
  return InsertBefore(position.slot_, std::move(def));
}

Node& Graph::InsertAfter(Node& position, NodeDef def) {
  return InsertBefore(slots_[position.slot_].next, std::move(def));
}

void Graph::MoveAfter(Node& node, Node& position) {
  if (&node == &position) return;
  Detach(node.slot_);
  Attach(node.slot_, slots_[position.slot_].next);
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
  Detach(node.slot_);
  slots_[node.slot_].node.reset();
  ++erased_;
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

Node& Graph::InsertBefore(uint32_t next, NodeDef def) {
  if (slots_.empty()) {
    slots_.emplace_back();
    erased_ = 0;  // The graph may have been moved from.
  }
  Node& node = *slots_.emplace_back(std::make_unique<Node>()).node;
  node.slot_ = slots_.size() - 1;
  Attach(node.slot_, next);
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

void Graph::Attach(uint32_t slot, uint32_t next) {
  const uint32_t previous = std::exchange(slots_[next].previous, slot);
  slots_[previous].next = slot;
  slots_[slot].previous = previous;
  slots_[slot].next = next;
  AssignOrder(slot);
}

void Graph::Detach(uint32_t slot) {
  const Slot& leaving = slots_[slot];
  slots_[leaving.previous].next = leaving.next;
  slots_[leaving.next].previous = leaving.previous;
}

// Spaces out the shortest run of nodes, from `slot` on, whose keys have room for the square of its
// length. An insertion then moves a logarithmic number of keys on average, wherever it is.
void Graph::AssignOrder(uint32_t slot) {
  const auto key = [&](uint32_t of) -> uint64_t& { return slots_[of].node->order_; };
  uint64_t order = slots_[slot].previous == kEnd ? 0 : key(slots_[slot].previous);
  uint32_t end = slots_[slot].next;
  uint64_t length = 1;
  for (; end != kEnd && key(end) - order <= length * length; end = slots_[end].next) ++length;
  const uint64_t step = end == kEnd ? kOrderGap : (key(end) - order) / (length + 1);
  for (; slot != end; slot = slots_[slot].next) key(slot) = order += step;
}

std::string Graph::UniqueName(std::string wish) {
  if (wish.empty()) wish = "_";
  std::string name = wish;
  while (by_name_.contains(name)) name = absl::StrCat(wish, ".", next_suffix_++);
  return name;
}

}  // namespace regraft::ir
