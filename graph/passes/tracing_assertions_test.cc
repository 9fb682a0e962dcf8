#include "regraft/graph/passes/tracing_assertions.h"

#include "regraft/graph/passes/testing.h"

namespace regraft::ir {
namespace {

// `sum` adds up two sizes. `code` is read from a tensor too, but is no tensor's size.
std::string Asserting(std::string_view condition, bool with_assertion = true) {
  return std::string(R"(
    %x = input
    %a: int[u0] = call item(%x)
    %b: int[u1] = call item(%x)
    %code: int[u2] = call item(%x)
    %sum: int = call _operator.add(%a, %b)
    %ids: int64[u0 + u1] = call take(%x, %sum)
    %half: int[u0 // 2] = call _operator.floordiv(%a, 2)
    %odd: int[u0 % 2] = call _operator.mod(%a, 2)
    %cells: int = call _operator.mul(8, %half)
    %pairs: int64[u0 // 2, 8] = call take(%x, %half))") +
         std::string(condition) + (with_assertion ? "call aten._assert_scalar.default(%ok)" : "") +
         " output(%ids)";
}

TEST(TracingAssertionsTest, DropsThoseThatRuleOutASizeOfZeroOrOne) {
  for (const char* condition :
       {"%zero = call _operator.eq(%sum, 0)  %ok = call torch.sym_not(%zero)",
        "%ok = call _operator.ne(%a, 1)", "%ok = call _operator.ge(%sum, 2)",
        "%ok = call _operator.lt(0, %b)", "%ok = call _operator.ne(%half, 1)",
        "%ok = call _operator.ge(%cells, 2)"}) {
    ExpectRewrite(DropTracingAssertions, Asserting(condition), Asserting(condition, false));
  }
}

TEST(TracingAssertionsTest, KeepsEveryOther) {
  for (const char* condition :
       {"%ok = call _operator.ne(%code, 0)", "%ok = call _operator.ge(%sum, 3)",
        "%ok = call _operator.ge(%a, 0)", "%ok = call _operator.le(%a, 1)",
        "%ok = call _operator.eq(%a, 1)", "%ok = call _operator.ne(%odd, 1)"}) {
    ExpectUnchanged(DropTracingAssertions, Asserting(condition));
  }
}

}  // namespace
}  // namespace regraft::ir
