#include "regraft/graph/passes/unwrap.h"

#include "regraft/graph/passes/testing.h"

namespace regraft::ir {
namespace {

TEST(UnwrapTest, InlinesNoGradBlocksEvenEmptyOnes) {
  ExpectRewrite(UnwrapHigherOrderOperators, R"(
    %x = input
    call higher_order.wrap_with_set_grad_enabled(false, {output()})
    %y = call higher_order.wrap_with_set_grad_enabled(false, {
      %in = input
      %x = call f(%in)
      output(%x)
    }, %x) in (m: M)
    output(%y))",
                "%x = input  %x.1 = call f(%x) in (m: M)  output(%x.1)");
}

TEST(UnwrapTest, DropsTracepoints) {
  ExpectRewrite(UnwrapHigherOrderOperators, R"(
    %x = input
    %a, %b = call higher_order._export_tracepoint(none, %x, kind="module_call_inputs")
    output(%a, %b))",
                "%x = input  output(none, %x)");
}

TEST(UnwrapTest, DropsEffectTokens) {
  ExpectRewrite(UnwrapHigherOrderOperators, R"(
    %t, %y: int = call higher_order.with_effects(none, "f", 1)
    %u, %nothing = call higher_order.with_effects(%t, "check", %y)
    output(%y))",
                "%y.1: int = call f(1)  call check(%y.1)  output(%y.1)");
}

TEST(UnwrapTest, WritesToACopyInPlaceOfAFunctionalizedCall) {
  ExpectRewrite(UnwrapHigherOrderOperators, R"(
    %x = input
    %r, %new = call higher_order.auto_functionalized_v2("op", k=2, _out_base_index=0,
        _out_slice_dim=0, _out_slice_start=1, _out_slice_end=3, _all_bases=[%x])
    output(%new))",
                R"(
    %x = input
    %written = call aten.clone.default(self=%x)
    %written.1 = call aten.slice.Tensor(%written, 0, 1, 3)
    %r.2 = call op(k=2, out=%written.1)
    output(%written))");
}

TEST(UnwrapTest, NeverPutsAListInPlaceOfAValue) {
  for (const char* wrapper : {
           "_export_tracepoint([%x, %x])",
           "invoke_subgraph({%in = input  output([%in, %in])}, none, %x)",
           "invoke_subgraph({%in = input  output(%in)}, none, [%x, %x])",
       }) {
    ExpectUnchanged(UnwrapHigherOrderOperators, std::string("%x = input  %y = call higher_order.") +
                                                    wrapper + "  output([%y, %y])");
  }
}

TEST(UnwrapTest, LeavesBranchesAlone) {
  ExpectUnchanged(UnwrapHigherOrderOperators,
                  "%y = call higher_order.cond(true, {output(1)}, {output(2)}, [])  output(%y)");
}

}  // namespace
}  // namespace regraft::ir
