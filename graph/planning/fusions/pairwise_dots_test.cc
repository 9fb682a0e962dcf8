#include "regraft/graph/planning/fusions/pairwise_dots.h"

#include "absl/strings/str_replace.h"
#include "regraft/graph/planning/testing.h"

namespace regraft::ir {
namespace {

constexpr char kOperands[] =
    "%x: float32[s0, 3, 3] = input  %n: int64[2] = input  %i: int64[2] = attribute i "
    "%j: int64[2] = attribute j ";

std::string Traced(std::string_view old_text = "", std::string_view new_text = "") {
  return kOperands + absl::StrReplaceAll(R"(
      %t = call aten.transpose.int(%x, 1, 2)
      %g = call aten.bmm.default(%x, %t)
      %s = call aten.slice.Tensor(self=%g, dim=0, start=0, end=9223372036854775807)
      %y = call aten.index.Tensor(%s, [none, %i, %j])
      output(%y))",
                                         {{old_text, new_text}});
}

TEST(FusePairwiseDotsTest, FusesEverySpelling) {
  for (const std::string& traced :
       {Traced(), Traced("%x, 1, 2", "%x, -1, -2"), Traced("bmm", "matmul"),
        Traced("transpose.int(%x, 1, 2)", "permute.default(%x, [0, 2, 1])")}) {
    ExpectRewrite(Planned(FusePairwiseDots), traced,
                  std::string(kOperands) +
                      "%y.1 = call regraft.pairwise_dots(inputs=[%x], count=3, rows=%i, columns=%j)"
                      " output(%y.1)");
  }
}

TEST(FusePairwiseDotsTest, LeavesWhatOnlyLooksAlike) {
  for (const std::string& traced :
       {Traced("%x, 1, 2", "%x, 0, 2"), Traced("(%x, %t)", "(%t, %t)"),
        Traced("start=0", "start=1"), Traced("[none, %i, %j]", "[%i, none, %j]"),
        Traced("%i, %j", "%i, %n"), Traced("output(%y)", "output(%y, %g)"),
        Traced("self=%g, dim=0, start=0, end=9223372036854775807", ""),
        Traced("%y =", "%z = call write(%x)  %y =")}) {
    ExpectUnchanged(Planned(FusePairwiseDots), traced);
  }
}

}  // namespace
}  // namespace regraft::ir
