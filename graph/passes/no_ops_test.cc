#include "regraft/graph/passes/no_ops.h"

#include "regraft/graph/passes/testing.h"

namespace regraft::ir {
namespace {

TEST(NoOpsTest, RemovesCallsThatReturnTheirOperand) {
  ExpectRewrite(RemoveNoOps, R"(
    %x: float32[2] = input
    call aten._assert_tensor_metadata.default(%x)
    %a = call aten.to.dtype(%x, "float32")
    %b = call aten.dropout.default(%a, 0.5, false)
    %c = call aten.detach_.default(%b)
    output(%c))",
                "%x: float32[2] = input  output(%x)");
}

TEST(NoOpsTest, KeepsRealCastsCopiesAndTrainingDropout) {
  ExpectUnchanged(RemoveNoOps, R"(
    %x: float32[2] = input
    %a = call aten.to.dtype(%x, "float16")
    %b = call aten.to.dtype(%x, "float32", false, true)
    %c = call aten.dropout.default(%x, 0.5, true)
    output(%a, %b, %c))");
}

}  // namespace
}  // namespace regraft::ir
