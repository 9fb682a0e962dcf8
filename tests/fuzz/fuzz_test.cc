// A quick run of each fuzz target on the same mutations every time.

#include <random>
#include <string>

#include "gtest/gtest.h"
#include "regraft/tests/fuzz/mutate.h"
#include "regraft/tests/fuzz/target.h"

namespace regraft::fuzz {

void PrintTo(const Target& target, std::ostream* out) { *out << target.name; }

namespace {

class FuzzTest : public testing::TestWithParam<Target> {};

TEST_P(FuzzTest, AnswersOrRefusesEachMutant) {
  const std::vector<Case> cases = GetParam().make_cases();
  ASSERT_LE(cases.size(), 256);
  for (const Case& sound : cases) ASSERT_EQ(sound.run(sound.seed), absl::OkStatus());

  constexpr int kMutants = 1000;
  std::mt19937_64 random;
  int refused = 0;
  for (int i = 0; i < kMutants; ++i) {
    const Case& picked = cases[i % cases.size()];
    std::string input = Mutate(picked.seed, random);
    if (i % 3 == 0) input = Mutate(input, random);
    const absl::Status status = picked.run(input);
    refused += !status.ok();
    EXPECT_TRUE(status.ok() || !status.message().empty()) << "mutant " << i;
    EXPECT_FALSE(absl::IsInternal(status)) << "mutant " << i << ": " << status;
  }
  // Otherwise the mutants test nothing, or only the first check.
  EXPECT_GT(refused, kMutants / 50);
  EXPECT_LT(refused, kMutants - kMutants / 50);
}

INSTANTIATE_TEST_SUITE_P(, FuzzTest, testing::ValuesIn(Targets()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace regraft::fuzz
