// The `regraft` command, as a user's script sees it.

#include <sys/wait.h>

#include <cstdlib>
#include <fstream>
#include <set>
#include <sstream>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/substitute.h"
#include "gmock/gmock.h"
#include "simdjson.h"

namespace regraft {
namespace {

using ::testing::HasSubstr;

constexpr char kModel[] = "examples/dlrm/model.pt2";
constexpr char kLabelled[] = "tests/format/v1_additions/labelled/model.pt2";
constexpr char kRequest[] =
    R"({"dense_features": [[-0.5, 1.0]], "sparse_features": {"user": [[7]], "item": [[42]], "tags": [[3, 11]]}})";

std::string Read(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

std::string Write(std::string_view name, std::string_view text) {
  const std::string path = absl::StrCat(testing::TempDir(), name);
  std::ofstream(path, std::ios::binary) << text;
  return path;
}

struct Outcome {
  int status;
  std::string out;
  std::string err;
};

Outcome Regraft(std::string_view arguments, std::string_view input = "") {
  const std::string out = Write("out", "");
  const std::string err = Write("err", "");
  const int status = std::system(
      absl::StrCat("tools/regraft ", arguments, " <", Write("in", input), " >", out, " 2>", err)
          .c_str());
  return {WEXITSTATUS(status), Read(out), Read(err)};
}

Outcome Score(std::string_view input, std::string_view flags = "") {
  return Regraft(absl::StrCat("run ", kModel, " ", flags), input);
}

std::string Changed(std::string_view old_text, std::string_view new_text) {
  return absl::StrReplaceAll(kRequest, {{old_text, new_text}}) + "\n";
}

std::string WithIds(std::string_view ids) {
  return absl::StrCat(R"({"dense_features": [[-0.5, 1.0]], "sparse_features": )", ids, "}\n");
}

void ExpectRefusal(const Outcome& outcome, const std::string& message) {
  EXPECT_EQ(outcome.status, 1) << message;
  EXPECT_THAT(outcome.err, HasSubstr(message));
}

// Checks that `answers` has `count` lines, each the eager model's answer to kRequest.
void ExpectScores(const std::string& answers, int count) {
  simdjson::dom::parser parser;
  const std::string expected = Read("examples/dlrm/expected.jsonl");
  const double score = parser.parse(expected.substr(0, expected.find('\n')))["data"].at(0);
  std::istringstream lines(answers);
  for (std::string line; std::getline(lines, line); --count) {
    EXPECT_NEAR(double(parser.parse(line)["data"].at(0)), score, 1e-5);
  }
  EXPECT_EQ(count, 0);
}

TEST(RunTest, AnswersEverySpellingOfARequestAlike) {
  const Outcome outcome = Score(absl::StrCat(
      "\xEF\xBB\xBF", kRequest, "\r\n\r\n", Changed("[[7]]", "[[7.0]]"),
      Changed("[[7]]", R"([["7"]])"), Changed("[[7]]", R"([["7.0"]])"),
      Changed(", ", "," + std::string(4093, ' ')), Changed("{", "{\n  "),
      Changed("[[-0.5, 1.0]]", R"({"dtype": "float64", "shape": [1, 2], "data": [-0.5, 1]})"),
      WithIds(R"({"keys": ["tags", "x", "item", "user"], "offsets": [0, 2, 3, 4, 5],)"
              R"( "values": [3, 11, 9223372036854775807, 42, 7]})"),
      WithIds(
          R"({"keys": ["user", "item", "tags"], "values": [1, 7, 42, 3, 11], "lengths": [1, 1, 1, 2],)"
          R"( "stride_per_key": [2, 1, 1], "inverse_indices": [[1], [0], [0]]})"),
      R"([[[-0.5, 1.0]], {"item": [[42]], "user": [[7]], "tags": [[3, 11]]}])"));
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  ExpectScores(outcome.out, 10);
}

TEST(RunTest, NamesTheLineOfABadRequestAndKeepsEarlierAnswers) {
  const Outcome outcome = Score(absl::StrCat(kRequest, "\n\n", Changed("[3, 11]", "[3, 123456]")));
  for (const char* part : {"line 3", "'tags'", "123456", "sample 0"}) ExpectRefusal(outcome, part);
  ExpectScores(outcome.out, 1);
}

TEST(RunTest, NamesWhatIsWrongWithARequest) {
  const std::pair<std::string, std::string> cases[] = {
      {Changed("\"item\"", "\"iten\""), "'item'"},
      {Changed("[[7]]", "[[7], [8]]"), "disagrees"},
      {Changed("[[-0.5, 1.0]]", "[[0, 1], [2, 3]]"), "batch or other sizes disagree"},
      {Changed("[[-0.5, 1.0]]", "[[0, 1, 2]]"),
       "'dense_features' is a tensor of float32 and shape [1, 3]"},
      {Changed("[[-0.5, 1.0]]", "[[0, 1], [2]]"), "expected an array of 2"},
      {Changed("1.0", "1e60"), "fits float32"},
      {Changed("1.0", R"("1e999")"), "fits float64"},
      {Changed("[[42]]", R"([["4e1"]])"), "in decimal digits"},
      {Changed("[[42]]", "[[4.2]]"), "feature 'item': expected an integer, got 4.2"},
      {Changed("[[42]]", "[[9223372036854775808]]"),
       "feature 'item': expected an integer that fits int64"},
      {Changed("[[42]]", "[[18446744073709551616]]"), "in 'sparse_features.item' near column"},
      {"{\n\n\"dense_features\": [[1 2]]\n}", "in 'dense_features' near line 3 of the request"},
      {absl::StrCat(kRequest, "\r", kRequest), "more text follows the request"},
      {"# a comment\n", "starts with { or ["},
      {std::string("{\0}\0", 4), "UTF-16"},
      {std::string(300, '[') + std::string(300, ']'), "nested more than 200 deep"},
      {Changed("[[7]]", "[[1e17]]"), "lost bits"},
      {absl::StrCat("[", kRequest, "]"), "one request on each line"},
      {Changed("[[7]]", "[7]"), "feature 'user': expected a bag"},
      {WithIds(R"({"keys": ["user", "item", "tags"], "values": [1, 2], "lengths": [1, 1, 1]})"),
       "lengths"},
      {WithIds(R"({"keys": ["user"], "values": [], "lengths": [0], "wieghts": []})"), "'wieghts'"},
      {"{\"dense_features\": [[1, 2]\n" + std::string(kRequest), "line 1: not valid JSON"},
  };
  for (const auto& [request, message] : cases) ExpectRefusal(Score(request), message);
}

TEST(RunTest, GivesUpOnALineWithoutEnd) {
  ExpectRefusal(Score("", "--input /dev/zero"), "line 1: the request is longer than 256 MiB");
}

TEST(RunTest, HoldsARequestToItsMemoryLimit) {
  const auto many = [](std::string_view item) {
    return "[" + absl::StrJoin(std::vector(20000, item), ", ") + "]";
  };
  const std::string large = absl::Substitute(
      R"({"dense_features": $0, "sparse_features": {"user": $1, "item": $1, "tags": $1}})",
      many("[0, 0]"), many("[]"));
  const Outcome outcome = Score(absl::StrCat(kRequest, "\n", large), "--max-request-memory 1MB");
  ExpectRefusal(outcome, "limit of 1000000; send smaller batches, or raise --max-request-memory");
  ExpectScores(outcome.out, 1);
  EXPECT_EQ(Score(large).status, 0);
  EXPECT_EQ(Score(large, "--max-request-memory 0").status, 0);
}

TEST(RunTest, SkipsABadIdOrReadsRowZeroWhenAsked) {
  ExpectScores(Score(Changed("[3, 11]", "[3, -1, 11]"), "--bad-ids skip").out, 1);
  const Outcome row_zero =
      Score(Changed("[[7]]", "[[-1]]") + Changed("[[7]]", "[[0]]"), "--bad-ids row0");
  const size_t half = row_zero.out.size() / 2;
  EXPECT_EQ(row_zero.status, 0);
  EXPECT_EQ(row_zero.out.substr(0, half), row_zero.out.substr(half));
}

TEST(RunTest, ReadsAndWritesFilesButNeverOverwritesItsInput) {
  const std::string requests = Write("requests", kRequest);
  const std::string answers = Write("answers", "");
  EXPECT_EQ(Score("", "--input " + requests + " --output " + answers).status, 0);
  ExpectScores(Read(answers), 1);
  ExpectRefusal(Score("", "--input " + requests + " --output " + requests), "would overwrite");
  EXPECT_EQ(Read(requests), kRequest);
  ExpectRefusal(Score(kRequest, "--output /dev/full"), "cannot write");
}

TEST(LoadTest, SaysWhatAFileIsInstead) {
  const std::string model = Read(kModel);
  const std::pair<std::string, std::string> cases[] = {
      {"nowhere.pt2", "No such file"},
      {Write("empty", ""), "empty"},
      {Write("cut", model.substr(0, model.size() / 2)), "truncated"},
      {Write("text", kRequest), "not a torch.export archive"},
      {Write("old", absl::StrReplaceAll(model, {{"weights_config", "weights_pickle"}})), "2.9"},
      {Write("broken", absl::StrReplaceAll(model, {{"\"nodes\"", "\"nodez\""}})), "'nodes'"},
      {"tests/fixtures/foreign/torch_save.pt", "a torch.save file"},
      {"tests/fixtures/foreign/torchscript.pt", "a TorchScript file"},
  };
  for (const auto& [path, message] : cases) ExpectRefusal(Regraft("run " + path), message);
}

TEST(LoadTest, NamesFlagsWhereTheLibraryNamesItsOptions) {
  ExpectRefusal(Regraft("run tests/fixtures/data/dlrm_ir_meta/model.pt2"), "with --weights");
  ExpectRefusal(Regraft("run tests/format/v1/regroup.regraft --weights x"), "use --weights when");
  const Outcome warned = Regraft(
      "inspect --json --bad-ids skip --disable-pass raise-embeddings "
      "tests/fixtures/data/transformer_plain/model.pt2");
  EXPECT_THAT(warned.err, HasSubstr("--bad-ids does not reach"));
  EXPECT_THAT(warned.out, HasSubstr("--bad-ids does not reach"));
}

TEST(LoadTest, RunsAnArchiveThatNamesAGpuOnTheCpu) {
  // Of equal lengths, so that the ZIP file stays whole.
  const auto on_gpu = [](const std::string& path) {
    const std::string bytes =
        absl::StrReplaceAll(Read(path), {{R"("cpu", "index": null)", R"("cuda", "index":   0)"},
                                         {R"("device": "cpu")", R"("device":"cuda")"}});
    EXPECT_NE(bytes, Read(path));
    return Write("on_gpu", bytes);
  };
  ExpectScores(Regraft("run " + on_gpu(kModel), kRequest).out, 1);

  const std::string folder =
      "tests/fixtures/data/transformer_plain/";  // It calls zeros(device=...).
  const std::string requests = Read(folder + "requests.jsonl");
  const Outcome outcome = Regraft("run " + on_gpu(folder + "model.pt2"), requests);
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(outcome.out, Regraft("run " + folder + "model.pt2", requests).out);
}

TEST(UsageTest, ExitsWithTwo) {
  for (const char* arguments :
       {"", "run", "run x --tables huge", "inspect x --json --dot", "convert x y --quantize int3",
        "publish x y", "unpublish x", "run x --max-batch 4", "verify x --retrained",
        "verify x --min-overlap 2", "verify x --tolerance nan", "bench x --seconds nan",
        "bench x --bag-sizes 3 2"}) {
    EXPECT_EQ(Regraft(arguments).status, 2) << arguments;
  }
  EXPECT_EQ(Regraft("--help").status, 0);
}

TEST(InspectTest, ShowsAnExampleRequestThatTheModelAnswers) {
  for (const char* name :
       {"dlrm_ir_static", "nested_io_ir", "variable_stride_ir", "weighted_plain"}) {
    const std::string model = absl::StrCat("tests/fixtures/data/", name, "/model.pt2");
    simdjson::dom::parser parser;
    const simdjson::dom::element summary = parser.parse(Regraft("inspect --json " + model).out);
    EXPECT_EQ(std::string_view(summary["swapped"].at(0)["type"]), "EmbeddingBagCollection");
    const Outcome outcome =
        Regraft("run " + model, simdjson::minify(summary["example_request"].value()));
    EXPECT_EQ(outcome.status, 0) << name << ": " << outcome.err;
    EXPECT_NE(outcome.out, "");
  }
}

TEST(InspectTest, ShowsTheTypesAndTheBatchSize) {
  const std::string json = Regraft(absl::StrCat("inspect --json ", kModel)).out;
  EXPECT_THAT(json, HasSubstr(R"({"name": "result", "type": "float32[batch]", "batched": true})"));

  const std::string fixed = "inspect tests/fixtures/data/dlrm_ir_static/model.pt2";
  EXPECT_THAT(Regraft(fixed).out, HasSubstr("Batch size: fixed at 6"));
  EXPECT_THAT(Regraft(fixed + " --pad").out, HasSubstr("Batch size: dynamic, at most 6"));
  EXPECT_THAT(Regraft(fixed + " --pad --json").out, HasSubstr(R"("fixed_batch": 6)"));
}

TEST(InspectTest, ShowsWhatWasSwappedInEveryForm) {
  const std::string inspect = absl::StrCat("inspect ", kModel);
  EXPECT_THAT(Regraft(inspect).out, HasSubstr("EmbeddingBagCollection, 3 tables"));
  EXPECT_THAT(Regraft(inspect + " --graph").out,
              HasSubstr("call_module sparse_arch.embedding_bag_collection"));
  EXPECT_THAT(Regraft(inspect + " --dot").out,
              HasSubstr(R"(embedding_bag_collection\nEmbeddingBagCollection\nuser_table, )"));
  EXPECT_THAT(Regraft(inspect + " --graph-json").out, HasSubstr(R"("allow_partial": true)"));
}

TEST(InspectTest, ListsATableOnceHoweverOftenItIsLookedUp) {
  const std::string inspect = "inspect tests/fixtures/data/called_twice_plain/model.pt2";
  simdjson::dom::parser parser;
  const simdjson::dom::array tables = parser.parse(Regraft(inspect + " --json").out)["tables"];
  std::set<std::string> names;
  for (const auto table : tables) names.emplace(std::string_view(table["name"]));
  ASSERT_LT(names.size(), tables.size());
  const std::vector<std::string> parts = absl::StrSplit(Regraft(inspect).out, "  fp32  ");
  EXPECT_EQ(parts.size() - 1, names.size());
}

TEST(InspectTest, NamesSizesInWordsInTheGraph) {
  const std::string graph = Regraft("inspect --graph tests/fixtures/data/dlrm_plain/model.pt2").out;
  EXPECT_THAT(graph, HasSubstr("%dense_features: float32[batch, 3] = input"));
  EXPECT_THAT(graph, HasSubstr("[3*batch] = input"));
  EXPECT_THAT(graph, testing::Not(testing::ContainsRegex(R"([[ *]s[0-9]+)")));
}

TEST(InspectTest, SaysWhichInputsMustBeABatchOfOne) {
  const std::string text = Regraft(absl::StrCat("inspect ", kLabelled)).out;
  EXPECT_THAT(text, HasSubstr("float32[1, 4]; must be a batch of one\n"));
  EXPECT_THAT(text, HasSubstr("int64[batch]\n"));
  const std::string json = Regraft(absl::StrCat("inspect --json ", kLabelled)).out;
  EXPECT_THAT(json, HasSubstr(R"("float32[1, 4]", "batched": false, "batch_of_one": true})"));
  EXPECT_THAT(json, HasSubstr(R"("int64[batch]", "batched": true, "batch_of_one": false})"));
}

TEST(InspectTest, SaysWhatRunsOnLibtorch) {
  const std::string inspect = absl::StrCat("inspect --json ", kLabelled);
  const std::string cumsum = R"({"operator": "aten.cumsum", "calls": 1, "modules": [""]})";
  const std::string linear = R"({"operator": "aten.linear", "calls": 1, "modules": ["head"]})";
  const auto on_libtorch = [&](std::string_view flags) {
    simdjson::dom::parser parser;
    std::string operators;
    for (const auto entry : parser.parse(Regraft(absl::StrCat(inspect, flags)).out)["libtorch"])
      absl::StrAppend(&operators, std::string_view(entry["operator"]), " ");
    return operators;
  };
  EXPECT_THAT(Regraft(inspect).out, testing::AllOf(HasSubstr(cumsum), HasSubstr(linear)));
  EXPECT_EQ(on_libtorch(""), "aten.cumsum aten.squeeze ");
  EXPECT_THAT(on_libtorch(" --disable-pass fuse-regions --disable-pass fuse-linear"),
              HasSubstr("aten.linear"));
  EXPECT_THAT(Regraft(absl::StrCat("inspect ", kModel)).out, HasSubstr("Operators on libtorch\n"));
}

TEST(InspectTest, NeedsNoWeightsThatTheExportLeftOut) {
  const std::string folder = "tests/fixtures/data/dlrm_ir_meta/";
  const std::string inspect = "inspect " + folder + "model.pt2";
  const std::string weights = " --weights " + folder + "tables.safetensors";
  for (const char* form : {" --graph", " --graph-json", " --dot"}) {
    const Outcome without = Regraft(inspect + form);
    EXPECT_EQ(without.status, 0) << without.err;
    EXPECT_EQ(without.out, Regraft(inspect + weights + form).out);
  }
  EXPECT_THAT(Regraft(inspect).out,
              HasSubstr("give them with --weights\n  sparse_arch.embedding_bag_collection."));
  EXPECT_THAT(Regraft(inspect + weights + " --json").out, HasSubstr(R"("missing_weights": [])"));
  ExpectRefusal(Regraft("run " + folder + "model.pt2"), "has no data");
  // It leaves out a table that it does not read.
  EXPECT_THAT(Regraft(absl::StrCat("inspect --json ", kLabelled)).out,
              HasSubstr(R"("missing_weights": [])"));
}

TEST(InspectTest, ShowsTheVersionAndLabelsAsText) {
  const std::string converted = Write("labelled", "");
  ASSERT_EQ(Regraft(absl::StrCat("convert ", kLabelled, " ", converted)).status, 0);
  EXPECT_THAT(
      Regraft("inspect --json " + converted).out,
      HasSubstr(R"("version": "2.1", "labels": {"note": "\"é\"\u000anext", "team": "ads"})"));
  EXPECT_THAT(Regraft("inspect " + converted).out,
              HasSubstr("\\nnext\n  team  ads\n\nVersion: 2.1\n"));
  EXPECT_THAT(Regraft(absl::StrCat("inspect --json ", kModel)).out,
              HasSubstr(R"("version": null, "labels": {})"));
}

TEST(HelpTest, PutsACommandsOwnOptionsFirstAndShowsNoTypes) {
  for (const auto& [command, own] : {std::pair("bench", "--batch N"),
                                     {"inspect", "--dot"},
                                     {"apply", "--delta FILE"},
                                     {"publish", "--store URL"}}) {
    const std::string help = Regraft(absl::StrCat(command, " --help")).out;
    EXPECT_LT(help.find(own), help.find("LOADING THE MODEL")) << help;
    EXPECT_THAT(help, HasSubstr("--tables mapped|resident"));
    EXPECT_THAT(help, testing::Not(testing::ContainsRegex("INT|FLOAT|TEXT")));
  }
}

TEST(ConvertTest, WritesAFileThatRunsAndWhoseDamageVerifyFinds) {
  const std::string path = Write("converted", Read(kModel));
  const Outcome converted = Regraft(absl::StrCat("convert ", path, " ", path));
  EXPECT_EQ(converted.status, 0) << converted.err;
  ExpectScores(Regraft("run " + path, kRequest).out, 1);
  EXPECT_THAT(Regraft("verify " + path).out, HasSubstr("Checksums: ok"));

  std::string bytes = Read(path);
  bytes.back() ^= 1;
  ExpectRefusal(Regraft("verify " + Write("damaged", bytes)), "the checksum is wrong for '");
  bytes.pop_back();
  ExpectRefusal(Regraft("run " + Write("short", bytes)), "copy or convert it again");
}

TEST(VerifyTest, ReplaysTheStoredRequestsAndShowsWhatQuantizingCost) {
  const std::string original = "tests/format/v1/position_weighted.regraft";
  const Outcome exact = Regraft("verify " + original);
  EXPECT_EQ(exact.status, 0) << exact.err;
  EXPECT_THAT(exact.out, HasSubstr("3 replayed; largest difference"));

  const std::string coarse = Write("coarse", "");
  ASSERT_EQ(Regraft(absl::StrCat("convert ", original, " ", coarse, " --quantize int2")).status, 0);
  const Outcome rough = Regraft("verify " + coarse);
  EXPECT_EQ(rough.status, 0) << rough.err;
  EXPECT_THAT(rough.out, HasSubstr("with tables quantized"));
  ExpectRefusal(Regraft("verify --tolerance 1e-3 " + coarse), "beyond the tolerance");
}

TEST(ConvertTest, NeverOverwritesTheWeights) {
  const std::string folder = "tests/fixtures/data/dlrm_ir_meta/";
  const std::string tables = Write("tables", Read(folder + "tables.safetensors"));
  ExpectRefusal(
      Regraft(absl::StrCat("convert ", folder, "model.pt2 ", tables, " --weights ", tables)),
      "would overwrite");
  EXPECT_EQ(Read(tables), Read(folder + "tables.safetensors"));
}

TEST(ConvertTest, ReportsWhatQuantizingDid) {
  const Outcome outcome =
      Regraft(absl::StrCat("convert ", kModel, " ", Write("small", ""), " --quantize int8"));
  for (const char* part : {"fp32 -> int8", "error: ", "Weights: "}) {
    EXPECT_THAT(outcome.out, HasSubstr(part));
  }
}

TEST(RunTest, PadsASmallerBatchOnlyWhenAsked) {
  const std::string folder = "tests/fixtures/data/dlrm_ir_static/";
  const std::string run =
      absl::StrCat("run ", folder, "model.pt2 --input ", folder, "smaller.jsonl");
  ExpectRefusal(Regraft(run), "with --pad, or export");
  EXPECT_EQ(Regraft(run + " --pad").status, 0);
}

TEST(RunTest, SaysWhyADeviceCannotBeUsed) {
  ExpectRefusal(Score(kRequest, "--device gpu"), "'gpu' is not a device");
  ExpectRefusal(Score(kRequest, "--device cuda:100"), "GPU");
  ExpectRefusal(Score(kRequest, "--device xpu"), "no back end for the device xpu");
}

TEST(BenchTest, CountsTheSamplesOfGeneratedAndRecordedRequests) {
  const std::pair<std::string, double> cases[] = {
      {"--batch 5 --bag-sizes 0 4 --zipf 1.1 --callers 2", 5}, {"--input -", 1}};
  for (const auto& [flags, batch] : cases) {
    const Outcome outcome =
        Regraft(absl::StrCat("bench ", kModel, " --json --profile --seconds 0 ", flags), kRequest);
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    simdjson::dom::parser parser;
    const simdjson::dom::element report = parser.parse(outcome.out);
    EXPECT_EQ(double(report["batch"]), batch);
    EXPECT_LE(double(report["p50_us"]), double(report["p99_us"]));
    EXPECT_GT(double(report["samples_per_second"]), 0);
    EXPECT_THAT(simdjson::minify(report["modules"].value()), HasSubstr("\"sparse_arch\""));
  }
  ExpectRefusal(Regraft(absl::StrCat("bench ", kModel, " --input -"), "\n"), "no requests");
}

TEST(BenchTest, GeneratesOnlyTheBatchesThatTheModelTakes) {
  const std::string bench = "bench tests/fixtures/data/dlrm_ir_static/model.pt2 --seconds 0";
  EXPECT_THAT(Regraft(bench).out, HasSubstr("Batch 6:"));
  ExpectRefusal(Regraft(bench + " --batch 2"), "fixed at 6");
  EXPECT_THAT(Regraft(bench + " --batch 2 --pad").out, HasSubstr("Batch 2:"));
  ExpectRefusal(Regraft(bench + " --batch 7 --pad"), "at most 6");
}

}  // namespace
}  // namespace regraft
