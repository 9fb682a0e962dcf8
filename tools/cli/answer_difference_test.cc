#include "regraft/tools/cli/answer_difference.h"

#include <cmath>

#include "regraft/tools/testing/status_matchers.h"

namespace regraft::cli {
namespace {

TEST(CompareAnswersTest, FindsTheLargestDifferenceBetweenFloats) {
  const AnswerDifference largest =
      CompareAnswers(R"({"a": [1.5, "NaN", 7], "b": 10.0})", R"({"b": 9.0, "a": [1.0, "NaN", 7]})")
          .value();
  EXPECT_EQ(largest.absolute, 1);
  EXPECT_EQ(largest.relative, 0.25);
  EXPECT_EQ(CompareAnswers(R"(["NaN"])", "[1.0]")->relative, INFINITY);
  EXPECT_EQ(CompareAnswers("[1.0]", R"(["-Infinity"])")->relative, INFINITY);
}

TEST(CompareAnswersTest, CountsOtherNumbersAndNeedsEqualStructures) {
  EXPECT_EQ(CompareAnswers("[1, 3, true]", "[1, 2, false]")->other, 2);
  EXPECT_THAT(CompareAnswers(R"({"ids": [1, []]})", R"({"ids": [1, 2]})"),
              Refuses("the answer.ids[1] is [], but should be 2"));
  for (const char* actual : {R"({"k": ["2"]})", R"({"k": ["1", "1"]})", R"({"j": ["1"]})", "[]"}) {
    EXPECT_FALSE(CompareAnswers(actual, R"({"k": ["1"]})").ok()) << actual;
  }
}

}  // namespace
}  // namespace regraft::cli
