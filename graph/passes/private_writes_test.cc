#include "regraft/graph/passes/private_writes.h"

#include <string>

#include "regraft/graph/passes/testing.h"

namespace regraft::ir {
namespace {

const std::string kFresh = "%x: float32[2] = input  %a: float32[2] = call fresh(%x) ";

TEST(PrivateWritesTest, RemovesAChainOfWrites) {
  ExpectRewrite(RemovePrivateWrites, kFresh + R"(
    %b: float32[2] = call aten.add_.Tensor(%a, %x)
    %c: float32[2] = call aten.relu_.default(%b)
    output(%c))",
                kFresh + R"(
    %b.1: float32[2] = call aten.add.Tensor(%a, %x)
    %c.2: float32[2] = call aten.relu.default(%b.1)
    output(%c.2))");
}

TEST(PrivateWritesTest, KeepsAWriteThatShowsElsewhere) {
  ExpectUnchanged(RemovePrivateWrites,
                  kFresh + "%b: float32[2] = call aten.relu_.default(%x) output(%b)");
  ExpectUnchanged(RemovePrivateWrites, kFresh + R"(
    %v: float32[2] = call view(%a)
    %b: float32[2] = call aten.relu_.default(%a)
    output(%b, %v))");
}

TEST(PrivateWritesTest, KeepsAWriteThatCasts) {
  ExpectUnchanged(RemovePrivateWrites,
                  kFresh + "%b: float32[2] = call aten.eq_.Tensor(%a, %x) output(%b)");
  ExpectUnchanged(RemovePrivateWrites, kFresh + R"(
    %d: float64[2] = input
    %b: float32[2] = call aten.add_.Tensor(%a, %d)
    output(%b))");
}

}  // namespace
}  // namespace regraft::ir
