#include "regraft/swap/signature/leaves.h"

#include <utility>
#include <variant>

#include "absl/functional/overload.h"
#include "absl/types/span.h"

namespace regraft::swap {
namespace {

using Port = Signature::Port;

bool AppendLeaves(const Port& port, const Value& value, Value::List& leaves) {
  if (port.kind == Port::Kind::kList) {
    const auto* items = value.As<Value::List>();
    if (!items || items->size() != port.children.size()) return false;
    for (size_t i = 0; i < items->size(); ++i) {
      if (!AppendLeaves(port.children[i], (*items)[i], leaves)) return false;
    }
    return true;
  }
  if (port.kind == Port::Kind::kDict) {
    const auto* entries = value.As<Value::Dict>();
    if (!entries) return false;
    size_t found = 0;
    for (size_t i = 0; i < port.children.size(); ++i) {
      const bool is_in_place = i < entries->size() && (*entries)[i].first == port.keys[i];
      const Value* entry = is_in_place ? &(*entries)[i].second : value.Find(port.keys[i]);
      found += entry != nullptr;
      if (!AppendLeaves(port.children[i], entry ? *entry : Value(), leaves)) return false;
    }
    return found == entries->size();
  }
  leaves.push_back(value);
  return true;
}

// Takes the port's leaves from the front of `leaves`.
Value Nest(const Port& port, absl::Span<Value>& leaves) {
  if (port.kind == Port::Kind::kList) {
    Value::List items;
    for (const Port& child : port.children) items.push_back(Nest(child, leaves));
    return items;
  }
  if (port.kind == Port::Kind::kDict) {
    Value::Dict entries;
    for (const Port& child : port.children) {
      const std::string& key = port.keys[entries.size()];
      entries.emplace_back(key, Nest(child, leaves));
    }
    return entries;
  }
  Value leaf = std::move(leaves.front());
  leaves.remove_prefix(1);
  return leaf;
}

}  // namespace

std::optional<Value::List> RequestLeaves(const Signature& signature, const Arguments& request) {
  Value::List leaves;
  size_t found = 0;
  for (size_t i = 0; const Port& input : signature.inputs) {
    const Value* argument = request.Find(i++, input.name);
    found += argument != nullptr;
    if (!AppendLeaves(input, argument ? *argument : Value(), leaves)) return std::nullopt;
  }
  if (found != request.positional.size() + request.named.size()) return std::nullopt;
  return leaves;
}

std::optional<Value::List> AnswerLeaves(const Signature& signature, const Value& answer) {
  Value::List leaves;
  if (!AppendLeaves(signature.output, answer, leaves)) return std::nullopt;
  return leaves;
}

Arguments RequestOf(const Signature& signature, Value::List leaves) {
  Arguments request;
  absl::Span<Value> rest = absl::MakeSpan(leaves);
  for (const Port& input : signature.inputs) request.positional.push_back(Nest(input, rest));
  return request;
}

Value AnswerOf(const Signature& signature, Value::List leaves) {
  absl::Span<Value> rest = absl::MakeSpan(leaves);
  return Nest(signature.output, rest);
}

Value ConstantOf(const Port& port) {
  return std::visit(absl::Overload([](std::monostate) { return Value(); },
                                   [](const auto& constant) { return Value(constant); }),
                    port.constant);
}

}  // namespace regraft::swap
