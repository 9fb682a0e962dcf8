#include <map>
#include <optional>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "nanobind/stl/map.h"
#include "nanobind/stl/optional.h"
#include "nanobind/stl/string.h"
#include "nanobind/stl/vector.h"
#include "regraft/graph/runtime/dtype.h"
#include "regraft/python/runtime/loaded_model.h"
#include "regraft/python/runtime/values.h"
#include "regraft/serialization/model_file/reader.h"
#include "regraft/swap/file/identity.h"
#include "regraft/swap/settings/load_options.h"
#include "regraft/swap/signature/text.h"
#include "regraft/swap/verify/replay.h"
#include "regraft/swap/verify/stored_bytes.h"

namespace regraft::python {
namespace {

using Port = Signature::Port;
using swap::LoadSettings;

// A path is bytes, as `os.fsencode` gives them.
std::string PathOf(const nb::bytes& path) {
  std::string text(path.c_str(), path.size());
  if (text.find('\0') != std::string::npos) throw nb::value_error("the path has a null byte");
  return text;
}

LoadedModel Load(const nb::bytes& path, const nb::bytes& weights,
                 const std::vector<nb::bytes>& deltas, LoadSettings settings) {
  std::string file = PathOf(path);
  settings.weights = PathOf(weights);
  for (const nb::bytes& delta : deltas) settings.deltas.push_back(PathOf(delta));
  const OutsidePython outside;
  Model model = Take(Model::Load(file, Take(swap::ToLoadOptions(settings))));
  return {std::move(model), std::move(file), std::move(settings)};
}

LoadedModel WithDelta(const LoadedModel& loaded, const nb::bytes& path) {
  const std::string file = PathOf(path);
  const OutsidePython outside;
  return {Take(loaded.model.WithDelta(file)), loaded.path, loaded.settings};
}

// Of a `.regraft` file, which is not loaded and so needs no store.
nb::tuple ReadRevision(const nb::bytes& path) {
  const Revision revision =
      swap::RevisionOf(Take(model_file::Read(Take(MapFile(PathOf(path))))).header);
  return nb::make_tuple(ToText(revision.identity), revision.sequence);
}

nb::tuple FieldsOfRevision(const LoadedModel& loaded) {
  const auto& [identity, sequence, rows, bytes] = loaded.model.revision();
  return nb::make_tuple(ToText(identity), sequence, rows, bytes);
}

nb::tuple FieldsOfLabels(const LoadedModel& loaded) {
  const auto& [version, by_name] = loaded.model.labels();
  nb::dict labels;
  for (const auto& [name, text] : by_name) labels[ToText(name)] = ToText(text);
  return nb::make_tuple(version ? nb::object(ToText(*version)) : nb::none(), labels);
}

nb::object Run(const LoadedModel& loaded, const nb::dict& inputs) {
  Arguments arguments;
  for (const auto [name, value] : inputs)
    arguments.named.emplace_back(nb::cast<std::string>(name), FromPython(value));
  return ToPython([&] {
    const OutsidePython outside;
    return Take(loaded.model.Run(arguments));
  }());
}

nb::dict Save(const LoadedModel& loaded, const nb::bytes& path,
              const std::optional<std::string>& format,
              const std::map<std::string, std::string>& table_formats) {
  SaveOptions options;
  if (format) options.quantize = Take(ParseRowFormat(*format));
  for (const auto& [table, own] : table_formats)
    options.quantize_tables[table] = Take(ParseRowFormat(own));
  const SaveReport report = [&, file = PathOf(path)] {
    const OutsidePython outside;
    return Take(loaded.model.Save(file, options));
  }();
  std::map<std::string, double> errors;
  for (const SaveReport::ConvertedTable& table : report.converted) {
    for (const std::string& name : table.names) errors[name] = table.error.relative;
  }
  nb::dict fields;
  fields["file_bytes"] = report.file_bytes;
  fields["errors"] = errors;
  fields["not_converted"] = report.not_converted;
  return fields;
}

void IgnoreProgress(const SaveProgress&) {}

std::string CheckStoredBytes(const LoadedModel& loaded) {
  const OutsidePython outside;
  LoadSettings uncached = loaded.settings;
  uncached.store_cache_bytes = 0;
  std::string checked = Take(swap::CheckBytes(loaded.path, IgnoreProgress));
  if (const std::shared_ptr<RowStore> store = Take(swap::Connect(uncached)))
    Take(swap::ReadRowsBack(loaded.model, store, IgnoreProgress));
  return checked;
}

std::optional<double> Replay(const LoadedModel& loaded, std::optional<double> tolerance,
                             std::optional<double> min_overlap) {
  const OutsidePython outside;
  std::ostringstream unused;
  return Take(swap::Replay(loaded.model, {tolerance, min_overlap}, unused));
}

nb::dict FieldsOf(const Signature& signature, const Port& port) {
  static constexpr const char* kKinds[] = {"any",  "constant", "number",       "tensor", "list",
                                           "dict", "jagged",   "keyed_jagged", "keyed"};
  nb::list shape, children;
  for (const Signature::Axis& axis : port.shape) {
    shape.append(ToText(swap::DescribeLength(signature, axis)));
  }
  for (const Port& child : port.children) children.append(FieldsOf(signature, child));
  nb::dict fields;
  fields["name"] = port.name;
  fields["kind"] = kKinds[static_cast<int>(port.kind)];
  fields["type"] = swap::DescribeType(signature, port);
  fields["dtype"] = ToText(port.dtype == at::ScalarType::Undefined ? "" : DTypeName(port.dtype));
  fields["shape"] = shape;
  fields["keys"] = port.keys;
  fields["weighted"] = port.weighted;
  fields["batched"] = port.batched;
  fields["children"] = children;
  return fields;
}

nb::dict Describe(const LoadedModel& loaded) {
  const Model& model = loaded.model;
  const Signature& signature = model.signature();
  nb::list inputs, warnings;
  for (const Port& input : signature.inputs) inputs.append(FieldsOf(signature, input));
  for (const std::string& warning : model.report().warnings) warnings.append(ToText(warning));
  nb::dict sizes;
  if (signature.batch) sizes["batch"] = nb::make_tuple(signature.batch->min, signature.batch->max);
  for (const Signature::Size& size : signature.sizes)
    sizes[size.name.c_str()] = nb::make_tuple(size.min, size.max);
  nb::dict fields;
  fields["inputs"] = inputs;
  fields["output"] = FieldsOf(signature, signature.output);
  fields["sizes"] = sizes;
  fields["keyword_inputs"] = model.module().program().interface.keyword_inputs;
  fields["python_outputs"] = ToText(model.module().program().interface.python_outputs);
  fields["python_parameters"] = ToText(model.module().program().interface.python_parameters);
  fields["stored_requests"] = model.stored_requests().size();
  fields["warnings"] = warnings;
  return fields;
}

}  // namespace

void DefineModel(nb::module_& module) {
  const auto nullable = nb::arg().none();
  nb::class_<LoadSettings>(module, "Settings")
      .def(nb::init<>())
      .def_rw("retrained", &LoadSettings::retrained)
      .def_rw("tables", &LoadSettings::tables)
      .def_rw("bad_ids", &LoadSettings::bad_ids)
      .def_rw("device", &LoadSettings::device)
      .def_rw("disabled_passes", &LoadSettings::disabled_passes)
      .def_rw("pad", &LoadSettings::pad)
      .def_rw("max_batch", &LoadSettings::max_batch, nullable)
      .def_rw("max_ids", &LoadSettings::max_ids, nullable)
      .def_rw("max_request_memory", &LoadSettings::max_request_memory, nullable)
      .def_rw("max_overlay", &LoadSettings::max_overlay_bytes, nullable)
      .def_rw("store", &LoadSettings::store, nullable)
      .def_rw("store_cache", &LoadSettings::store_cache_bytes, nullable)
      .def_rw("store_deadline", &LoadSettings::store_deadline_ms, nullable)
      .def_rw("shared", &LoadSettings::shared)
      .def_rw("dense", &LoadSettings::dense)
      .def_rw("keep_fp32", &LoadSettings::fp32_modules);
  nb::class_<LoadedModel>(module, "Model")
      .def_static("load", Load)
      .def("with_delta", WithDelta)
      .def("describe", Describe)
      .def("revision", FieldsOfRevision)
      .def("labels", FieldsOfLabels)
      .def("run", Run)
      .def("save", Save, nb::arg(), nullable, nb::arg())
      .def("check_stored_bytes", CheckStoredBytes)
      .def("replay", Replay, nullable, nullable);
  module.def("read_revision", ReadRevision);
}

}  // namespace regraft::python
