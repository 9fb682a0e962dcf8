// The table, held against libtorch's own schemas.

#include "regraft/graph/ops/table.h"

#include <set>
#include <string>
#include <vector>

#include "ATen/core/dispatch/Dispatcher.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "regraft/graph/ir/testing.h"
#include "regraft/graph/ops/call.h"

namespace regraft::ops {
namespace {

using Words = std::vector<std::string>;

Words Split(std::string_view text, char at) { return absl::StrSplit(text, at, absl::SkipEmpty()); }

std::string Target(const c10::OperatorName& op) {
  return absl::StrCat("aten.", op.name.substr(op.name.rfind(':') + 1), ".",
                      op.overload_name.empty() ? "default" : op.overload_name);
}

// The operators that `spelling` stands for, but for those that take names for axes.
std::vector<const c10::FunctionSchema*> Schemas(const Row& row, const std::string& spelling) {
  static const std::vector<c10::OperatorName> all = c10::Dispatcher::singleton().getAllOpNames();
  const Words parts = Split(spelling, '.');
  std::vector<const c10::FunctionSchema*> schemas;
  for (const c10::OperatorName& name : all) {
    if (name.name != "aten::" + parts[0]) continue;
    const auto op = c10::Dispatcher::singleton().findSchema(name);
    const ir::Graph graph = ir::Parse("call " + Target(name) + "() output()");
    const bool is_meant = parts.size() == 1 ? Call(*graph.Nodes()[0]).op() == row.op
                                            : Target(name).ends_with("." + parts[1]);
    if (op && is_meant) schemas.push_back(&op->schema());
  }
  return schemas;
}

TEST(TableTest, HasEachSpellingOnce) {
  std::set<std::string> seen;
  for (const Row& row : Table()) {
    for (const std::string& spelling : Split(row.spellings, ' ')) {
      EXPECT_TRUE(seen.insert(spelling).second) << spelling;
    }
  }
}

TEST(TableTest, NamesOperatorsThatExistAndTheirParameters) {
  for (const Row& row : Table()) {
    const Words parameters = Split(row.parameters, ' ');
    for (const std::string& spelling : Split(row.spellings, ' ')) {
      // An operator may have only its in-place form.
      std::vector<const c10::FunctionSchema*> schemas = Schemas(row, spelling);
      if (schemas.empty()) schemas = Schemas(row, spelling + "_");
      EXPECT_FALSE(schemas.empty()) << spelling;
      for (const c10::FunctionSchema* schema : schemas) {
        SCOPED_TRACE(c10::toString(*schema));
        for (size_t i = 0; i < std::min(parameters.size(), schema->arguments().size()); ++i) {
          const c10::Argument& actual = schema->arguments()[i];
          const Words halves = Split(parameters[i], '=');
          if (actual.is_out()) break;
          EXPECT_THAT(Split(halves[0], '|'), testing::Contains(actual.name()));
          if (halves.size() == 1 || !actual.default_value()) continue;
          const c10::Scalar fallback = actual.default_value()->toScalar();
          EXPECT_EQ(halves[1], fallback.isBoolean() ? (fallback.toBool() ? "true" : "false")
                                                    : absl::StrCat(fallback.toDouble()));
        }
      }
    }
  }
}

TEST(TableTest, WritesOperatorsThatExist) {
  std::set<std::string> all;
  for (const c10::OperatorName& name : c10::Dispatcher::singleton().getAllOpNames()) {
    if (name.name.starts_with("aten::")) all.insert(Target(name));
  }
  const std::set<Op> never_written = {Op::kOtherFill,      Op::kOtherPointwise,
                                      Op::kOtherReduction, Op::kOtherAlongAxis,
                                      Op::kOtherSizeQuery, Op::kOtherAssertion};
  for (const Row& row : Table()) {
    EXPECT_TRUE(never_written.contains(row.op) || all.contains(NameOf(row.op))) << NameOf(row.op);
  }
}

// Passes move and merge what `Is` an operator. The `kOther`s have results in `values`, `max` and
// such.
TEST(TableTest, KnowsWhichFormsWrite) {
  for (const c10::OperatorName& name : c10::Dispatcher::singleton().getAllOpNames()) {
    const auto op = c10::Dispatcher::singleton().findSchema(name);
    if (!op || !name.name.starts_with("aten::")) continue;
    const ir::Graph graph = ir::Parse("call " + Target(name) + "() output()");
    const Call call(*graph.Nodes()[0]);
    if (call.Is(Op::kUnknown, Op::kOtherReduction, Op::kOtherAlongAxis)) continue;
    if (call.op() != Op::kUnknown) {
      EXPECT_EQ(call.writes(), op->schema().is_mutable()) << Target(name);
    }
  }
}

}  // namespace
}  // namespace regraft::ops
