#include "regraft/serialization/metadata/torchrec_json.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "regraft/serialization/json/json_reader.h"
#include "regraft/serialization/json/json_writer.h"

namespace regraft {
namespace {

void Read(const Json& json, metadata::EmbeddingBagCollection& module) {
  for (const Json& table : json["tables"].Items()) {
    module.tables.push_back({.name = std::string(table["name"].String()),
                             .num_embeddings = table["num_embeddings"].Int(),
                             .embedding_dim = table["embedding_dim"].Int(),
                             .data_type = std::string(table["data_type"].String()),
                             .feature_names = table["feature_names"].Strings(),
                             .pooling = std::string(table["pooling"].String())});
  }
  module.is_weighted = json["is_weighted"].Bool();
  if (const auto device = json.Find("device")) module.device = device->String();
}

void Write(const metadata::EmbeddingBagCollection& module, JsonWriter& json) {
  const auto write_table = [&](const metadata::Table& table) {
    json.Key("num_embeddings").Write(table.num_embeddings);
    json.Key("embedding_dim").Write(table.embedding_dim);
    json.Key("name").Write(table.name);
    json.Key("data_type").Write(table.data_type);
    json.Key("feature_names").Array(table.feature_names);
    // These three matter only in training, but TorchRec's reader wants them.
    json.Key("weight_init_max").Null();
    json.Key("weight_init_min").Null();
    json.Key("need_pos").Write(false);
    json.Key("pooling").Write(table.pooling);
  };
  json.Key("tables").Array([&] {
    for (const metadata::Table& table : module.tables) json.Object([&] { write_table(table); });
  });
  json.Key("is_weighted").Write(module.is_weighted);
  json.Key("device").Write(module.device);
}

void Read(const Json& json, metadata::PositionWeightedModule& module) {
  module.max_feature_length = json["max_feature_length"].Int();
}

void Write(const metadata::PositionWeightedModule& module, JsonWriter& json) {
  json.Key("max_feature_length").Write(module.max_feature_length);
}

void Read(const Json& json, metadata::PositionWeightedModuleCollection& module) {
  for (const Json& pair : json["max_feature_lengths"].Items()) {
    module.max_feature_lengths.emplace_back(pair.At(0).String(), pair.At(1).Int());
  }
}

void Write(const metadata::PositionWeightedModuleCollection& module, JsonWriter& json) {
  json.Key("max_feature_lengths").Array([&] {
    for (const auto& [feature, length] : module.max_feature_lengths) {
      json.Array([&] {
        json.Write(feature);
        json.Write(length);
      });
    }
  });
}

void Read(const Json& json, metadata::FeatureProcessedEmbeddingBagCollection& module) {
  module.is_fp_collection = json["is_fp_collection"].Bool();
  module.features = json["features"].Strings();
}

void Write(const metadata::FeatureProcessedEmbeddingBagCollection& module, JsonWriter& json) {
  json.Key("is_fp_collection").Write(module.is_fp_collection);
  json.Key("features").Array(module.features);
}

void Read(const Json& json, metadata::KTRegroupAsDict& module) {
  for (const Json& group : json["groups"].Items()) module.groups.push_back(group.Strings());
  module.keys = json["keys"].Strings();
  if (const auto dtype = json.Find("emb_dtype")) module.emb_dtype = dtype->String();
}

void Write(const metadata::KTRegroupAsDict& module, JsonWriter& json) {
  json.Key("groups").Array([&] {
    for (const std::vector<std::string>& group : module.groups) json.Array(group);
  });
  json.Key("keys").Array(module.keys);
  json.Key("emb_dtype");
  module.emb_dtype ? json.Write(*module.emb_dtype) : json.Null();
}

// Reads `fields` as the alternative of metadata::Module that is called `type_name`.
template <size_t kIndex = 0>
absl::StatusOr<metadata::Module> ReadAs(std::string_view type_name, const Json& fields) {
  if constexpr (kIndex == std::variant_size_v<metadata::Module>) {
    return absl::UnimplementedError(absl::StrCat("there is no JSON metadata for ", type_name));
  } else {
    std::variant_alternative_t<kIndex, metadata::Module> module;
    if (type_name != module.kType.name && type_name != module.kType.Qualified()) {
      return ReadAs<kIndex + 1>(type_name, fields);
    }
    Read(fields, module);
    return module;
  }
}

}  // namespace

std::optional<std::string> TorchRecJsonTypeName(std::string_view bytes) {
  const absl::StatusOr<JsonDocument> document = JsonDocument::Parse(bytes);
  if (!document.ok()) return std::nullopt;
  const std::string_view name = document->root()["typename"].String();
  return document->status().ok() ? std::optional<std::string>(name) : std::nullopt;
}

absl::StatusOr<metadata::Module> ReadTorchRecJson(std::string_view bytes) {
  ABSL_ASSIGN_OR_RETURN(const JsonDocument document, JsonDocument::Parse(bytes),
                        _.SetPrepend() << "the metadata is ");
  absl::StatusOr<metadata::Module> module =
      ReadAs(document.root()["typename"].String(), document.root()["metadata_dict"]);
  ABSL_RETURN_IF_ERROR(document.status()).SetPrepend() << "in the metadata, ";
  return module;
}

std::string WriteTorchRecJson(const metadata::Module& module) {
  JsonWriter json;
  const auto write = [&](const auto& typed) {
    json.Key("typename").Write(typed.kType.Qualified());
    json.Key("metadata_dict").Object([&] { Write(typed, json); });
  };
  json.Object([&] { std::visit(write, module); });
  return std::move(json).Finish();
}

}  // namespace regraft
