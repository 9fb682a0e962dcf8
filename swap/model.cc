#include "regraft/swap/model.h"

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <string_view>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/log/check.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "regraft/graph/kernels/narrow_product.h"
#include "regraft/graph/planning/table.h"
#include "regraft/graph/runtime/catch_exceptions.h"
#include "regraft/graph/runtime/devices.h"
#include "regraft/graph/runtime/memory_limit.h"
#include "regraft/graph/tiles/optimize.h"
#include "regraft/serialization/files/mapped_file.h"
#include "regraft/serialization/model_file/reader.h"
#include "regraft/serialization/model_file/source_checksums.h"
#include "regraft/serialization/pt2/program_reader.h"
#include "regraft/sparse/embedding/deferred_checks.h"
#include "regraft/sparse/embedding/device_lookup.h"
#include "regraft/swap/deltas/lineage.h"
#include "regraft/swap/deltas/take_delta.h"
#include "regraft/swap/file/graph_uses.h"
#include "regraft/swap/file/identity.h"
#include "regraft/swap/file/load.h"
#include "regraft/swap/file/save.h"
#include "regraft/swap/lowering/padded_module.h"
#include "regraft/swap/missing_weights.h"
#include "regraft/swap/model_internals.h"
#include "regraft/swap/modules/sparse_modules.h"
#include "regraft/swap/modules/tables.h"
#include "regraft/swap/passes/raise_lookups.h"
#include "regraft/swap/resident.h"
#include "regraft/swap/shared_inputs.h"
#include "regraft/swap/signature/derive.h"
#include "regraft/swap/weights.h"

namespace regraft {
namespace {

absl::StatusOr<SerializerRegistry> AllSerializers(const Serializers& own,
                                                  const LookupOptions& lookup = {}) {
  SerializerRegistry registry = SparseSerializers(lookup);
  for (const auto& [type_name, serializer] : own) {
    if (!serializer) {
      return absl::InvalidArgumentError("the serializer of " + type_name + " is null");
    }
    registry.Register(type_name, serializer);
  }
  return registry;
}

LookupOptions LookupOptionsOf(const LoadOptions& options) {
  return {options.bad_ids, options.device, options.store,
          !absl::c_contains(options.disabled_passes, tiles::kShareWork)};
}

// Empty unless the layers must stay in float32 against the options.
std::string_view WhyNotNarrow(const LoadOptions& options) {
  if (options.dense.precision == Precision::kFloat32) return "";
  if (!options.device.is_cpu()) return "it applies only on the CPU";
  const bool can_run = options.dense.precision != Precision::kBFloat16 || kernels::HasBFloat16();
  return can_run ? "" : "this processor has no bf16 products, though it can use int8";
}

DenseOptions DenseOptionsOf(const LoadOptions& options) {
  return {WhyNotNarrow(options).empty() ? options.dense.precision : Precision::kFloat32,
          options.dense.fp32_modules};
}

absl::StatusOr<Regrafted> LoadExport(const SharedBytes& file, const LoadOptions& options,
                                     swap::OpenFile open, std::vector<std::string>* missing) {
  ABSL_ASSIGN_OR_RETURN(const SerializerRegistry serializer,
                        AllSerializers(options.serializers, LookupOptionsOf(options)));
  swap::Lineage lineage;
  ABSL_ASSIGN_OR_RETURN(ExportedProgram exported, pt2::ReadProgram(file, &lineage.constants));
  ABSL_ASSIGN_OR_RETURN(lineage.revision.identity, swap::ArchiveIdentity(file.bytes));
  swap::SuppliedWeights supplied;
  if (!options.weights_path.empty()) {
    const std::string& path = options.weights_path;
    ABSL_ASSIGN_OR_RETURN(const SharedBytes weights, open(path), _.SetPrepend() << path << ": ");
    ABSL_ASSIGN_OR_RETURN(supplied, swap::SupplyWeights(weights, path, lineage.constants, exported),
                          _.SetPrepend() << path << ": ");
  }
  if (options.tables == TableStorage::kResident) {
    ABSL_RETURN_IF_ERROR(swap::MakeResident(exported.weights, exported.checksums));
  }
  if (missing) {
    ABSL_ASSIGN_OR_RETURN(*missing, swap::ZeroMissingWeights(exported));
  }
  ABSL_ASSIGN_OR_RETURN(Regrafted regrafted,
                        Regraft(std::move(exported), serializer,
                                {options.replacements, LookupOptionsOf(options),
                                 options.disabled_passes, DenseOptionsOf(options)}));
  regrafted.report.weights_supplied = supplied.filled_in;
  regrafted.report.answers_outdated = supplied.outdate_answers || options.retrained;
  regrafted.lineage = std::make_shared<const swap::Lineage>(std::move(lineage));
  return regrafted;
}

absl::Status RefuseExportOptions(const LoadOptions& options) {
  const auto refuse = [](std::string_view why, std::string_view option) {
    return absl::InvalidArgumentError(
        absl::StrCat("a .regraft file ", why, "; use ", option, " when converting the export"));
  };
  if (!options.weights_path.empty()) {
    return refuse("holds all its weights, and takes no others", "LoadOptions::weights_path");
  }
  if (!options.replacements.empty()) {
    return refuse("is swapped already, and takes no replacements", "LoadOptions::replacements");
  }
  std::vector<std::string_view> passes = PlanningPassNames();
  passes.insert(passes.begin(), swap::kRaiseEmbeddings);
  for (const std::string& pass : options.disabled_passes) {
    if (absl::c_linear_search(passes, pass)) continue;
    return refuse(absl::StrCat("runs no pass '", pass, "', only ", absl::StrJoin(passes, ", ")),
                  "LoadOptions::disabled_passes");
  }
  return absl::OkStatus();
}

// An archive that was zipped again is inflated, and some weights are copied or packed.
uint64_t MemoryForLoading(const std::string& path, const LoadOptions& options) {
  if (options.max_request_memory == 0) return 0;
  uint64_t bytes = std::min<uint64_t>(options.max_request_memory, INT64_MAX);
  for (const std::string& file : {path, options.weights_path}) {
    std::error_code missing;
    const uint64_t size = std::filesystem::file_size(file, missing);
    if (!missing) bytes += 2 * size;
  }
  return bytes;
}

absl::StatusOr<Regrafted> LoadEitherKind(const std::string& path, const LoadOptions& options,
                                         swap::OpenFile open, std::vector<std::string>* missing) {
  ABSL_ASSIGN_OR_RETURN(const SharedBytes file, open(path));
  if (!model_file::HasMagic(file.bytes)) return LoadExport(file, options, open, missing);
  ABSL_RETURN_IF_ERROR(RefuseExportOptions(options));
  const auto serializers = [&](const LookupOptions& lookup) {
    return AllSerializers(options.serializers, lookup);
  };
  return swap::LoadModelFile(file, serializers, options.tables == TableStorage::kResident,
                             {.lookup = LookupOptionsOf(options),
                              .disabled_passes = options.disabled_passes,
                              .dense = DenseOptionsOf(options)});
}

void WarnOfOptions(const Regrafted& model, const Signature& signature, const LoadOptions& options,
                   std::vector<std::string>& warnings) {
  const Program& program = model.module->program();
  if (options.bad_ids != BadIdPolicy::kError) {
    for (const std::string& table : swap::FindUses(program.graph).traced_tables) {
      warnings.push_back(absl::StrCat("LoadOptions::bad_ids does not reach '", table,
                                      "', which a traced operator looks up"));
    }
  }
  if (options.pad && program.interface.fixed_batch && !model.findings.padding_fault) {
    warnings.push_back(
        "padding gives wrong answers if the model uses its batch size as a number, which a "
        "fixed-batch export does not show, and regraft.export has not ruled that out for this one; "
        "compare a small batch's answer with the eager model's");
  }
  if (options.pad && options.pad->max_batch && !program.interface.fixed_batch && signature.batch &&
      signature.batch->min > 1) {
    warnings.push_back(absl::StrCat(
        "the export holds for batches of ", signature.batch->min,
        " or more, and padding gives wrong answers if the model treats smaller ones differently; "
        "compare a small batch's answer with the eager model's"));
  }
  if (const std::string_view why = WhyNotNarrow(options); !why.empty())
    warnings.push_back(absl::StrCat("layers run in fp32 despite LoadOptions::dense: ", why));
  // Copying the weights has checked them, and left only the verdict.
  if (options.tables == TableStorage::kResident && model.checksums) {
    warnings.emplace_back(model.checksums->List().status().message());
  }
}

absl::StatusOr<std::shared_ptr<const Module>> Pad(const Regrafted& model,
                                                  const PadOptions& options) {
  const std::string fault = model.findings.padding_fault.value_or("");
  if (fault.empty()) return PadBatches(model.module, options);
  return absl::FailedPreconditionError(
      absl::StrCat("cannot pad batches: ", fault,
                   "; send full batches without LoadOptions::pad, or export with a dynamic batch"));
}

std::shared_ptr<const Signature> SignatureOf(const GraphModule& module,
                                             const std::optional<PadOptions>& pad = std::nullopt) {
  const Program& program = module.program();
  return std::make_shared<const Signature>(
      swap::DeriveSignature(program.graph, program.interface, pad));
}

absl::StatusOr<Regrafted> TakeDeltaFile(const Regrafted& model, const SharedBytes& file,
                                        const LoadOptions& options) {
  ABSL_ASSIGN_OR_RETURN(const swap::DeltaFile delta, swap::ReadDelta(file));
  // A lookup that is rebuilt keeps the options that it has.
  const std::vector<TableRef> tables = ListTables(*model.module);
  ABSL_ASSIGN_OR_RETURN(
      const SerializerRegistry serializer,
      AllSerializers(options.serializers,
                     tables.empty() ? LookupOptionsOf(options) : *tables[0].options));
  return swap::TakeDelta(model, delta, serializer, options.max_overlay_bytes);
}

// Once for each weight, since a chain of deltas may name it every time.
void WarnOfIgnored(const swap::Lineage& before, const swap::Lineage& after, const std::string& path,
                   std::vector<std::string>& warnings) {
  std::vector<std::string> names;
  std::ranges::set_difference(after.ignored_weights, before.ignored_weights,
                              std::back_inserter(names));
  if (names.empty()) return;
  constexpr size_t kNamed = 3;
  const std::string others =
      names.size() > kNamed ? absl::StrCat(" and ", names.size() - kNamed, " more") : "";
  names.resize(std::min(names.size(), kNamed));
  warnings.push_back(absl::StrCat(path, ": the graph does not read '", absl::StrJoin(names, "', '"),
                                  "'", others,
                                  ", so those changes are ignored; if the model computes "
                                  "something from them before `forward`, export it again"));
}

Regrafted WithLineage(Regrafted model) {
  if (!model.lineage) model.lineage = std::make_shared<const swap::Lineage>();
  return model;
}

}  // namespace

absl::StatusOr<Model> Model::Load(const std::string& path, const LoadOptions& options) {
  ABSL_ASSIGN_OR_RETURN(Model model, swap::ModelInternals::Load(path, options, MapFile));
  for (const std::string& delta : options.deltas) {
    ABSL_ASSIGN_OR_RETURN(model, model.WithDelta(delta));
  }
  return model;
}

absl::StatusOr<Model> Model::WithDelta(const std::string& path) const {
  return swap::ModelInternals::WithDelta(*this, path, MapFile);
}

absl::StatusOr<Model> swap::ModelInternals::Load(const std::string& path,
                                                 const LoadOptions& options, OpenFile open,
                                                 std::vector<std::string>* missing) {
  if (options.retrained && options.weights_path.empty()) {
    return absl::InvalidArgumentError(
        "LoadOptions::retrained needs the new weights in LoadOptions::weights_path");
  }
  if (!options.device.is_cpu()) {
    ABSL_RETURN_IF_ERROR(DeviceBackend::For(options.device).status());
  }
  const MemoryLimit limit(MemoryForLoading(path, options),
                          "if the model needs that much, raise LoadOptions::max_request_memory");
  ABSL_ASSIGN_OR_RETURN(Regrafted regrafted, CatchExceptions([&] {
                          return LoadEitherKind(path, options, open, missing);
                        }),
                        _.SetPrepend() << path << ": ");
  const auto wrap = [&]() -> absl::StatusOr<Model> { return Model(std::move(regrafted)); };
  ABSL_ASSIGN_OR_RETURN(Model model, CatchExceptions(wrap), _.SetPrepend() << path << ": ");
  RegraftReport report = model.report();
  WarnOfOptions(*model.regrafted_, model.signature(), options, report.warnings);
  model.report_ = std::make_shared<const RegraftReport>(std::move(report));
  model.options_ = std::make_shared<const LoadOptions>(options);
  if (options.pad) {
    ABSL_ASSIGN_OR_RETURN(model.entry_,
                          CatchExceptions([&] { return Pad(*model.regrafted_, *options.pad); }),
                          _.SetPrepend() << path << ": ");
    // A dynamic export is left as it is, unless it is told what to pad to.
    if (model.entry_ != model.regrafted_->module) {
      model.signature_ = SignatureOf(model.module(), options.pad);
    }
  }
  if (!options.shared.empty()) {
    ABSL_ASSIGN_OR_RETURN(swap::SharedInputs shared,
                          swap::SharedInputs::Create(model.signature(), options.shared),
                          _.SetPrepend() << path << ": ");
    model.shared_ = std::make_shared<const swap::SharedInputs>(std::move(shared));
  }
  return model;
}

absl::StatusOr<Model> swap::ModelInternals::WithDelta(const Model& model, const std::string& path,
                                                      OpenFile open) {
  Model next = model;
  const auto take = [&]() -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(const SharedBytes file, open(path));
    ABSL_ASSIGN_OR_RETURN(Regrafted regrafted,
                          TakeDeltaFile(*model.regrafted_, file, *model.options_));
    if (regrafted.module != model.regrafted_->module) {
      next.entry_ = regrafted.module;
      if (const std::optional<PadOptions>& pad = model.options_->pad) {
        ABSL_ASSIGN_OR_RETURN(next.entry_, Pad(regrafted, *pad));
      }
    }
    RegraftReport report = model.report();
    report.answers_outdated = regrafted.report.answers_outdated;
    WarnOfIgnored(LineageOf(model), *regrafted.lineage, path, report.warnings);
    next.report_ = std::make_shared<const RegraftReport>(std::move(report));
    next.regrafted_ = std::make_shared<const Regrafted>(std::move(regrafted));
    return absl::OkStatus();
  };
  ABSL_RETURN_IF_ERROR(CatchExceptions(take)).SetPrepend() << path << ": ";
  return next;
}

const swap::Lineage& swap::ModelInternals::LineageOf(const Model& model) {
  return *model.regrafted_->lineage;
}

const Revision& Model::revision() const { return regrafted_->lineage->revision; }

bool swap::ModelInternals::Pads(const Model& model) {
  return model.entry_ != model.regrafted_->module;
}

absl::StatusOr<Value> Model::Run(const Arguments& arguments, const RunOptions& options) const {
  BlockCache::Lease blocks(*blocks_);
  const MemoryLimit limit(options_->max_request_memory,
                          "send smaller batches, or raise LoadOptions::max_request_memory",
                          &blocks);
  const RowUpdates& updates = regrafted_->lineage->updates;
  CallContext context(options);
  if (!updates.empty()) context.updates_ = &updates;
  const RowUpdates::Scope scope(context.updates_);
  DeferredChecks checks;
  absl::StatusOr<Value> result = CatchExceptions([&]() -> absl::StatusOr<Value> {
    if (!shared_) return entry_->CallWith(arguments, context);
    ABSL_ASSIGN_OR_RETURN(const Arguments spread, shared_->Spread(arguments));
    return entry_->CallWith(spread, context);
  });
  if (absl::Status checked = checks.Run(); !checked.ok()) result = std::move(checked);
  if (result.ok()) return result;
  // A device's fault surfaces in whatever uses it next, as an error of any kind.
  ABSL_RETURN_IF_ERROR(CheckNotLost(module().options().device));
  return result;
}

absl::StatusOr<SaveReport> Model::Save(const std::string& path, const SaveOptions& options) const {
  ABSL_ASSIGN_OR_RETURN(const SerializerRegistry serializer, AllSerializers(options.serializers));
  ABSL_ASSIGN_OR_RETURN(SaveReport report, CatchExceptions([&] {
                          return swap::SaveModelFile(*regrafted_, path, serializer, options);
                        }),
                        _.SetPrepend() << "cannot save " << path << ": ");
  return report;
}

Model::Model(Regrafted regrafted)
    : regrafted_(std::make_shared<const Regrafted>(WithLineage(std::move(regrafted)))),
      report_(regrafted_, &regrafted_->report),
      entry_(regrafted_->module),
      blocks_(std::make_shared<BlockCache>()),
      options_(std::make_shared<const LoadOptions>()) {
  CHECK(entry_) << "a Model needs a module";
  signature_ = SignatureOf(module());
}

}  // namespace regraft
