#include "regraft/serialization/files/safetensors.h"

#include <cstdint>
#include <fstream>
#include <string>
#include <string_view>
#include <tuple>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "regraft/tools/testing/status_matchers.h"

namespace regraft {
namespace {

using ::testing::ElementsAre;

// Reads a file of the float 1.0 as "one", and then 8 bytes that `other` describes.
absl::StatusOr<std::map<std::string, at::Tensor>> ReadBeside(std::string_view other) {
  const std::string header = absl::StrCat(
      R"({"one": {"dtype": "F32", "shape": [1], "data_offsets": [0, 4]}, "other": )", other, "}");
  const uint64_t size = header.size();
  const std::string path = testing::TempDir() + "weights.safetensors";
  std::ofstream(path, std::ios::binary)
      << std::string_view(reinterpret_cast<const char*>(&size), sizeof size) << header
      << std::string_view("\0\0\x80\x3f", 4) << "12345678";
  ABSL_ASSIGN_OR_RETURN(Safetensors contents, ReadSafetensors(MapFile(path).value()));
  return contents.tensors;
}

TEST(SafetensorsTest, ReadsTheDTypesOfTorchAndKeepsTheBytesOfAnyOther) {
  // The size in the header, and then that of the tensor.
  const std::tuple<const char*, int, at::ScalarType, int> cases[] = {
      {"U16", 4, at::kUInt16, 4},
      {"U32", 2, at::kUInt32, 2},
      {"U64", 1, at::kUInt64, 1},
      {"C64", 1, at::kComplexFloat, 1},
      {"F8_E4M3", 8, at::kFloat8_e4m3fn, 8},
      {"F8_E5M2", 8, at::kFloat8_e5m2, 8},
      {"F4", 16, at::kBits8, 8},
      {"NOT_YET_INVENTED", 3, at::kBits8, 8}};
  for (const auto& [name, declared, dtype, size] : cases) {
    SCOPED_TRACE(name);
    const auto tensors = ReadBeside(absl::StrCat(R"({"dtype": ")", name, R"(", "shape": [)",
                                                 declared, R"(], "data_offsets": [4, 12]})"));
    ABSL_ASSERT_OK(tensors);
    EXPECT_EQ(tensors->at("one").item<float>(), 1);
    const at::Tensor& other = tensors->at("other");
    EXPECT_EQ(other.scalar_type(), dtype);
    EXPECT_THAT(other.sizes(), ElementsAre(size));
    EXPECT_EQ(std::string_view(static_cast<const char*>(other.const_data_ptr()), 8), "12345678");
  }
}

TEST(SafetensorsTest, RefusesADamagedFileWhateverTheDType) {
  for (const char* other : {R"({"dtype": "F4", "shape": [18], "data_offsets": [4, 13]})",
                            R"({"dtype": "F4", "shape": [0], "data_offsets": [8, 4]})",
                            R"({"dtype": "U16", "shape": [3], "data_offsets": [4, 12]})",
                            R"({"shape": [8], "data_offsets": [4, 12]})"}) {
    EXPECT_THAT(ReadBeside(other), Refuses("tensor 'other': ")) << other;
  }
  EXPECT_THAT(ReadBeside("{"), Refuses("its header is not valid JSON"));
  const std::string other = R"({"dtype": "I64", "shape": [1], "data_offsets": [4, 12]})";
  EXPECT_THAT(ReadBeside(other + R"(, "one": )" + other), Refuses("two tensors are named 'one'"));
}

}  // namespace
}  // namespace regraft
