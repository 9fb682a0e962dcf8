#include "regraft/serialization/model_file/header.h"

#include <cstring>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "capnp/message.h"
#include "capnp/serialize.h"
#include "regraft/graph/ir/verifier.h"
#include "regraft/serialization/model_file/graph_codec.h"
#include "regraft/serialization/schema/wire_values.h"

namespace regraft::model_file {
namespace {

// Trees are walked by recursion. A level of one takes two of these, and a subgraph's takes six.
constexpr int kNestingLimit = 256;

// Pointers may share a target, so a small message can pose as a huge one. Decoding visits each word
// of an honest message once, give or take the empty lists.
constexpr uint64_t kVisitsPerWord = 2;

template <typename Body>
auto CatchCapnpExceptions(absl::StatusCode code, Body body) -> decltype(body()) {
  try {
    return body();
  } catch (const kj::Exception& error) {
    return absl::Status(code, error.getDescription().cStr());
  }
}

void EncodeModule(const ModuleEntry& module, wire::Module::Builder out) {
  out.setName(ToText(module.name));
  out.setTypeName(ToText(module.type_name));
  if (module.metadata) out.setMetadata(ToText(*module.metadata).asBytes());
  Fill(out.initBuffers(module.buffers.size()), module.buffers, [](const auto& buffer, auto entry) {
    entry.setName(ToText(buffer.first));
    entry.setTensor(buffer.second);
  });
  Fill(out.initChildren(module.children.size()), module.children, EncodeModule);
}

void EncodeTensor(const TensorEntry& tensor, wire::Tensor::Builder out) {
  out.setDtype(ToText(tensor.dtype));
  Fill(out.initSizes(tensor.sizes.size()), tensor.sizes);
  Fill(out.initStrides(tensor.strides.size()), tensor.strides);
  out.setBlock(tensor.block);
  out.setOffset(tensor.offset);
}

void EncodeBlock(const Block& block, wire::Block::Builder out) {
  out.setOffset(block.offset);
  out.setSize(block.size);
  out.setChecksum(block.checksum);
}

void EncodeReport(const Report& report, wire::Report::Builder out) {
  out.setExportedNodes(report.exported_nodes);
  out.setRequantized(report.requantized);
  Fill(out.initPasses(report.passes.size()), report.passes);
  Fill(out.initNotSwapped(report.not_swapped.size()), report.not_swapped,
       [](const auto& refusal, auto entry) {
         entry.setPath(ToText(refusal.first));
         entry.setReason(ToText(refusal.second));
       });
  Fill(out.initWarnings(report.warnings.size()), report.warnings);
}

void EncodeFindings(const Findings& findings, wire::Findings::Builder out) {
  if (findings.padding_fault) out.setPaddingFault(ToText(*findings.padding_fault));
  if (findings.pooling_error) out.setPoolingError(*findings.pooling_error);
}

void EncodeExample(const Example& example, wire::Example::Builder out) {
  out.setRequest(ToText(example.request));
  out.setAnswer(ToText(example.answer));
}

void EncodeLineage(const Lineage& lineage, wire::Lineage::Builder out) {
  out.setIdentity(ToText(lineage.identity));
  out.setSequence(lineage.sequence);
  out.setChecksums(kj::arrayPtr(lineage.checksums.data(), lineage.checksums.size()));
  Fill(out.initAliases(lineage.aliases.size()), lineage.aliases, [](const auto& alias, auto entry) {
    entry.setName(ToText(alias.first));
    entry.setTarget(ToText(alias.second.target));
    entry.setIsPart(alias.second.is_part);
  });
}

void EncodePatches(const SharedRows::Patches& patches, wire::SharedRows::Patches::Builder out) {
  out.setStoreKey(ToText(patches.store_key));
  Fill(out.initParts(patches.parts.size()), patches.parts, [](const auto& part, auto entry) {
    entry.setStoreKey(ToText(part.first));
    entry.setRows(part.second);
  });
  out.setPlaces(patches.places);
}

void EncodeSharedRows(const SharedRows& rows, wire::SharedRows::Builder out) {
  out.setUser(ToText(rows.user));
  Fill(out.initPatches(rows.patches.size()), rows.patches, EncodePatches);
}

// A dot would make a deeper tree than the nesting limit allows.
absl::StatusOr<std::string> DecodeName(capnp::Text::Reader text) {
  std::string name = FromText(text);
  if (!absl::StrContains(name, '.')) return name;
  return absl::DataLossError("the name of a module or a buffer has a dot in it");
}

absl::StatusOr<ModuleEntry> DecodeModule(wire::Module::Reader module, size_t tensor_count) {
  ModuleEntry entry{.type_name = FromText(module.getTypeName())};
  ABSL_ASSIGN_OR_RETURN(entry.name, DecodeName(module.getName()));
  if (module.hasMetadata()) {
    const auto bytes = module.getMetadata().asChars();
    entry.metadata.emplace(bytes.begin(), bytes.end());
  }
  for (const auto buffer : module.getBuffers()) {
    ABSL_ASSIGN_OR_RETURN(const std::string name, DecodeName(buffer.getName()));
    if (buffer.getTensor() >= tensor_count) {
      return absl::DataLossError(absl::StrCat("the buffer '", name, "' has no tensor"));
    }
    entry.buffers[name] = buffer.getTensor();
  }
  for (const auto child : module.getChildren()) {
    ABSL_ASSIGN_OR_RETURN(entry.children.emplace_back(), DecodeModule(child, tensor_count));
  }
  return entry;
}

absl::StatusOr<TensorEntry> DecodeTensor(wire::Tensor::Reader tensor, size_t block_count) {
  TensorEntry entry{FromText(tensor.getDtype()), ToVector(tensor.getSizes()),
                    ToVector(tensor.getStrides()), tensor.getBlock(), tensor.getOffset()};
  if (entry.block < block_count && entry.sizes.size() == entry.strides.size()) return entry;
  return absl::DataLossError("a tensor lacks its block or its strides");
}

Report DecodeReport(wire::Report::Reader report) {
  Report decoded{.exported_nodes = report.getExportedNodes(),
                 .passes = ToVector(report.getPasses()),
                 .warnings = ToVector(report.getWarnings()),
                 .requantized = report.getRequantized()};
  for (const auto refusal : report.getNotSwapped()) {
    decoded.not_swapped[FromText(refusal.getPath())] = FromText(refusal.getReason());
  }
  return decoded;
}

Findings DecodeFindings(wire::Findings::Reader findings) {
  Findings decoded;
  if (findings.hasPaddingFault()) decoded.padding_fault = FromText(findings.getPaddingFault());
  if (findings.getPoolingError() >= 0) decoded.pooling_error = findings.getPoolingError();
  return decoded;
}

Lineage DecodeLineage(wire::Lineage::Reader lineage) {
  Lineage decoded{FromText(lineage.getIdentity()), lineage.getSequence()};
  for (const uint32_t checksum : lineage.getChecksums()) decoded.checksums.push_back(checksum);
  for (const auto alias : lineage.getAliases()) {
    decoded.aliases[FromText(alias.getName())] = {FromText(alias.getTarget()), alias.getIsPart()};
  }
  return decoded;
}

absl::StatusOr<SharedRows> DecodeSharedRows(wire::SharedRows::Reader rows, size_t tensor_count) {
  SharedRows decoded{FromText(rows.getUser())};
  for (const auto patches : rows.getPatches()) {
    if (patches.getPlaces() >= tensor_count)
      return absl::DataLossError("patches lack their tensor");
    auto& entry = decoded.patches.emplace_back(FromText(patches.getStoreKey()));
    entry.places = patches.getPlaces();
    int64_t total = 0;
    for (const auto part : patches.getParts()) {
      if (part.getRows() <= 0 || __builtin_add_overflow(total, part.getRows(), &total))
        return absl::DataLossError("a patch has an impossible number of rows");
      entry.parts.emplace_back(FromText(part.getStoreKey()), part.getRows());
    }
  }
  return decoded;
}

absl::StatusOr<Header> DecodeRoot(wire::Header::Reader root) {
  Header header{.report = DecodeReport(root.getReport()),
                .findings = DecodeFindings(root.getFindings()),
                .weights_supplied = root.getWeightsSupplied(),
                .examples_outdated = root.getExamplesOutdated()};
  ABSL_ASSIGN_OR_RETURN(header.graph, Decode(root.getGraph()));
  ABSL_RETURN_IF_ERROR(ir::Verify(header.graph));
  ABSL_ASSIGN_OR_RETURN(header.interface, Decode(root.getSignature()));
  for (const auto block : root.getBlocks()) {
    header.blocks.push_back({block.getOffset(), block.getSize(), block.getChecksum()});
  }
  for (const auto tensor : root.getTensors()) {
    ABSL_ASSIGN_OR_RETURN(header.tensors.emplace_back(),
                          DecodeTensor(tensor, header.blocks.size()));
  }
  ABSL_ASSIGN_OR_RETURN(header.root, DecodeModule(root.getRoot(), header.tensors.size()));
  for (const auto example : root.getExamples()) {
    header.examples.push_back({FromText(example.getRequest()), FromText(example.getAnswer())});
  }
  if (root.hasVersion()) header.version = FromText(root.getVersion());
  for (const auto label : root.getLabels())
    header.labels[FromText(label.getName())] = FromText(label.getText());
  if (root.hasLineage()) header.lineage = DecodeLineage(root.getLineage());
  if (root.hasSharedRows()) {
    ABSL_ASSIGN_OR_RETURN(header.shared_rows,
                          DecodeSharedRows(root.getSharedRows(), header.tensors.size()));
  }
  return header;
}

}  // namespace

absl::StatusOr<std::string> EncodeHeader(const Header& header) {
  ABSL_RETURN_IF_ERROR(ir::Verify(header.graph));
  return CatchCapnpExceptions(absl::StatusCode::kOutOfRange, [&]() -> absl::StatusOr<std::string> {
    capnp::MallocMessageBuilder message;
    auto out = message.initRoot<wire::Header>();
    Encode(header.graph, out.initGraph());
    Encode(header.interface, out.initSignature());
    EncodeModule(header.root, out.initRoot());
    Fill(out.initTensors(header.tensors.size()), header.tensors, EncodeTensor);
    Fill(out.initBlocks(header.blocks.size()), header.blocks, EncodeBlock);
    EncodeReport(header.report, out.initReport());
    Fill(out.initExamples(header.examples.size()), header.examples, EncodeExample);
    EncodeFindings(header.findings, out.initFindings());
    out.setWeightsSupplied(header.weights_supplied);
    out.setExamplesOutdated(header.examples_outdated);
    if (header.version) out.setVersion(ToText(*header.version));
    Fill(out.initLabels(header.labels.size()), header.labels, [](const auto& label, auto entry) {
      entry.setName(ToText(label.first));
      entry.setText(ToText(label.second));
    });
    if (header.lineage) EncodeLineage(*header.lineage, out.initLineage());
    if (header.shared_rows) EncodeSharedRows(*header.shared_rows, out.initSharedRows());
    const kj::Array<capnp::word> words = capnp::messageToFlatArray(message);
    return std::string(words.asChars().begin(), words.asChars().size());
  });
}

absl::StatusOr<Header> DecodeHeader(std::string_view bytes) {
  if (bytes.empty() || bytes.size() % sizeof(capnp::word) != 0) {
    return absl::DataLossError("it is not a whole number of words");
  }
  return CatchCapnpExceptions(absl::StatusCode::kDataLoss, [&] {
    // A copy is aligned, and cannot change between a check and a use.
    auto words = kj::heapArray<capnp::word>(bytes.size() / sizeof(capnp::word));
    std::memcpy(words.asBytes().begin(), bytes.data(), bytes.size());
    capnp::FlatArrayMessageReader message(words, {kVisitsPerWord * words.size(), kNestingLimit});
    return DecodeRoot(message.getRoot<wire::Header>());
  });
}

}  // namespace regraft::model_file
