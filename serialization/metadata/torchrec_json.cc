#include "regraft/serialization/metadata/torchrec_json.h"

#include <algorithm>
#include <utility>
#include <variant>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "regraft/serialization/json/json_reader.h"
#include "regraft/serialization/json/json_writer.h"

namespace regraft {
namespace {

// The members of TorchRec's DataType that a regroup can cast to.
constexpr std::string_view kCastTypes[] = {"FP32",  "FP16", "BF16", "INT64",
                                           "INT32", "INT8", "UINT8"};

metadata::Table ReadTable(const Json& json) {
  const std::string_view pooling = json["pooling"].String();
  if (pooling != "SUM" && pooling != "MEAN") json["pooling"].Fail("must be SUM or MEAN");
  // TorchRec's float modules hold fp16 even where the data type is an integer one.
  const std::string_view data_type = json["data_type"].String();
  const RowFormat narrow = data_type == "BF16" ? RowFormat::kBf16 : RowFormat::kFp16;
  return {.name = std::string(json["name"].String()),
          .num_embeddings = json["num_embeddings"].Int(),
          .embedding_dim = json["embedding_dim"].Int(),
          .feature_names = json["feature_names"].Strings(),
          .pooling = pooling == "SUM" ? Pooling::kSum : Pooling::kMean,
          .format = data_type == "FP32" ? RowFormat::kFp32 : narrow};
}

void Read(const Json& json, metadata::EmbeddingBagCollection& module) {
  for (const Json& table : json["tables"].Items()) module.tables.push_back(ReadTable(table));
  module.is_weighted = json["is_weighted"].Bool();
  if (const auto device = json.Find("device")) module.device = device->String();
}

void Write(const metadata::EmbeddingBagCollection& module, JsonWriter& json) {
  const auto write_table = [&](const metadata::Table& table) {
    json.Key("num_embeddings").Write(table.num_embeddings);
    json.Key("embedding_dim").Write(table.embedding_dim);
    json.Key("name").Write(table.name);
    json.Key("data_type").Write(absl::AsciiStrToUpper(RowFormatName(table.format)));
    json.Key("feature_names").Array(table.feature_names);
    // These three matter only in training, but TorchRec's reader wants them.
    json.Key("weight_init_max").Null();
    json.Key("weight_init_min").Null();
    json.Key("need_pos").Write(false);
    json.Key("pooling").Write(std::string_view(table.pooling == Pooling::kSum ? "SUM" : "MEAN"));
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
  // An empty name means no cast, as in the other encoding.
  if (const auto dtype = json.Find("emb_dtype"); dtype && !dtype->String().empty()) {
    module.emb_dtype = dtype->String();
  }
}

void Write(const metadata::KTRegroupAsDict& module, JsonWriter& json) {
  json.Key("groups").Array([&] {
    for (const std::vector<std::string>& group : module.groups) json.Array(group);
  });
  json.Key("keys").Array(module.keys);
  json.Key("emb_dtype");
  module.emb_dtype ? json.Write(*module.emb_dtype) : json.Null();
}

template <typename Kind>
concept HasJson = requires(const Kind& kind, JsonWriter& json) { Write(kind, json); };

absl::Status NoJsonFor(std::string_view what) {
  return absl::UnimplementedError(
      absl::StrCat("TorchRec's JSON cannot describe ", what, "; use the Cap'n Proto encoding"));
}

absl::StatusOr<metadata::Module> ReadAs(std::string_view type_name, const Json& fields) {
  const auto found = metadata::KindsByTypeName().find(type_name);
  if (found == metadata::KindsByTypeName().end()) return NoJsonFor(type_name);
  const auto read = [&]<typename Kind>(Kind kind) -> absl::StatusOr<metadata::Module> {
    if constexpr (HasJson<Kind>) {
      // torchrec.quant's class of the same name has no JSON.
      if (type_name == Kind::kType.name || type_name == Kind::kType.Qualified()) {
        Read(fields, kind);
        return kind;
      }
    }
    return NoJsonFor(type_name);
  };
  return std::visit(read, found->second);
}

// Refuses what TorchRec would read back as something else.
absl::Status CheckFields(const metadata::Module& module) {
  if (const auto* lookup = std::get_if<metadata::EmbeddingBagCollection>(&module)) {
    for (const metadata::Table& table : lookup->tables) {
      if (!table.store_key.empty()) return NoJsonFor("the published table '" + table.name + "'");
      if (!IsQuantized(table.format)) continue;
      return NoJsonFor(
          absl::StrCat("the ", RowFormatName(table.format), " table '", table.name, "'"));
    }
  }
  const auto* regroup = std::get_if<metadata::KTRegroupAsDict>(&module);
  if (regroup && regroup->emb_dtype && std::ranges::count(kCastTypes, *regroup->emb_dtype) == 0) {
    return NoJsonFor("a cast to " + *regroup->emb_dtype);
  }
  return absl::OkStatus();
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

absl::StatusOr<std::string> WriteTorchRecJson(const metadata::Module& module) {
  ABSL_RETURN_IF_ERROR(CheckFields(module));
  const auto write = []<typename Kind>(const Kind& kind) -> absl::StatusOr<std::string> {
    if constexpr (HasJson<Kind>) {
      JsonWriter json;
      json.Object([&] {
        json.Key("typename").Write(Kind::kType.Qualified());
        json.Key("metadata_dict").Object([&] { Write(kind, json); });
      });
      return std::move(json).Finish();
    } else {
      return NoJsonFor(Kind::kType.name);
    }
  };
  return std::visit(write, module);
}

}  // namespace regraft
