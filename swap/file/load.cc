#include "regraft/swap/file/load.h"

#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "regraft/graph/ir/verifier.h"
#include "regraft/graph/runtime/dtype.h"
#include "regraft/graph/runtime/schema_effects.h"
#include "regraft/serialization/files/tensor_view.h"
#include "regraft/serialization/inherit_state.h"
#include "regraft/serialization/model_file/reader.h"
#include "regraft/swap/deltas/lineage.h"
#include "regraft/swap/file/graph_uses.h"
#include "regraft/swap/file/identity.h"
#include "regraft/swap/passes/raise_lookups.h"
#include "regraft/swap/resident.h"
#include "regraft/swap/sparse_extensions.h"

namespace regraft::swap {
namespace {

absl::Status CopyToHugePages(std::vector<SharedBytes>& blocks,
                             std::shared_ptr<const SourceChecksums>& checksums) {
  std::map<std::string, at::Tensor> copies;
  for (size_t i = 0; i < blocks.size(); ++i) {
    ABSL_ASSIGN_OR_RETURN(copies[absl::StrCat(i)],
                          ViewAsTensor(blocks[i], {at::kByte, {std::ssize(blocks[i].bytes)}}));
  }
  ABSL_RETURN_IF_ERROR(MakeResident(copies, checksums));
  for (size_t i = 0; i < blocks.size(); ++i) {
    const auto copy = std::make_shared<const at::Tensor>(copies[absl::StrCat(i)]);
    blocks[i] = {copy, {static_cast<const char*>(copy->const_data_ptr()), copy->nbytes()}};
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<at::Tensor>> ViewTensors(const model_file::Contents& contents) {
  std::vector<at::Tensor> tensors;
  for (const model_file::TensorEntry& entry : contents.header.tensors) {
    const SharedBytes& block = contents.blocks[entry.block];
    ABSL_ASSIGN_OR_RETURN(const at::ScalarType dtype, ParseDType(entry.dtype));
    ABSL_ASSIGN_OR_RETURN(const SharedBytes rest,
                          block.Slice(entry.offset, block.bytes.size() - entry.offset));
    ABSL_ASSIGN_OR_RETURN(tensors.emplace_back(),
                          ViewAsTensor(rest, {dtype, entry.sizes, entry.strides}));
  }
  return tensors;
}

absl::StatusOr<Lineage> ReadLineage(const model_file::Header& header,
                                    const std::vector<at::Tensor>& tensors) {
  Lineage lineage{.revision = RevisionOf(header), .lacks_names = !header.lineage};
  if (header.lineage) {
    lineage.aliases = header.lineage->aliases;
    lineage.checksums = header.lineage->checksums;
  }
  if (!header.shared_rows) return lineage;
  lineage.store_user = header.shared_rows->user;
  for (const auto& [store_key, parts, tensor] : header.shared_rows->patches) {
    const at::Tensor& places = tensors[tensor];
    if (places.scalar_type() != at::kLong || places.dim() != 2 || places.size(0) != 2 ||
        !places.is_contiguous()) {
      return absl::DataLossError("the file's list of changed rows is malformed; copy it again");
    }
    Patches& patches = lineage.patches[store_key] = {.places = places};
    for (const auto& [key, rows] : parts) patches.parts.push_back({key, rows});
  }
  return lineage;
}

// Unlike DeserializeModules, this rebuilds exactly the modules that were described, or fails. The
// others have been pruned, whatever their types.
absl::StatusOr<ModulePtr> Rebuild(const std::string& path, const model_file::ModuleEntry& entry,
                                  const std::vector<at::Tensor>& tensors,
                                  const Serializer& serializer, at::Device device) {
  auto stand_in = std::make_shared<Module>(entry.type_name);
  for (const auto& [name, tensor] : entry.buffers) stand_in->SetBuffer(name, tensors[tensor]);
  for (const model_file::ModuleEntry& child : entry.children) {
    ABSL_ASSIGN_OR_RETURN(ModulePtr rebuilt,
                          Rebuild(JoinPath(path, child.name), child, tensors, serializer, device));
    stand_in->SetChild(child.name, std::move(rebuilt));
  }
  if (!entry.metadata) return stand_in;
  ABSL_ASSIGN_OR_RETURN(
      ModulePtr module,
      serializer.Deserialize(MetadataFromBytes(*entry.metadata), device, *stand_in),
      _.SetPrepend() << "module '" << path << "': ");
  if (!module) {
    return absl::FailedPreconditionError(
        absl::StrCat("module '", path, "' is a ", entry.type_name,
                     ", which no serializer could rebuild; give one in LoadOptions::serializers"));
  }
  InheritState(*stand_in, *module);
  return module;
}

absl::Status CheckCalls(const ir::Graph& graph, const Module& root) {
  for (const std::string& path : FindUses(graph).modules) {
    if (const Module* module = root.Find(path); !module || module->is_stand_in()) {
      return absl::DataLossError(absl::StrCat("the graph calls the module '", path,
                                              "', which the file does not describe"));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Regrafted> LoadModelFile(const SharedBytes& file, MakeSerializer make_serializer,
                                        bool resident, RegraftOptions options) {
  ABSL_ASSIGN_OR_RETURN(model_file::Contents contents, model_file::Read(file));
  auto checksums = std::make_shared<const SourceChecksums>(
      [parts = model_file::ListChecksums(contents)] { return parts; });
  if (resident) {
    ABSL_RETURN_IF_ERROR(CopyToHugePages(contents.blocks, checksums));
  }
  model_file::Header& header = contents.header;
  ABSL_ASSIGN_OR_RETURN(const std::vector<at::Tensor> tensors, ViewTensors(contents));
  ABSL_ASSIGN_OR_RETURN(Lineage lineage, ReadLineage(header, tensors));
  options.lookup.store = Patched(options.lookup.store, lineage.patches);
  ABSL_ASSIGN_OR_RETURN(const SerializerRegistry serializer, make_serializer(options.lookup));
  ABSL_ASSIGN_OR_RETURN(ModulePtr root,
                        Rebuild("", header.root, tensors, serializer, options.lookup.device));
  ABSL_RETURN_IF_ERROR(CheckCalls(header.graph, *root));
  Program program{std::move(header.graph), std::move(header.interface), std::move(root)};
  // An older file has its `nn.Embedding`s as traced operators.
  if (!absl::c_contains(options.disabled_passes, kRaiseEmbeddings)) {
    ABSL_RETURN_IF_ERROR(ir::Verify(program.graph));
    ABSL_ASSIGN_OR_RETURN(
        const bool raised,
        RaiseEmbeddings(program, SchemaEffects(SparseExtensions()), options.lookup));
    if (raised) header.report.passes.push_back(kRaiseEmbeddings);
  }
  ABSL_ASSIGN_OR_RETURN(auto module, GraphModule::Create(std::move(program), SparseExtensions(),
                                                         {options.disabled_passes,
                                                          options.lookup.device, options.dense}));
  const model_file::Report& report = header.report;
  Regrafted model{std::move(module),
                  {report.exported_nodes, report.passes, report.not_swapped, report.warnings,
                   report.requantized, header.weights_supplied, header.examples_outdated}};
  model.findings = {header.findings.padding_fault, header.findings.pooling_error};
  model.checksums = std::move(checksums);
  model.labels = {header.version, header.labels};
  model.lineage = std::make_shared<const Lineage>(std::move(lineage));
  for (const auto& [request, answer] : header.examples)
    model.stored_requests.push_back({request, answer});
  return model;
}

}  // namespace regraft::swap
