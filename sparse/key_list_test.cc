#include "regraft/sparse/key_list.h"

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace regraft {
namespace {

using ::absl_testing::IsOk;
using ::absl_testing::IsOkAndHolds;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;

TEST(KeyListTest, FindsNames) {
  const KeyList keys = {"user", "item"};
  EXPECT_THAT(keys, ElementsAre("user", "item"));
  EXPECT_EQ(keys.IndexOf("item"), 1);
  EXPECT_EQ(keys.IndexOf("ite"), std::nullopt);
  EXPECT_THAT(keys.LocateAll({"item", "user", "item"}), IsOkAndHolds(ElementsAre(1, 0, 1)));
  EXPECT_THAT(keys.CheckUnique(), IsOk());
}

TEST(KeyListTest, CopiesShareTheListAndOutliveTheOriginal) {
  std::optional<KeyList> original = KeyList{"a", "b"};
  const KeyList copy = *original;
  EXPECT_EQ(&copy.names(), &original->names());
  original.reset();
  EXPECT_EQ(copy.IndexOf("b"), 1);
}

TEST(KeyListTest, ComparesByNamesInOrder) {
  EXPECT_EQ((KeyList{"a", "b"}), (KeyList{"a", "b"}));
  EXPECT_NE((KeyList{"a", "b"}), (KeyList{"b", "a"}));
  EXPECT_EQ(KeyList(), KeyList(std::vector<std::string>()));
}

TEST(KeyListTest, OnlyARepeatedNameIsAmbiguous) {
  const KeyList keys = {"a", "b", "c", "b"};
  EXPECT_EQ(keys.FirstDuplicate(), "b");
  EXPECT_EQ(keys.IndexOf("b"), 1);
  EXPECT_THAT(keys.Locate("c"), IsOkAndHolds(2));
  EXPECT_THAT(keys.Locate("b").status().message(), HasSubstr("'b' is ambiguous"));
  EXPECT_THAT(keys.LocateAll({"a", "b"}).status().message(), HasSubstr("'b' is ambiguous"));
}

TEST(KeyListTest, NamesEverythingThatIsMissing) {
  EXPECT_EQ((KeyList{"a", "b"}).LocateAll({"x", "a", "y"}).status().message(),
            "missing features 'x', 'y'; the input has ['a', 'b']");
}

TEST(KeyListTest, ShortensALongListInMessages) {
  EXPECT_THAT(KeyList(std::vector<std::string>(25, "k")).ToString(), EndsWith("'k' and 5 more]"));
}

}  // namespace
}  // namespace regraft
