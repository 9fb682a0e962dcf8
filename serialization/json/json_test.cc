#include <cmath>
#include <limits>

#include "gmock/gmock.h"
#include "regraft/serialization/json/json_reader.h"
#include "regraft/serialization/json/json_writer.h"

namespace regraft {
namespace {

using ::testing::ElementsAre;

TEST(JsonReaderTest, ReadsTypedFields) {
  const JsonDocument document =
      JsonDocument::Parse(R"({"a": [1, 2], "b": null, "c": {"as_float": 3}})").value();
  const Json root = document.root();
  EXPECT_THAT(root["a"].Ints(), ElementsAre(1, 2));
  EXPECT_FALSE(root.Find("b"));
  EXPECT_EQ(root["c"].Choice().first, "as_float");
  EXPECT_EQ(root["c"].Choice().second.Double(), 3.0);
  EXPECT_TRUE(document.status().ok());
}

TEST(JsonReaderTest, ReadsOnAfterAnErrorAndKeepsTheFirst) {
  const JsonDocument document = JsonDocument::Parse(R"({"a": {"b": "text"}})").value();
  EXPECT_EQ(document.root()["a"]["b"].Int(), 0);
  EXPECT_TRUE(document.root()["x"]["y"].At(3).Items().empty());
  EXPECT_EQ(document.status().message(), "'b' must be an integer");
}

TEST(JsonReaderTest, RefusesMalformedAndBottomlessText) {
  EXPECT_FALSE(JsonDocument::Parse("").ok());
  EXPECT_FALSE(JsonDocument::Parse("{\"a\": ").ok());
  EXPECT_FALSE(JsonDocument::Parse(std::string(500, '[') + std::string(500, ']')).ok());
}

TEST(JsonWriterTest, WritesNumbersAsPythonDoesAndEscapesText) {
  JsonWriter json;
  json.Object([&] {
    json.Key("a\"\\\n\xc3\xa9").Array(std::vector<double>{0.1F, 2, 1e30, -HUGE_VAL});
    json.Key("\xff").Write(std::numeric_limits<int64_t>::max());
    json.Key("").Array([&] { json.Write(true); });
  });
  EXPECT_EQ(std::move(json).Finish(),
            R"({"a\"\\\u000aé": [0.10000000149011612, 2.0, 1e+30, "-Infinity"], )"
            R"("\ufffd": 9223372036854775807, "": [true]})");
}

}  // namespace
}  // namespace regraft
