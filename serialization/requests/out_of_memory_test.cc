// Sound JSON, for which the process has too little memory.

#include <sys/resource.h>
#include <unistd.h>

#include <fstream>
#include <sstream>
#include <string>

#include "absl/cleanup/cleanup.h"
#include "gmock/gmock.h"
#include "regraft/serialization/json/json_reader.h"
#include "regraft/serialization/requests/request_parser.h"
#include "regraft/serialization/requests/request_stream.h"
#include "regraft/tools/testing/status_matchers.h"

namespace regraft {
namespace {

using ::testing::AllOf;
using ::testing::Not;

std::string LargeJson() { return "{" + std::string(32 << 20, ' ') + "}"; }

// Calls `read` while the process can grow by only 16 MiB.
template <typename Read>
absl::Status ShortOfMemory(Read read) {
  rlimit usual = {};
  EXPECT_EQ(getrlimit(RLIMIT_AS, &usual), 0);
  const absl::Cleanup restore = [&] { setrlimit(RLIMIT_AS, &usual); };
  rlim_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  const rlimit tight = {pages * getpagesize() + (16 << 20), usual.rlim_max};
  EXPECT_EQ(setrlimit(RLIMIT_AS, &tight), 0);
  return read().status();
}

void ExpectOutOfMemory(const absl::Status& status) {
  EXPECT_TRUE(absl::IsResourceExhausted(status)) << status;
  EXPECT_THAT(status, AllOf(Refuses("out of memory"), Not(Refuses("valid"))));
}

TEST(OutOfMemoryTest, InADocument) {
  const std::string json = LargeJson();
  ExpectOutOfMemory(ShortOfMemory([&] { return JsonDocument::Parse(json); }));
  ABSL_EXPECT_OK(JsonDocument::Parse(json));
}

TEST(OutOfMemoryTest, InReadingALine) {
  std::istringstream input("{}\n\n" + LargeJson());
  RequestStream stream(input);
  ABSL_ASSERT_OK(stream.Next());
  ExpectOutOfMemory(ShortOfMemory([&] { return stream.Next(); }));
  EXPECT_EQ(stream.line(), 3u);
}

TEST(OutOfMemoryTest, InParsingARequestAfterWhichTheParserStillWorks) {
  Program program;
  program.interface.inputs.type = ir::TreeSpec::kDict;
  RequestParser parser(program);
  const std::string json = LargeJson();
  for (int i = 0; i < 2; ++i) {
    ExpectOutOfMemory(ShortOfMemory([&] { return parser.Parse(json); }));
    ABSL_EXPECT_OK(parser.Parse("{}"));
  }
  ABSL_EXPECT_OK(parser.Parse(json));
}

}  // namespace
}  // namespace regraft
