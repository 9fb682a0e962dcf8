#include "regraft/serialization/requests/request_parser.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "regraft/graph/runtime/catch_exceptions.h"
#include "regraft/graph/runtime/dtype.h"
#include "regraft/serialization/requests/json_containers.h"
#include "regraft/serialization/requests/json_tensors.h"
#include "regraft/serialization/requests/parse_json.h"
#include "regraft/serialization/requests/request_limit.h"
#include "regraft/serialization/sparse_specs.h"

namespace regraft {
namespace {

namespace dom = simdjson::dom;
using request::Element;

// What one part of a request should be. Whether a structure is complete is for the model to say.
class Schema {
 public:
  // Takes the types of `spec`'s leaves from the front of `inputs`.
  Schema(const ir::TreeSpec& spec, absl::Span<ir::Value* const>& inputs, std::string path)
      : kind_(spec.type), keys_(spec.keys), path_(std::move(path)) {
    if (kind_ != ir::TreeSpec::kList && kind_ != ir::TreeSpec::kDict) {
      const size_t count = std::min(spec.CountLeaves(), inputs.size());
      if (count > 0) type_ = inputs[0]->type();
      dtype_ = ParseDType(type_.dtype).value_or(at::kLong);
      inputs.remove_prefix(count);
      return;
    }
    for (const ir::TreeSpec& child : spec.children) {
      const size_t i = children_.size();
      children_.emplace_back(
          child, inputs,
          keys_.empty() ? absl::StrCat(path_, "[", i, "]") : JoinPath(path_, spec.keys[i]));
    }
  }

  // Whether `array` holds several of this dict, and cannot be one with its entries by position.
  bool IsArrayOfThese(dom::array array) const {
    Element first;
    if (array.at(0).get(first) || (!children_.empty() && children_[0].MayBe(first))) return false;
    for (const Element item : array) {
      if (!NamesAChild(item) && !(item.is_array() && MayBe(item))) return false;
    }
    return true;
  }

  absl::StatusOr<Value> Read(Element json) const {
    if (kind_ == ir::TreeSpec::kList || kind_ == ir::TreeSpec::kDict) {
      if (dom::array array; !json.get(array)) return ReadItems(array);
      if (dom::object object; !json.get(object)) return ReadEntries(object);
    }
    ABSL_ASSIGN_OR_RETURN(Value value, ReadWhole(json), _.SetPrepend() << "'" << path_ << "': ");
    return value;
  }

 private:
  // False only if the model is sure to refuse `json` here. It looks at the outline alone.
  bool MayBe(Element json) const {
    if (kind_ == ir::TreeSpec::kList || kind_ == ir::TreeSpec::kDict) return MayHoldChildren(json);
    if (!is_required()) return json.is_null();
    if (kind_ == kKeyedJaggedTensorSpec) {
      return keys_.empty() || json["keys"].is_array() || json[keys_[0]].is_array();
    }
    if (kind_ == kJaggedTensorSpec || kind_ == kKeyedTensorSpec) return !json["values"].error();
    if (!type_.is_tensor()) return !json.is_array() && !json.is_object();
    if (json.is_object()) return json["shape"].is_array();
    size_t rank = 0;
    for (; json.is_array(); ++rank) {
      if (json.at(0).get(json)) return rank < type_.sizes.size();  // Empty, so its shape is open.
    }
    return rank == type_.sizes.size() && !json.is_object();
  }

  bool MayHoldChildren(Element json) const {
    auto missing = std::ranges::count_if(children_, &Schema::is_required);
    const auto take = [&](size_t index, Element part) {
      if (index >= children_.size() || !children_[index].MayBe(part)) return false;
      missing -= children_[index].is_required();
      return true;
    };
    if (dom::array array; !json.get(array)) {
      for (size_t index = 0; const Element item : array) {
        if (!take(index++, item)) return false;
      }
    } else if (dom::object object; !json.get(object)) {
      for (const auto [key, field] : object) {
        const std::optional<int64_t> index = keys_.IndexOf(key);
        if (index && !take(*index, field)) return false;
      }
    }
    return missing <= 0;
  }

  bool NamesAChild(Element json) const {
    if (dom::object object; !json.get(object)) {
      for (const auto [key, field] : object) {
        if (keys_.IndexOf(key)) return true;
      }
    }
    return false;
  }

  bool is_required() const { return kind_ != ir::TreeSpec::kNone; }

  absl::StatusOr<Value> ReadItems(dom::array array) const {
    Value::List items;
    for (const Element item : array) {
      if (items.size() >= children_.size()) {
        items.emplace_back();
        continue;
      }
      ABSL_ASSIGN_OR_RETURN(Value value, children_[items.size()].Read(item));
      items.push_back(std::move(value));
    }
    return Value(std::move(items));
  }

  absl::StatusOr<Value> ReadEntries(dom::object object) const {
    ABSL_RETURN_IF_ERROR(request::CheckFields(object));
    Value::Dict entries;
    for (const auto [key, field] : object) {
      Value& value = entries.emplace_back(key, Value()).second;
      if (const std::optional<int64_t> index = keys_.IndexOf(key)) {
        ABSL_ASSIGN_OR_RETURN(value, children_[*index].Read(field));
      }
    }
    return Value(std::move(entries));
  }

  absl::StatusOr<Value> ReadWhole(Element json) const {
    if (json.is_null()) return Value();
    if (kind_ == ir::TreeSpec::kNone) return request::Expected("null, as it was exported", json);
    // Wide ids, since features that the model ignores may have ones that its own dtype cannot hold.
    const at::ScalarType id_dtype = at::isFloatingType(dtype_) ? dtype_ : at::kLong;
    if (kind_ == kKeyedJaggedTensorSpec)
      return request::ReadKeyedJaggedTensor(json, keys_, id_dtype);
    if (kind_ == kJaggedTensorSpec) return request::ReadJaggedTensor(json, dtype_);
    if (kind_ == kKeyedTensorSpec) return request::ReadKeyedTensor(json, dtype_);
    if (type_.is_tensor()) return request::ReadTensor(json, dtype_, type_.sizes);
    if (type_.kind == ir::Type::Kind::kInt) return request::ReadInt(json);
    if (type_.kind == ir::Type::Kind::kFloat) return request::ReadFloat(json);
    if (bool truth = false; !json.get(truth)) return Value(truth);
    if (std::string_view text; !json.get(text)) return Value(std::string(text));
    return request::Expected(children_.empty() ? "a boolean or string" : "an object or array",
                             json);
  }

  std::string kind_;
  KeyList keys_;
  std::string path_;
  ir::Type type_;  // Of the first leaf.
  at::ScalarType dtype_ = at::kLong;
  std::vector<Schema> children_;
};

absl::StatusOr<Arguments> ReadRequest(Element root, const Schema& schema) {
  if (!root.is_object() && !root.is_array()) {
    return request::Expected("an object of the model's arguments, or an array of them", root);
  }
  // These are not answered one by one, since `[a, b]` already means one request's arguments.
  if (dom::array array; !root.get(array) && schema.IsArrayOfThese(array)) {
    return absl::InvalidArgumentError(
        "this is an array of requests, but the input is JSON Lines; write one request on each "
        "line, with no array around them");
  }
  ABSL_ASSIGN_OR_RETURN(const Value request, schema.Read(root));
  if (const auto* positional = request.As<Value::List>()) return Arguments::Positional(*positional);
  Arguments arguments;
  arguments.named = *request.As<Value::Dict>();
  return arguments;
}

}  // namespace

struct RequestParser::State {
  Schema schema;
  dom::parser parser;
};

RequestParser::RequestParser(const Program& program) {
  const std::vector<ir::Value*> inputs = program.graph.Inputs();
  absl::Span<ir::Value* const> rest = inputs;
  state_ = std::make_unique<State>(Schema(program.interface.inputs, rest, ""));
}

RequestParser::RequestParser(RequestParser&&) noexcept = default;
RequestParser& RequestParser::operator=(RequestParser&&) noexcept = default;
RequestParser::~RequestParser() = default;

absl::StatusOr<Arguments> RequestParser::Parse(std::string_view json) {
  ABSL_RETURN_IF_ERROR(request::CheckSize(json.size()));
  return CatchExceptions([&]() -> absl::StatusOr<Arguments> {
    ABSL_ASSIGN_OR_RETURN(const Element root, request::ParseJson(json, state_->parser));
    return ReadRequest(root, state_->schema);
  });
}

}  // namespace regraft
