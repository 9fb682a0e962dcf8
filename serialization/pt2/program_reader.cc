#include "regraft/serialization/pt2/program_reader.h"

#include <map>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "ATen/ops/empty.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "regraft/graph/ir/verifier.h"
#include "regraft/graph/runtime/catch_exceptions.h"
#include "regraft/graph/runtime/dtype.h"
#include "regraft/serialization/files/tensor_view.h"
#include "regraft/serialization/json/json_reader.h"
#include "regraft/serialization/pt2/archive.h"
#include "regraft/serialization/pt2/graph_reader.h"
#include "regraft/serialization/pt2/guards.h"
#include "regraft/serialization/pt2/signature_reader.h"
#include "regraft/serialization/write_warning.h"

namespace regraft::pt2 {
namespace {

constexpr int64_t kSchemaMajorVersion = 8;
constexpr uint64_t kMaxJsonBytes = uint64_t{2} << 30;

// Calls `read` on the JSON entry `name`. What went wrong first is what is reported.
absl::Status ReadJson(Archive& archive, const std::string& name,
                      absl::FunctionRef<absl::Status(const Json&)> read) {
  ABSL_ASSIGN_OR_RETURN(const uint64_t size, archive.SizeOf(name));
  if (size > kMaxJsonBytes) {
    return absl::ResourceExhaustedError(
        absl::StrCat(name, " is larger than ", kMaxJsonBytes >> 30,
                     " GiB; encapsulate the model's sparse modules, which shrinks its graph"));
  }
  ABSL_ASSIGN_OR_RETURN(const SharedBytes text, archive.Read(name));
  ABSL_ASSIGN_OR_RETURN(const JsonDocument document, JsonDocument::Parse(text.bytes),
                        _.SetPrepend() << (_.code() == absl::StatusCode::kResourceExhausted
                                               ? ""
                                               : "the archive is damaged: ")
                                       << name << " is ");
  absl::Status status = CatchExceptions([&] { return read(document.root()); });
  ABSL_RETURN_IF_ERROR(document.status()).SetPrepend() << "cannot read " << name << ": ";
  return status;
}

absl::StatusOr<at::Tensor> ReadWeight(Archive& archive, const std::string& folder,
                                      const Json& entry) {
  const Json meta = entry["tensor_meta"];
  TensorLayout layout{.offset = meta["storage_offset"]["as_int"].Int()};
  ABSL_ASSIGN_OR_RETURN(layout.dtype, ParseDType(ReadDType(meta["dtype"])));
  for (const Json& size : meta["sizes"].Items()) layout.sizes.push_back(size["as_int"].Int());
  for (const Json& step : meta["strides"].Items()) layout.strides.push_back(step["as_int"].Int());
  if (meta["device"]["type"].String() == "meta") {
    return at::empty(layout.sizes, at::device(at::kMeta).dtype(layout.dtype));
  }
  ABSL_ASSIGN_OR_RETURN(const SharedBytes storage,
                        archive.Read(absl::StrCat(folder, entry["path_name"].String()),
                                     at::elementSize(layout.dtype)));
  return ViewAsTensor(storage, layout);
}

// Calls `visit` with each weight's and constant's folder, name and description.
absl::Status ForEachWeight(
    Archive& archive,
    absl::FunctionRef<absl::Status(const std::string&, const std::string&, const Json&)> visit) {
  for (const std::string_view kind : {"weights", "constants"}) {
    const std::string folder = absl::StrCat("data/", kind, "/");
    const std::string config =
        absl::StrCat(folder, archive.model_name(), "_", kind, "_config.json");
    ABSL_RETURN_IF_ERROR(ReadJson(archive, config, [&](const Json& json) -> absl::Status {
      for (const auto& [name, entry] : json["config"].Fields()) {
        ABSL_RETURN_IF_ERROR(visit(folder, std::string(name), entry)).SetPrepend()
            << "the weight '" << name << "': ";
      }
      return absl::OkStatus();
    }));
  }
  return absl::OkStatus();
}

absl::Status ReadWeights(Archive& archive, ExportedProgram& program,
                         std::set<std::string>* constants) {
  return ForEachWeight(
      archive,
      [&](const std::string& folder, const std::string& name, const Json& entry) -> absl::Status {
        if (constants && folder == "data/constants/") constants->insert(name);
        if (entry["use_pickle"].Bool()) {
          program.pickled.insert(name);
        } else {
          ABSL_ASSIGN_OR_RETURN(program.weights[name], ReadWeight(archive, folder, entry));
        }
        return absl::OkStatus();
      });
}

void ReadLifted(const Json& signature, ExportedProgram& program) {
  for (const Json& spec : signature["input_specs"].Items()) {
    const auto [kind, fields] = spec.Choice();
    if (kind == "user_input" || kind == "constant_input" || kind == "token") continue;
    program.lifted.emplace(fields["arg"]["name"].String(),
                           fields[absl::StrCat(kind, "_name")].String());
  }
}

// A decomposed graph returns the new values of the weights that it changes, and those are dropped.
void WarnOfState(const Json& signature, ExportedProgram& program) {
  for (const Json& spec : signature["output_specs"].Items()) {
    const auto [kind, fields] = spec.Choice();
    if (kind == "buffer_mutation") WarnOfWrite(fields["buffer_name"].String(), program.warnings);
    if (kind == "parameter_mutation")
      WarnOfWrite(fields["parameter_name"].String(), program.warnings);
  }
}

absl::Status ReadGuards(const Json& model, ExportedProgram& program) {
  std::vector<ir::Type> types;
  for (const ir::Value* input : program.graph.Inputs()) {
    if (!program.lifted.contains(input->name())) types.push_back(input->type());
  }
  if (types.size() != program.interface.inputs.CountLeaves()) {
    return absl::InvalidArgumentError("the graph's inputs do not fit its signature");
  }
  std::vector<SymbolRange> ranges;
  for (const auto& [symbol, bounds] : model["range_constraints"].Fields()) {
    SymbolRange& range = ranges.emplace_back(std::string(symbol));
    if (const auto min = bounds.Find("min_val")) range.min = min->Int();
    // One from 2^63 up rules out no size.
    if (const auto max = bounds.Find("max_val"); max && max->Double() < 0x1p63)
      range.max = max->Int();
  }
  const std::optional<Json> code = model.Find("guards_code");
  for (const std::string& guard : AddGuards(code ? code->Strings() : std::vector<std::string>(),
                                            ranges, program.graph, types, program.interface)) {
    program.warnings.push_back(absl::StrCat("requests are not checked against the guard ", guard));
  }
  return absl::OkStatus();
}

// What `regraft.export` leaves among the extra files.
absl::Status ReadStoredRequests(Archive& archive, ExportedProgram& program) {
  const std::string kRequests = "extra/regraft_requests.jsonl";
  if (!archive.Has(kRequests)) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(const SharedBytes requests, archive.Read(kRequests));
  ABSL_ASSIGN_OR_RETURN(const SharedBytes answers, archive.Read("extra/regraft_answers.jsonl"));
  const auto lines = [](const SharedBytes& file) -> std::vector<std::string> {
    return absl::StrSplit(file.bytes, '\n', absl::SkipWhitespace());
  };
  const std::vector<std::string> asked = lines(requests);
  const std::vector<std::string> answered = lines(answers);
  if (asked.size() != answered.size()) {
    return absl::DataLossError(absl::StrCat("the archive is damaged: it stores ", asked.size(),
                                            " requests and ", answered.size(), " answers"));
  }
  for (size_t i = 0; i < asked.size(); ++i)
    program.stored_requests.push_back({asked[i], answered[i]});
  return absl::OkStatus();
}

absl::Status ReadFindings(Archive& archive, ExportFindings& findings) {
  const std::string kFindings = "extra/regraft_findings.json";
  if (!archive.Has(kFindings)) return absl::OkStatus();
  return ReadJson(archive, kFindings, [&](const Json& json) {
    if (const auto fault = json.Find("padding_fault")) findings.padding_fault = fault->String();
    if (const auto error = json.Find("pooling_error")) {
      findings.pooling_error = error->Double();
      if (*findings.pooling_error < 0) error->Fail("is negative");
    }
    return absl::OkStatus();
  });
}

absl::Status ReadLabels(Archive& archive, Labels& labels) {
  const std::string kLabels = "extra/regraft_labels.json";
  if (!archive.Has(kLabels)) return absl::OkStatus();
  return ReadJson(archive, kLabels, [&](const Json& json) {
    if (const auto version = json.Find("version")) labels.version = version->String();
    if (const auto by_name = json.Find("labels")) {
      for (const auto& [name, text] : by_name->Fields())
        labels.by_name[std::string(name)] = text.String();
    }
    return absl::OkStatus();
  });
}

absl::Status ReadParameters(Archive& archive, ir::Interface& interface) {
  const std::string kParameters = "extra/regraft_parameters.json";
  if (!archive.Has(kParameters)) return absl::OkStatus();
  return ReadJson(archive, kParameters, [&](const Json& json) {
    interface.python_parameters = json.Text();
    return absl::OkStatus();
  });
}

absl::Status ReadModel(const Json& model, ExportedProgram& program) {
  if (const int64_t major = model["schema_version"]["major"].Int(); major != kSchemaMajorVersion) {
    return absl::UnimplementedError(absl::StrCat("the archive has version ", major,
                                                 " of torch's export schema, and only version ",
                                                 kSchemaMajorVersion, " can be read"));
  }
  const Json graph_module = model["graph_module"];
  program.graph = ReadGraph(graph_module["graph"], graph_module["signature"]);
  ABSL_RETURN_IF_ERROR(ir::Verify(program.graph));
  ReadLifted(graph_module["signature"], program);
  WarnOfState(graph_module["signature"], program);
  ABSL_ASSIGN_OR_RETURN(program.interface, ReadInterface(graph_module));
  ABSL_ASSIGN_OR_RETURN(program.signatures, ReadCallSignatures(graph_module));
  return ReadGuards(model, program);
}

}  // namespace

absl::StatusOr<ExportedProgram> ReadProgram(SharedBytes file, std::set<std::string>* constants) {
  ABSL_ASSIGN_OR_RETURN(Archive archive, Archive::Open(file));
  ExportedProgram program;
  ABSL_RETURN_IF_ERROR(ReadJson(archive, "models/" + archive.model_name() + ".json",
                                [&](const Json& model) { return ReadModel(model, program); }));
  ABSL_RETURN_IF_ERROR(ReadWeights(archive, program, constants));
  ABSL_RETURN_IF_ERROR(ReadStoredRequests(archive, program));
  ABSL_RETURN_IF_ERROR(ReadFindings(archive, program.findings));
  ABSL_RETURN_IF_ERROR(ReadLabels(archive, program.labels));
  ABSL_RETURN_IF_ERROR(ReadParameters(archive, program.interface));
  program.checksums =
      std::make_shared<SourceChecksums>([file = std::move(file)] { return ListChecksums(file); });
  return program;
}

absl::StatusOr<ChecksummedParts> ListChecksums(SharedBytes file) {
  ABSL_ASSIGN_OR_RETURN(Archive archive, Archive::Open(std::move(file)));
  std::map<std::string, std::vector<std::string>> weights_in;
  // If the lists of weights are damaged, their own checksums say so.
  ForEachWeight(archive, [&](const std::string& folder, const std::string& name,
                             const Json& entry) {
    weights_in[absl::StrCat(folder, entry["path_name"].String())].push_back(name);
    return absl::OkStatus();
  }).IgnoreError();
  ABSL_ASSIGN_OR_RETURN(ChecksummedParts parts, archive.ListChecksums());
  for (ChecksummedPart& part : parts) {
    const auto weights = weights_in.find(part.names[0]);
    if (weights != weights_in.end()) part.names = weights->second;
  }
  return parts;
}

}  // namespace regraft::pt2
