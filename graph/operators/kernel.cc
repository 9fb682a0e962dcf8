#include "regraft/graph/operators/kernel.h"

#include <algorithm>
#include <variant>

#include "absl/functional/overload.h"
#include "absl/strings/str_cat.h"

namespace regraft {

std::vector<ArgumentReader> ArgumentReader::ForNode(const ir::Node& node) {
  std::vector<ArgumentReader> readers;
  int next_operand = 0;
  for (const ir::NamedArgument& named : node.arguments()) {
    readers.push_back(ArgumentReader(named.argument, next_operand));
  }
  return readers;
}

ArgumentReader::ArgumentReader(const ir::Argument& argument, int& next_operand) {
  const auto read_list = [&](const ir::Argument::List& items) {
    for (const ir::Argument& item : items) items_.push_back(ArgumentReader(item, next_operand));
    if (!std::ranges::all_of(items_, &ArgumentReader::is_constant)) return;
    constant_ = ReadAll(items_, {});
    items_.clear();
  };
  std::visit(absl::Overload{
                 [](std::monostate) {},
                 [](const ir::Argument::Subgraph&) {},
                 [&](ir::Value*) { operand_ = next_operand++; },
                 read_list,
                 [&](const auto& constant) { constant_ = constant; },
             },
             argument.variant());
}

Value ArgumentReader::Read(Operands operands) const {
  if (operand_ >= 0) return *operands[operand_];
  return items_.empty() ? constant_ : ReadAll(items_, operands);
}

Value::List ReadAll(absl::Span<const ArgumentReader> readers, Operands operands) {
  Value::List values;
  values.reserve(readers.size());
  for (const ArgumentReader& reader : readers) values.push_back(reader.Read(operands));
  return values;
}

absl::Status SetOutputs(absl::Span<Value> results, absl::Span<Value> outputs) {
  if (results.size() != outputs.size()) {
    return absl::InvalidArgumentError(
        absl::StrCat("it gave ", results.size(), " results, but was traced with ", outputs.size()));
  }
  std::ranges::move(results, outputs.begin());
  return absl::OkStatus();
}

}  // namespace regraft
