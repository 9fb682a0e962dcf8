#include "regraft/serialization/pt2/guard_sources.h"

#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "regraft/graph/ir/scanner.h"
#include "regraft/serialization/sparse_specs.h"

namespace regraft::pt2 {
namespace {

// Python's names for a container's children, in order.
const std::vector<std::string>& ChildNames(const ir::TreeSpec& spec) {
  static const auto& kFields = *new std::vector<std::string>{
      "_values",         "_weights", "_lengths", "_offsets", "_stride_per_key_per_rank",
      "_inverse_indices"};
  return spec.type == ir::TreeSpec::kDict || spec.type == ir::TreeSpec::kList ? spec.keys : kFields;
}

// Reads subscripts and attributes: `['a'].b.size()[0]` gives a, b, size, 0.
std::vector<std::string> ReadSteps(ir::Scanner& scanner) {
  std::vector<std::string> steps;
  while (true) {
    if (scanner.Consume("[")) {
      const bool quoted = scanner.Peek() == '\'' || scanner.Peek() == '"';
      steps.push_back(quoted ? scanner.Quoted().value_or("") : std::string(scanner.Number()));
      scanner.Consume("]");
    } else if (scanner.Peek() == '.') {
      for (const auto name : absl::StrSplit(scanner.Word(), '.', absl::SkipEmpty())) {
        steps.emplace_back(name);
      }
      scanner.Consume("()");
    } else {
      return steps;
    }
  }
}

}  // namespace

GuardSources::GuardSources(const ir::TreeSpec& inputs, absl::Span<const ir::Type> types)
    : root_(Index(inputs, types)) {}

GuardSources::Place GuardSources::Index(const ir::TreeSpec& spec,
                                        absl::Span<const ir::Type>& types) {
  Place place;
  if (spec.is_leaf() && !types.empty()) {
    place.type = &types.front();
    types.remove_prefix(1);
  }
  if (spec.is_leaf() || spec.is_none()) flat_.children.push_back(place);
  const std::vector<std::string>& names = ChildNames(spec);
  for (size_t i = 0; i < spec.children.size(); ++i) {
    if (i < names.size()) place.by_name.try_emplace(names[i], i);
    place.children.push_back(Index(spec.children[i], types));
  }
  return place;
}

const GuardSources::Place* GuardSources::Start(Steps& steps) const {
  if (steps.size() < 2 || root_.by_name.contains(steps[0])) return &root_;
  const std::string& bundle = steps[0];
  steps.remove_prefix(1);
  if (bundle == "flat_args") return &flat_;
  // The export calls `*args` args_0, args_1 and so on, and the items of `**kwargs` by their keys.
  auto found = root_.by_name.find(absl::StrCat(bundle, "_", steps[0]));
  if (found == root_.by_name.end()) found = root_.by_name.find(steps[0]);
  steps.remove_prefix(1);
  return found == root_.by_name.end() ? nullptr : &root_.children[found->second];
}

ir::SizeExpr GuardSources::SizeAt(Steps steps) const {
  const Place* place = Start(steps);
  while (place && !place->type && !steps.empty()) {
    const auto named = place->by_name.find(steps[0]);
    size_t index = named == place->by_name.end() ? 0 : named->second;
    const bool found = named != place->by_name.end() || absl::SimpleAtoi(steps[0], &index);
    place = found && index < place->children.size() ? &place->children[index] : nullptr;
    // Inverse indices are a pair in Python, of keys and the tensor.
    steps.remove_prefix(steps[0] == "_inverse_indices" && steps.size() > 1 ? 2 : 1);
  }
  if (!place || !place->type) return {};
  const ir::Type& type = *place->type;
  size_t dimension = 0;
  const bool is_size = type.is_tensor() ? steps.size() == 2 && steps[0] == "size" &&
                                              absl::SimpleAtoi(steps[1], &dimension)
                                        : steps.empty();
  return is_size && dimension < type.sizes.size() ? type.sizes[dimension] : ir::SizeExpr();
}

std::string GuardSources::Resolve(std::string_view guard) const {
  std::string resolved;
  for (size_t at = guard.find("L["); at != std::string_view::npos; at = guard.find("L[")) {
    ir::Scanner scanner(guard.substr(at + 1));
    const ir::SizeExpr size = SizeAt(ReadSteps(scanner));
    absl::StrAppend(&resolved, guard.substr(0, at), "(", size.ToString(), ") ");
    guard = scanner.rest();
  }
  return absl::StrCat(resolved, guard);
}

}  // namespace regraft::pt2
