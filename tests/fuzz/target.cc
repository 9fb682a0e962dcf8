#include "regraft/tests/fuzz/target.h"

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>

#include "absl/crc/crc32c.h"
#include "absl/log/check.h"
#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "regraft/graph/ir/text.h"
#include "regraft/graph/runtime/memory_limit.h"
#include "regraft/serialization/metadata/capnp_metadata.h"
#include "regraft/serialization/metadata/torchrec_json.h"
#include "regraft/serialization/model_file/preamble.h"
#include "regraft/serialization/pt2/reader.h"
#include "regraft/serialization/serializer.h"
#include "regraft/serving/arrow/table_scorer.h"
#include "regraft/serving/arrow/testing.h"
#include "regraft/swap/model.h"
#include "regraft/swap/modules/sparse_modules.h"
#include "regraft/swap/sparse_extensions.h"
#include "regraft/swap/verify/replay.h"
#include "regraft/tests/fuzz/exercise.h"
#include "regraft/tests/fuzz/server_cases.h"
#include "regraft/tests/zip_entries.h"

namespace regraft::fuzz {
namespace {

namespace fs = std::filesystem;

std::string Read(const fs::path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

std::set<fs::path> FilesIn(const fs::path& folder) {
  return {fs::directory_iterator(folder), fs::directory_iterator()};
}

struct Fixture {
  explicit Fixture(const fs::path& folder)
      : model(folder / "model.pt2"), requests(Read(folder / "requests.jsonl")) {
    first_request = requests.substr(0, requests.find('\n'));
  }

  std::string model;
  std::string requests;
  std::string first_request;
};

// The exports that load as they are.
std::vector<Fixture> Fixtures() {
  std::vector<Fixture> fixtures;
  for (const fs::path& folder : FilesIn("tests/fixtures/data")) {
    if (absl::StrContains(Read(folder / "about.json"), R"("refusal": null)") &&
        !fs::exists(folder / "tables.safetensors")) {
      fixtures.emplace_back(folder);
    }
  }
  return fixtures;
}

absl::Status LoadAndExercise(std::string_view bytes, std::string_view requests,
                             LoadOptions options = {}) {
  options.max_request_memory = kMemoryLimit;
  ABSL_ASSIGN_OR_RETURN(const Model model, Model::Load(ScratchFile(bytes).path(), options));
  return Exercise(model, requests);
}

// Each export's graph, and some exports' lists of weights.
std::vector<Case> ExportJsonCases() {
  std::vector<Case> cases;
  for (const Fixture& fixture : Fixtures()) {
    const ZipEntries entries = Unzip(fixture.model);
    for (const auto& [name, text] : entries) {
      const bool is_wanted = name.starts_with("models/") || cases.size() % 4 == 0;
      if (!name.ends_with(".json") || !is_wanted) continue;
      cases.push_back({text, [entries, name, fixture](std::string_view json) {
                         ZipEntries changed = entries;
                         changed[name] = json;
                         return LoadAndExercise(Zip(changed), fixture.first_request);
                       }});
    }
  }
  return cases;
}

// The ZIP file around an export, and a safetensors file beside one.
std::vector<Case> ContainerCases() {
  const Fixture whole("tests/fixtures/data/root_ebc_ir");
  const Fixture on_meta("tests/fixtures/data/dlrm_ir_meta");
  return {{Read(whole.model),
           [whole](std::string_view zip) { return LoadAndExercise(zip, whole.first_request); }},
          {Read("tests/fixtures/data/dlrm_ir_meta/tables.safetensors"),
           [on_meta](std::string_view tables) {
             return LoadAndExercise(Read(on_meta.model), on_meta.first_request,
                                    {.weights_path = ScratchFile(tables).path()});
           }}};
}

// The header gets a checksum that matches, as if Regraft had written it.
Case HeaderCase(const std::string& file, std::function<absl::Status(std::string_view)> use) {
  using model_file::Preamble;
  Preamble preamble;
  std::memcpy(&preamble, file.data(), sizeof preamble);
  return {file.substr(sizeof preamble, preamble.header_size), [=](std::string_view header) {
            const Preamble fresh{
                .header_checksum = static_cast<uint32_t>(absl::ComputeCrc32c(header)),
                .header_size = header.size()};
            std::string changed = file;
            std::memcpy(changed.data(), &fresh, sizeof fresh);
            return use(changed.replace(sizeof fresh, header.size(), header));
          }};
}

std::vector<Case> HeaderCases() {
  std::vector<Case> cases;
  for (const fs::path& path : FilesIn("tests/format/v1")) {
    const std::string request = Model::Load(path).value().stored_requests().at(0).request;
    cases.push_back(HeaderCase(
        Read(path), [=](std::string_view file) { return LoadAndExercise(file, request); }));
  }
  return cases;
}

// What the format has gained: the headers that use it, and the files that `regraft.export` adds to
// an archive.
std::vector<Case> AdditionCases() {
  const auto replay = [](std::string_view file) -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(const Model model, Model::Load(ScratchFile(file).path(),
                                                         {.max_request_memory = kMemoryLimit}));
    std::ostringstream report;
    ABSL_RETURN_IF_ERROR(swap::Replay(model, {}, report).status());
    return Exercise(model, "");
  };
  const fs::path folder = "tests/format/v1_additions";
  std::vector<Case> cases = {HeaderCase(Read(folder / "labelled/model.regraft"), replay)};
  for (const fs::path& path : FilesIn(folder)) {
    if (path.extension() == ".regraft") cases.push_back(HeaderCase(Read(path), replay));
  }
  const ZipEntries entries = Unzip(folder / "labelled/model.pt2");
  for (const auto& [name, text] : entries) {
    if (!name.starts_with("extra/")) continue;
    cases.push_back({text, [entries, name, replay](std::string_view contents) {
                       ZipEntries changed = entries;
                       changed[name] = contents;
                       return replay(Zip(changed));
                     }});
  }
  return cases;
}

// Has a row of zeros for every id.
class BlankStore final : public RowStore {
 public:
  absl::Status Read(absl::Span<const Rows> reads) override {
    for (const Rows& rows : reads) std::fill_n(rows.out, rows.indices.size() * rows.row_bytes, 0);
    return absl::OkStatus();
  }
  absl::Status Write(std::string_view, int64_t, int64_t, std::string_view) override {
    return absl::OkStatus();
  }
  absl::Status Erase(std::string_view, int64_t) override { return absl::OkStatus(); }
};

// A delta, whole or only its header, and the header of a file that one is given to.
std::vector<Case> DeltaCases() {
  const fs::path folder = "tests/format/v1_additions/deltas";
  const std::string request = Read(folder / "request.json");
  const auto take = [=](const Model& model, std::string_view delta) -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(const Model next, model.WithDelta(ScratchFile(delta).path()));
    return Exercise(next, request);
  };
  const auto load_and_take = [=](const std::string& delta, std::string_view file) -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(const Model model, Model::Load(ScratchFile(file).path(),
                                                         {.store = std::make_shared<BlankStore>(),
                                                          .max_request_memory = kMemoryLimit}));
    ABSL_ASSIGN_OR_RETURN(const Model next, model.WithDelta(folder / delta));
    return AnswerAll(next, request);
  };
  const Model model = Model::Load(folder / "after_1.regraft").value();
  // With its checksum, nearly every change would be refused at once.
  const std::string delta =
      absl::StrReplaceAll(Read(folder / "2.safetensors"), {{"checksum", "CHECKSUM"}});
  uint64_t size = 0;
  std::memcpy(&size, delta.data(), sizeof size);
  const auto with_header = [=](std::string_view header) {
    const uint64_t fresh = header.size();
    return take(model,
                absl::StrCat(std::string_view(reinterpret_cast<const char*>(&fresh), sizeof fresh),
                             header, delta.substr(sizeof size + size)));
  };
  return {
      {Read(folder / "2.safetensors"), std::bind_front(take, model)},
      {delta, std::bind_front(take, model)},
      {delta.substr(sizeof size, size), with_header},
      HeaderCase(Read(folder / "after_1.regraft"), std::bind_front(load_and_take, "2.safetensors")),
      HeaderCase(Read("tests/format/v2/patched.regraft"),
                 std::bind_front(load_and_take, "3.safetensors"))};
}

absl::StatusOr<metadata::Module> ReadMetadata(std::string_view bytes) {
  return IsCapnpMetadata(bytes) ? ReadCapnpMetadata(bytes) : ReadTorchRecJson(bytes);
}

absl::Status RegraftWith(const Fixture& fixture, const std::string& buffer,
                         std::string_view bytes) {
  ABSL_ASSIGN_OR_RETURN(const metadata::Module module, ReadMetadata(bytes));
  if (const auto again = ReadCapnpMetadata(WriteCapnpMetadata(module)); again.ok()) {
    CHECK_EQ(WriteCapnpMetadata(*again), WriteCapnpMetadata(module));
  }
  const MemoryLimit limit(kMemoryLimit, "that is the fuzzer's");
  ExportedProgram exported = ReadPt2(fixture.model).value();
  exported.weights[buffer] = MetadataFromBytes(bytes);
  ABSL_ASSIGN_OR_RETURN(Regrafted regrafted, Regraft(std::move(exported), SparseSerializers()));
  return Exercise(Model(std::move(regrafted)), fixture.first_request);
}

// Each distinct module's, in TorchRec's encoding where it has that, and in ours.
std::vector<Case> MetadataCases() {
  std::vector<Case> cases;
  std::set<std::string> seen;
  for (const Fixture& fixture : Fixtures()) {
    const ExportedProgram exported = ReadPt2(fixture.model).value();
    for (const auto& [name, buffer] : exported.weights) {
      if (!name.ends_with(kMetadataBuffer)) continue;
      const std::string given(MetadataBytes(buffer).value());
      for (const std::string& seed : {given, WriteCapnpMetadata(ReadMetadata(given).value())}) {
        if (seen.insert(seed).second)
          cases.push_back({seed, std::bind_front(RegraftWith, fixture, name)});
      }
    }
  }
  return cases;
}

absl::Status RunGraph(const Model& original, const Fixture& fixture, std::string_view text) {
  ABSL_ASSIGN_OR_RETURN(ir::Graph graph, ir::ParseGraph(text));
  const std::string printed = ir::Print(graph);
  const absl::StatusOr<ir::Graph> again = ir::ParseGraph(printed);
  CHECK_OK(again.status()) << printed;
  CHECK_EQ(ir::Print(*again), printed);

  const MemoryLimit limit(kMemoryLimit, "that is the fuzzer's");
  const Program& program = original.module().program();
  ABSL_ASSIGN_OR_RETURN(
      auto module,
      GraphModule::Create({std::move(graph), program.interface, program.root}, SparseExtensions()));
  return Exercise(Model({std::move(module)}), fixture.first_request);
}

std::vector<Case> IrTextCases() {
  std::vector<Case> cases;
  for (const Fixture& fixture : Fixtures()) {
    const Model model = Model::Load(fixture.model).value();
    cases.push_back(
        {ir::Print(model.module().program().graph, {.module_stacks = cases.size() % 8 == 0}),
         std::bind_front(RunGraph, model, fixture)});
  }
  return cases;
}

// A plain trace goes both ways: with native lookups, and on fbgemm's operators.
std::vector<Case> RequestCases() {
  std::vector<Case> cases = {{R"({"x": [1, {"id": 2}], "id": "r\u00e9-7"})", EchoId},
                             {R"({"id": -12.5e3, "x": NaN})", EchoId}};
  for (const Fixture& fixture : Fixtures()) {
    if (absl::StrContains(fixture.model, "looping")) continue;  // Its input says how long it runs.
    LoadOptions options{.bad_ids = static_cast<BadIdPolicy>(cases.size() % 3)};
    if (fixture.model.ends_with("plain_decomp/model.pt2")) {
      options.disabled_passes = {"raise-embedding-bags", "raise-quantized-lookups"};
    }
    const std::string two =
        fixture.requests.substr(0, fixture.requests.find('\n', fixture.first_request.size() + 1));
    cases.push_back({two, std::bind_front(AnswerAll, Model::Load(fixture.model, options).value())});
  }
  return cases;
}

// With an error column it must set rows aside exactly if it fails without one.
absl::Status ScoreCells(const TableScorer& strict, const TableScorer& lenient,
                        std::string_view text) {
  const columns::TextBatch batch(text);
  columns::Owned<ArrowArray> all, some;
  ABSL_RETURN_IF_ERROR(lenient.Score(batch.schema, batch.rows, some));
  const absl::Status status = strict.Score(batch.schema, batch.rows, all);
  CHECK_EQ(status.ok(), some.children[0]->null_count == 0) << status;
  return status;
}

std::vector<Case> CellCases() {
  const Model model = Model::Load("examples/dlrm/model.pt2").value();
  const auto run = std::bind_front(ScoreCells, TableScorer::Create(model).value(),
                                   TableScorer::Create(model, {.error_column = "why"}).value());
  return {{"dense_features|user|item|tags|note\n[-1.0, 0.5]|12|5.0|[0, 4, 8]|1\n[1e-3 2.]|1|[9]||2",
           run}};
}

}  // namespace

const std::vector<Target>& Targets() {
  static const auto& targets = *new std::vector<Target>{{"export_json", ExportJsonCases},
                                                        {"containers", ContainerCases},
                                                        {"header", HeaderCases},
                                                        {"additions", AdditionCases},
                                                        {"delta", DeltaCases},
                                                        {"metadata", MetadataCases},
                                                        {"ir_text", IrTextCases},
                                                        {"requests", RequestCases},
                                                        {"cells", CellCases},
                                                        {"http_infer", HttpInferCases},
                                                        {"grpc_infer", GrpcInferCases},
                                                        {"server_config", ServerConfigCases}};
  return targets;
}

}  // namespace regraft::fuzz
