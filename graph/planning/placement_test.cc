#include "regraft/graph/planning/placement.h"

#include "regraft/graph/planning/testing.h"

namespace regraft::ir {
namespace {

absl::StatusOr<bool> TryToPlace(Graph& graph) {
  Planning planning{.effects = TestEffects, .device = c10::kCUDA};
  return PlaceOnDevice(graph, planning);
}

bool Place(Graph& graph) { return TryToPlace(graph).value(); }

TEST(PlaceOnDeviceTest, MovesWeightsOnceAndKeepsIdsOnTheHost) {
  ExpectRewrite(Place, R"(
      %x: float32[2] = input  %n: int64[2] = input  %w: float32[2] = attribute w
      %m: int64[2] = call aten.cumsum.default(%n)
      %h: float32[2] = call aten.mul.Tensor(%x, %w)
      %y: float32[2] = call aten.gather.default(%h, %m, %w)
      output(%y, %m))",
                R"(
      %x: float32[2] = input  %n: int64[2] = input  %w: float32[2] = attribute w
      %m: int64[2] = call aten.cumsum.default(%n)
      %x.1: float32[2] = call regraft.transfer(self=%x, device="cuda")
      %w.2: float32[2] = call regraft.transfer(self=%w, device="cuda") with {regraft.at_load: true}
      %h: float32[2] = call aten.mul.Tensor(%x.1, %w.2)
      %m.3: int64[2] = call regraft.transfer(self=%m, device="cuda")
      %y: float32[2] = call aten.gather.default(%h, %m.3, %w.2)
      %y.4: float32[2] = call regraft.transfer(self=%y, device="cpu")
      output(%y.4, %m))");
}

TEST(PlaceOnDeviceTest, NeverReadsAStaleCopy) {
  ExpectRewrite(Place, R"(
      %z: float32[2] = call aten.zeros.default()
      %a: float32[2] = call host_only(%z)
      call aten.zero_.default(%z)
      output(%a, %z))",
                R"(
      %z: float32[2] = call aten.zeros.default()
      %z.1: float32[2] = call regraft.transfer(self=%z, device="cuda")
      %z.1.2: float32[2] = call regraft.transfer(self=%z.1, device="cpu")
      %a: float32[2] = call host_only(%z.1.2)
      call aten.zero_.default(%z.1)
      %z.1.3: float32[2] = call regraft.transfer(self=%z.1, device="cpu")
      output(%a, %z.1.3))");
}

TEST(PlaceOnDeviceTest, RefusesAWriteThatCannotRunThere) {
  Graph graph = Parse("%z: float32[2] = call aten.zeros.default()  call write(%z)  output(%z)");
  EXPECT_THAT(TryToPlace(graph), Refuses("write writes to a tensor on cuda"));
}

}  // namespace
}  // namespace regraft::ir
