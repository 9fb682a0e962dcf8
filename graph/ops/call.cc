#include "regraft/graph/ops/call.h"

#include <list>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "regraft/graph/ops/table.h"

namespace regraft::ops {
namespace {

constexpr std::string_view kATen = "aten.";

using Halves = std::pair<std::string_view, std::string_view>;

struct Parameter {
  std::vector<std::string_view> names;
  ir::Argument fallback;
};

Parameter ParseParameter(std::string_view text) {
  const auto [names, fallback] = Halves(absl::StrSplit(text, '='));
  Parameter parameter{absl::StrSplit(names, '|')};
  if (int64_t number = 0; absl::SimpleAtoi(fallback, &number)) {
    parameter.fallback = number;
  } else if (!fallback.empty()) {
    parameter.fallback = fallback == "true";
  }
  return parameter;
}

}  // namespace

struct Call::Operator {
  Op op;
  Family family;
  std::vector<Parameter> parameters;
};

// The table, parsed.
struct Call::Index {
  static const Index& Get() {
    static const absl::NoDestructor<Index> index;
    return *index;
  }

  Index() {
    for (const Row& row : Table()) {
      Operator& parsed = operators.emplace_back(row.op, row.family);
      for (const std::string_view text : absl::StrSplit(row.parameters, ' ', absl::SkipEmpty())) {
        parsed.parameters.push_back(ParseParameter(text));
      }
      for (const std::string_view spelling : absl::StrSplit(row.spellings, ' ')) {
        by_spelling.emplace(Halves(absl::StrSplit(spelling, '.')), &parsed);
        first_spellings.emplace(row.op, spelling);
      }
    }
  }

  const Operator* Find(std::string_view name, std::string_view overload) const {
    auto found = by_spelling.find(Halves(name, overload));
    if (found == by_spelling.end()) found = by_spelling.find(Halves(name, ""));
    return found == by_spelling.end() ? nullptr : found->second;
  }

  std::list<Operator> operators;
  absl::flat_hash_map<Halves, const Operator*> by_spelling;
  absl::flat_hash_map<Op, std::string_view> first_spellings;
};

Call::Call(const ir::Node& node) : node_(node) {
  std::string_view target = node.target();
  if (node.kind() != ir::NodeKind::kCall || !absl::ConsumePrefix(&target, kATen)) return;
  auto [name, overload] = Halves(absl::StrSplit(target, '.'));
  in_place_ = name.ends_with("__") ? name.starts_with("__i") : absl::ConsumeSuffix(&name, "_");
  has_out_ = absl::StartsWithIgnoreCase(overload, "out") || overload.ends_with("_out");
  operator_ = Index::Get().Find(name, overload);
}

Op Call::op() const { return operator_ ? operator_->op : Op::kUnknown; }

Family Call::family() const { return operator_ ? operator_->family : Family::kNone; }

const ir::Argument& Call::operator[](std::string_view name) const {
  const std::vector<ir::NamedArgument>& arguments = node_.arguments();
  for (size_t position = 0; operator_ && position < operator_->parameters.size(); ++position) {
    const auto& [names, fallback] = operator_->parameters[position];
    if (names[0] != name) continue;
    for (size_t i = 0; i < arguments.size(); ++i) {
      const auto& [given_name, given] = arguments[i];
      const bool is_it = given_name.empty() ? i == position : absl::c_contains(names, given_name);
      if (is_it && !given.is_none()) return given;
    }
    return fallback;
  }
  return node_.argument(name);
}

std::optional<int64_t> Call::Axis(std::string_view name, int64_t rank) const {
  return ReadAxis((*this)[name], rank);
}

std::string NameOf(Op op) {
  const std::string_view spelling = Call::Index::Get().first_spellings.at(op);
  return absl::StrCat(kATen, spelling, absl::StrContains(spelling, '.') ? "" : ".default");
}

std::string NameOfOutOfPlace(const Call& call) {
  return absl::StrReplaceAll(call.node().target(), {{"_.", "."}});
}

std::optional<ir::NodeDef> AsReshape(const Call& call) {
  const ir::Node& node = call.node();
  const bool is_like_other = node.Calls("aten.view_as.default");
  if (!is_like_other && !node.Calls("aten.view.default") &&
      !node.Calls("aten._unsafe_view.default"))
    return std::nullopt;
  ir::NodeDef def = node.ToDef();
  def.target = NameOf(call.op());
  if (!is_like_other) def.arguments = {{"self", call["self"]}, {"shape", call["shape"]}};
  return def;
}

bool IsSizeArithmetic(const ir::Node& node) {
  return node.Calls("_operator.add") || node.Calls("_operator.sub") || node.Calls("_operator.mul");
}

Op NearestOp(const Call& call) {
  constexpr std::pair<std::string_view, Op> kNearest[] = {
      {"_operator.eq", Op::kEqual},          {"_operator.lt", Op::kLess},
      {"_operator.le", Op::kLessOrEqual},    {"_operator.gt", Op::kGreater},
      {"_operator.ge", Op::kGreaterOrEqual}, {"_operator.and_", Op::kAnd},
      {"_operator.add", Op::kAdd},           {"aten.max.default", Op::kLargest},
      {"aten.any.default", Op::kLargest},    {"aten.min.default", Op::kSmallest},
      {"aten.all.default", Op::kSmallest}};
  for (const auto& [target, op] : kNearest) {
    if (call.node().Calls(target)) return op;
  }
  return call.op();
}

bool IsATen(std::string_view target) { return target.starts_with(kATen); }

std::optional<int64_t> ReadAxis(const ir::Argument& argument, int64_t rank) {
  const auto* axis = argument.As<int64_t>();
  if (!axis || *axis < -rank || *axis >= rank) return std::nullopt;
  return (*axis + rank) % rank;
}

}  // namespace regraft::ops
