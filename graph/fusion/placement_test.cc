#include "regraft/graph/fusion/placement.h"

#include "regraft/graph/passes/testing.h"

namespace regraft::ir {
namespace {

absl::StatusOr<bool> TryToPlace(Graph& graph) {
  return PlaceOnDevice(graph, TestEffects, "cuda",
                       [](const Node& call) { return call.argument("host_only").is_none(); });
}

bool Place(Graph& graph) { return TryToPlace(graph).value(); }

TEST(PlaceOnDeviceTest, MovesWeightsOnceAndKeepsIdsOnTheHost) {
  ExpectRewrite(Place, R"(
      %x: float32[2] = input  %n: int64[2] = input  %w: float32[2] = attribute w
      %m: int64[2] = call cumsum(%n)
      %h: float32[2] = call mul(%x, %w)
      %y: float32[2] = call gather(%h, %m, %w)
      output(%y, %m))",
                R"(
      %x: float32[2] = input  %n: int64[2] = input  %w: float32[2] = attribute w
      %m: int64[2] = call cumsum(%n)
      %x.1: float32[2] = call regraft.transfer(self=%x, device="cuda")
      %w.2: float32[2] = call regraft.transfer(self=%w, device="cuda") with {regraft.at_load: true}
      %h: float32[2] = call mul(%x.1, %w.2)
      %m.3: int64[2] = call regraft.transfer(self=%m, device="cuda")
      %y: float32[2] = call gather(%h, %m.3, %w.2)
      %y.4: float32[2] = call regraft.transfer(self=%y, device="cpu")
      output(%y.4, %m))");
}

TEST(PlaceOnDeviceTest, NeverReadsAStaleCopy) {
  ExpectRewrite(Place, R"(
      %z: float32[2] = call zeros()
      %a: float32[2] = call sum(%z, host_only=true)
      call write(%z)
      output(%a, %z))",
                R"(
      %z: float32[2] = call zeros()
      %z.1: float32[2] = call regraft.transfer(self=%z, device="cuda")
      %z.1.2: float32[2] = call regraft.transfer(self=%z.1, device="cpu")
      %a: float32[2] = call sum(%z.1.2, host_only=true)
      call write(%z.1)
      %z.1.3: float32[2] = call regraft.transfer(self=%z.1, device="cpu")
      output(%a, %z.1.3))");
}

TEST(PlaceOnDeviceTest, RefusesAWriteThatCannotRunThere) {
  Graph graph = Parse("%z: float32[2] = call zeros()  call write(%z, host_only=true)  output(%z)");
  EXPECT_THAT(TryToPlace(graph), Refuses("write writes to a tensor on cuda"));
}

}  // namespace
}  // namespace regraft::ir
