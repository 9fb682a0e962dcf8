#include "regraft/serving/http/metadata_json.h"

#include <utility>

#include "regraft/serialization/json/json_writer.h"

namespace regraft::serving::http {
namespace {

// An array with an object for each item, whose fields `write` gives.
void WriteObjects(JsonWriter& json, const auto& items, auto write) {
  json.Array([&] {
    for (const auto& item : items) json.Object([&] { write(item); });
  });
}

}  // namespace

std::string ServerMetadataJson(std::string_view version) {
  JsonWriter json;
  json.Object([&] {
    json.Key("name").Write(kPlatform);
    json.Key("version").Write(version);
    json.Key("extensions").Array(kExtensions);
  });
  return std::move(json).Finish();
}

std::string ModelMetadataJson(std::string_view name, std::string_view version,
                              const Metadata& metadata) {
  JsonWriter json;
  const auto write = [&](const Metadata::Tensor& tensor) {
    json.Key("name").Write(tensor.name);
    json.Key("datatype").Write(tensor.datatype->name);
    json.Key("shape").Array(tensor.shape);
    if (tensor.keys.empty()) return;
    json.Key("parameters").Object([&] {
      json.Key("keys").Array(tensor.keys);
      if (!tensor.widths.empty()) json.Key("widths").Array(tensor.widths);
    });
  };
  json.Object([&] {
    json.Key("name").Write(name);
    json.Key("versions").Array([&] { json.Write(version); });
    json.Key("platform").Write(kPlatform);
    WriteObjects(json.Key("inputs"), metadata.inputs, write);
    WriteObjects(json.Key("outputs"), metadata.outputs, write);
    if (metadata.properties.empty()) return;
    json.Key("properties").Object([&] {
      for (const auto& [key, text] : metadata.properties) json.Key(key).Write(text);
    });
  });
  return std::move(json).Finish();
}

std::string ModelConfigJson(std::string_view name, const Metadata& metadata) {
  JsonWriter json;
  const auto write = [&](const Metadata::Tensor& tensor) {
    json.Key("name").Write(tensor.name);
    json.Key("data_type").Write(tensor.datatype->config_name);
    json.Key("dims").Array(metadata.Dims(tensor));
  };
  json.Object([&] {
    json.Key("name").Write(name);
    json.Key("platform").Write(kPlatform);
    json.Key("max_batch_size").Write(metadata.max_batch_size);
    WriteObjects(json.Key("input"), metadata.inputs, write);
    WriteObjects(json.Key("output"), metadata.outputs, write);
    json.Key("parameters").Object([&] {
      for (const auto& [key, value] : metadata.parameters)
        json.Key(key).Object([&] { json.Key("string_value").Write(value); });
    });
  });
  return std::move(json).Finish();
}

std::string IndexJson(absl::Span<const Repository::Entry> entries) {
  JsonWriter json;
  WriteObjects(json, entries, [&](const Repository::Entry& entry) {
    json.Key("name").Write(entry.model);
    json.Key("version").Write(entry.version);
    json.Key("state").Write(entry.state());
    if (!entry.refusal.empty()) json.Key("reason").Write(entry.refusal);
  });
  return std::move(json).Finish();
}

}  // namespace regraft::serving::http
