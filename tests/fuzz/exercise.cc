#include "regraft/tests/fuzz/exercise.h"

#include <sys/mman.h>
#include <unistd.h>

#include <filesystem>
#include <sstream>

#include "absl/crc/crc32c.h"
#include "absl/log/check.h"
#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "regraft/graph/ir/text.h"
#include "regraft/graph/picture/dot.h"
#include "regraft/graph/runtime/memory_limit.h"
#include "regraft/serialization/requests/request_id.h"
#include "regraft/serialization/requests/request_parser.h"
#include "regraft/serialization/requests/request_stream.h"
#include "regraft/serialization/requests/value_json.h"
#include "regraft/swap/lowering/padded_module.h"
#include "regraft/swap/lowering/program_json.h"
#include "regraft/swap/signature/derive.h"
#include "regraft/tools/cli/model_summary.h"
#include "simdjson.h"

namespace regraft::fuzz {
namespace {

void CheckIsJson(const std::string& text) {
  simdjson::dom::parser parser;
  CHECK(!parser.parse(text).error()) << text;
}

template <typename Run>
absl::Status ForEachRequest(const Model& model, std::string_view requests, Run run) {
  std::istringstream input{std::string(requests)};
  RequestStream stream(input);
  RequestParser parser(model.module().program());
  while (true) {
    ABSL_ASSIGN_OR_RETURN(const std::optional<std::string> request, stream.Next());
    if (!request) return absl::OkStatus();
    ABSL_ASSIGN_OR_RETURN(const Arguments arguments, parser.Parse(*request));
    ABSL_ASSIGN_OR_RETURN(const Value answer, run(arguments));
    ABSL_ASSIGN_OR_RETURN(const std::string json, ToJson(answer));
    CheckIsJson(json);
  }
}

void Inspect(const Model& model) {
  const Program& program = model.module().program();
  const cli::ModelSummary summary = cli::Summarize(model).value();
  CheckIsJson(cli::ToJson(summary));
  CHECK(simdjson::validate_utf8(cli::ToText(summary)));
  CHECK(simdjson::validate_utf8(picture::ToDot(picture::Survey(
      swap::WithNamedSizes(program.graph, program.interface), program.interface.inputs))));
  if (const auto json = ToGraphJson(program); json.ok()) CheckIsJson(*json);
}

void SaveAndLoad(const Model& model, const SaveOptions& options) {
  const std::string path =
      std::filesystem::temp_directory_path() / absl::StrCat("fuzz-", getpid(), ".regraft");
  if (!model.Save(path, options).ok()) return;
  CHECK_OK(Model::Load(path).status());
  std::filesystem::remove(path);
}

}  // namespace

ScratchFile::ScratchFile(std::string_view contents) : descriptor_(memfd_create("fuzz", 0)) {
  PCHECK(write(descriptor_, contents.data(), contents.size()) == std::ssize(contents));
}

ScratchFile::~ScratchFile() { close(descriptor_); }

std::string ScratchFile::path() const { return absl::StrCat("/proc/self/fd/", descriptor_); }

absl::Status AnswerAll(const Model& model, std::string_view requests) {
  const MemoryLimit limit(kMemoryLimit, "that is the fuzzer's");
  return ForEachRequest(model, requests, [&](const Arguments& given) { return model.Run(given); });
}

absl::Status EchoId(std::string_view request) {
  const std::optional<std::string> id = request::FindId(request, "id");
  if (!id) return absl::NotFoundError("the request has no id");
  // JSON allows integers of any length, but the parser does not.
  CheckIsJson(id->find_first_of("\".eE") == std::string::npos ? *id + ".0" : *id);
  return absl::OkStatus();
}

absl::Status Exercise(const Model& model, std::string_view requests) {
  const MemoryLimit limit(kMemoryLimit, "that is the fuzzer's");
  Inspect(model);
  const std::string graph = ir::Print(model.module().program().graph);
  const auto digest = static_cast<uint32_t>(absl::ComputeCrc32c(graph));
  if (digest % 16 == 0) SaveAndLoad(model, {});
  if (digest % 16 == 1) SaveAndLoad(model, {.quantize = RowFormat::kInt4});

  const std::shared_ptr<const GraphModule> module(std::shared_ptr<void>(), &model.module());
  const auto padded =
      PadBatches(module, {.max_batch = module->program().interface.fixed_batch.value_or(64)});
  RunOptions options;
  if (absl::StrContains(graph, "while_loop")) {  // It may rightly never end.
    options.deadline = absl::Now() + absl::Milliseconds(200);
  }
  if (padded.ok()) {
    ForEachRequest(model, requests, [&](const Arguments& given) {
      return (*padded)->CallWith(given, CallContext(options));
    }).IgnoreError();
  }
  return ForEachRequest(model, requests,
                        [&](const Arguments& given) { return model.Run(given, options); });
}

}  // namespace regraft::fuzz
