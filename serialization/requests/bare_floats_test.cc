#include "regraft/serialization/requests/bare_floats.h"

#include "gtest/gtest.h"

namespace regraft::request {
namespace {

TEST(BareFloatsTest, ReplacesEachOfTheThree) {
  constexpr char kText[] = "{\"a\":NaN, \"b\\\\\": [Infinity,\n-Infinity]}";
  EXPECT_EQ(QuoteBareFloats(kText), "{\"a\":\"NaN\", \"b\\\\\": [\"Infinity\",\n\"-Infinity\"]}");
  EXPECT_EQ(ZeroBareFloats(kText), "{\"a\":0  , \"b\\\\\": [0       ,\n0        ]}");
}

TEST(BareFloatsTest, LeavesStringsAndOtherWordsAlone) {
  for (const char* text : {"", R"(["NaN", "a NaN b", "\" NaN "])", "[NaNa, 1NaN, --Infinity, nan]",
                           R"([" NaN )", R"(["\)"}) {
    EXPECT_EQ(QuoteBareFloats(text), text);
  }
}

}  // namespace
}  // namespace regraft::request
