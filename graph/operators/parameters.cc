#include "regraft/graph/operators/parameters.h"

#include <string>

#include "regraft/graph/ops/effects.h"

namespace regraft {
namespace {

bool MayBeTraining(const ir::Node& call, const c10::FunctionSchema& schema) {
  for (size_t i = 0; i < call.arguments().size(); ++i) {
    const std::optional<size_t> position = ParameterOf(call, i, schema);
    if (position && ops::IsTrainingSwitch(schema.arguments()[*position].name())) {
      return call.argument(i) != ir::Argument(false);
    }
  }
  return true;
}

}  // namespace

std::optional<size_t> ParameterOf(const ir::Node& call, size_t index,
                                  const c10::FunctionSchema& schema) {
  const std::string& name = call.arguments()[index].name;
  if (!name.empty()) return schema.argumentIndexWithName(name);
  return index < schema.arguments().size() ? std::optional(index) : std::nullopt;
}

bool WritesTo(const ir::Node& call, const c10::FunctionSchema& schema,
              const c10::Argument& parameter) {
  return (parameter.alias_info() && parameter.alias_info()->isWrite()) ||
         (ops::MayUpdateStatistic(call.target(), parameter.name()) && MayBeTraining(call, schema));
}

}  // namespace regraft
