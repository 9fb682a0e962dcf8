// Past each limit of docs/limits.md there is a refusal that names it.

#include <filesystem>
#include <fstream>
#include <string>

#include "ATen/ops/empty.h"
#include "ATen/ops/ones.h"
#include "absl/strings/str_cat.h"
#include "regraft/serialization/pt2/reader.h"
#include "regraft/serialization/requests/request_parser.h"
#include "regraft/serialization/requests/value_json.h"
#include "regraft/swap/model.h"
#include "regraft/swap/modules/sparse_modules.h"
#include "regraft/tests/exports.h"
#include "regraft/tests/zip_entries.h"
#include "regraft/tools/testing/status_matchers.h"

namespace regraft {
namespace {

std::string Repeat(std::string_view text, size_t times) {
  std::string repeated;
  for (size_t i = 0; i < times; ++i) repeated += text;
  return repeated;
}

// Loads a small export, with `replacement` in place of the first `old` in its graph's JSON.
absl::StatusOr<Model> LoadChanged(std::string_view old, std::string_view replacement) {
  ZipEntries entries = Unzip(Export("root_ebc_ir").Path());
  std::string& json = entries.at("models/model.json");
  json.replace(json.find(old), old.size(), replacement);
  const std::string path = testing::TempDir() + "changed.pt2";
  std::filesystem::remove(path);
  std::ofstream(path, std::ios::binary) << Zip(entries);
  return Model::Load(path);
}

absl::StatusOr<Model> LoadWithNodes(std::string_view nodes) {
  return LoadChanged(R"("nodes": [)", absl::StrCat(R"("nodes": [)", nodes));
}

TEST(LimitsTest, NodesOfAnExport) {
  EXPECT_THAT(LoadWithNodes(Repeat("0, ", 1'000'000)), Refuses("more than 1000000 nodes"));
}

TEST(LimitsTest, Nesting) {
  EXPECT_THAT(LoadWithNodes(Repeat("[", 100'000) + Repeat("]", 100'000) + ","),
              Refuses("nested more than 200 deep"));
  EXPECT_THAT(LoadChanged("L__self__,,", Repeat("a,a,A;", 101) + "L__self__,,"),
              Refuses("nested more than 100 deep"));
  EXPECT_THAT(LoadChanged("L__self__,,", "a," + Repeat("a.", 100) + "a,A;L__self__,,"),
              Refuses("nested more than 100 deep"));
}

// Reading each level twice would never end.
TEST(LimitsTest, GraphsNestedWhereNoneBelongs) {
  const std::string nested =
      Repeat(R"({"as_graph": {"graph": {"nodes": [], "outputs": [], "tensor_values": {},
                 "sym_int_values": {}, "sym_bool_values": {}, "sym_float_values": {}, "inputs": [)",
             45) +
      Repeat("]}}}", 45);
  EXPECT_THAT(LoadChanged(R"({"as_none": true})", nested), Refuses("not supported"));
}

TEST(LimitsTest, Metadata) {
  ExportedProgram exported = ReadPt2(Export("root_ebc_ir").Path()).value();
  exported.weights["ir_metadata"] = at::empty({(64 << 20) + 1}, at::kByte);
  EXPECT_THAT(Regraft(std::move(exported), SparseSerializers()), Refuses("may have 64 MiB"));
}

TEST(LimitsTest, RequestsAndAnswers) {
  const Model model = Export("root_ebc_ir").Load().value();
  EXPECT_THAT(RequestParser(model.module().program()).Parse(std::string((256 << 20) + 1, ' ')),
              Refuses("longer than 256 MiB"));
  EXPECT_THAT(ToJson(at::ones({1}).expand({1 << 20, 1 << 20})), Refuses("134217728 numbers"));
}

// The file says that the tensor is small, so it is computed at load.
TEST(LimitsTest, MemoryOfAConstant) {
  const std::string_view kNodes = R"(
    {"target": "torch.ops.aten.ones.default", "metadata": {},
     "inputs": [{"name": "size", "arg": {"as_ints": [4294967296]}}],
     "outputs": [{"as_tensor": {"name": "b_ir_metadata"}}]},
    {"target": "torch.ops.aten._assert_async.default", "metadata": {},
     "inputs": [{"name": "self", "arg": {"as_tensor": {"name": "b_ir_metadata"}}}], "outputs": []},)";
  EXPECT_THAT(LoadWithNodes(kNodes), Refuses("if the model needs that much, raise"));
}

TEST(LimitsTest, AnOperatorThatReadsAFile) {
  EXPECT_THAT(LoadWithNodes(R"({"target": "torch.ops.aten.from_file.default", "metadata": {},
      "inputs": [{"name": "filename", "arg": {"as_string": "README.md"}}], "outputs": []},)"),
              Refuses("may not call aten.from_file.default"));
}

}  // namespace
}  // namespace regraft
