#include "regraft/serialization/requests/value_json.h"

#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "c10/util/Load.h"
#include "regraft/graph/runtime/catch_exceptions.h"
#include "regraft/graph/runtime/dtype.h"
#include "regraft/serialization/json/json_writer.h"
#include "regraft/sparse/jagged_tensor.h"
#include "regraft/sparse/keyed_jagged_tensor.h"
#include "regraft/sparse/keyed_tensor.h"

namespace regraft {
namespace {

// A broadcast tensor takes no memory until it is written out.
constexpr int64_t kMaxElements = 1 << 27;

constexpr size_t kBytesForAFloat = 22;  // Seldom more, with its comma.

class ValueWriter {
 public:
  explicit ValueWriter(JsonStyle style) : brief_(style == JsonStyle::kBrief) {}

  absl::StatusOr<std::string> Finish(const Value& value) && {
    Write(value);
    if (!status_.ok()) return status_;
    return std::move(json_).Finish();
  }

 private:
  void Write(const Value& value) {
    if (value.is_none()) return json_.Null();
    if (!WriteAsOneOf<at::Tensor, int64_t, double, bool, std::string, Value::List, Value::Dict,
                      KeyedTensor, JaggedTensor, KeyedJaggedTensor>(value)) {
      Refuse(value);
    }
  }

  template <typename... Ts>
  bool WriteAsOneOf(const Value& value) {
    return ((value.As<Ts>() && (WriteTyped(*value.As<Ts>()), true)) || ...);
  }

  void WriteTyped(const auto& scalar) { json_.Write(scalar); }

  void WriteTyped(const Value::List& items) {
    json_.Array([&] {
      for (const Value& item : items) Write(item);
    });
  }

  void WriteTyped(const Value::Dict& entries) {
    json_.Object([&] {
      for (const auto& [key, entry] : entries) Field(key, entry);
    });
  }

  void WriteTyped(const at::Tensor& tensor) {
    if (!Fits(tensor)) return;
    if (brief_ && tensor.numel() > 0) return WriteNested(tensor);
    json_.Object([&] {
      json_.Key("dtype").Write(DTypeName(tensor.scalar_type()));
      json_.Key("shape").Array(tensor.sizes());
      NestedField("data", tensor.reshape({-1}));
    });
  }

  void WriteTyped(const KeyedTensor& keyed) {
    json_.Object([&] {
      json_.Key("keys").Array(keyed.keys());
      json_.Key("length_per_key").Array(keyed.length_per_key());
      Field("values", keyed.values());
    });
  }

  void WriteTyped(const JaggedTensor& jagged) {
    json_.Object([&] {
      Field("values", jagged.values());
      Field("lengths", jagged.lengths());
      if (jagged.has_weights()) Field("weights", jagged.weights());
    });
  }

  void WriteTyped(const KeyedJaggedTensor& kjt) {
    const bool by_feature = brief_ && !kjt.has_weights() && !kjt.variable_stride();
    json_.Object([&] { by_feature ? WriteBags(kjt) : WriteFlat(kjt); });
  }

  void WriteBags(const KeyedJaggedTensor& kjt) {
    for (int64_t k = 0; k < kjt.keys().size(); ++k) {
      json_.Key(kjt.keys()[k]).Array([&] {
        for (const at::Tensor& bag : kjt[k].ToDense()) WriteNested(bag);
      });
    }
  }

  void WriteFlat(const KeyedJaggedTensor& kjt) {
    json_.Key("keys").Array(kjt.keys());
    NestedField("values", kjt.values());
    NestedField("lengths", kjt.lengths());
    if (kjt.has_weights()) NestedField("weights", kjt.weights());
    if (kjt.variable_stride()) json_.Key("stride_per_key").Array(kjt.StridePerKey());
    if (kjt.has_inverse_indices()) NestedField("inverse_indices", kjt.inverse_indices());
  }

  void WriteNested(const at::Tensor& tensor) {
    if (!Fits(tensor)) return;
    elements_left_ -= tensor.numel();
    if (tensor.is_complex()) return Refuse(tensor);
    if (tensor.scalar_type() == at::kFloat) return WriteElements<float>(tensor);
    if (tensor.is_floating_point()) return WriteElements<double>(tensor);
    if (tensor.scalar_type() == at::kBool) return WriteElements<bool>(tensor);
    if (tensor.scalar_type() == at::kUInt64) return WriteElements<uint64_t>(tensor);
    WriteElements<int64_t>(tensor);
  }

  template <typename T>
  void WriteElements(const at::Tensor& tensor) {
    const at::Tensor wide = tensor.to(c10::CppTypeToScalarType<T>::value).contiguous();
    json_.Reserve(wide.numel() * (std::is_floating_point_v<T> ? kBytesForAFloat : 3));
    const T* next = static_cast<const T*>(wide.const_data_ptr());
    const auto write = [&](auto& self, at::IntArrayRef shape) -> void {
      if (shape.empty()) return json_.Write(c10::load(next++));  // A bool may be any byte.
      json_.Array([&] {
        for (int64_t i = 0; i < shape[0]; ++i) self(self, shape.slice(1));
      });
    };
    write(write, wide.sizes());
  }

  void Field(std::string_view key, const Value& value) {
    json_.Key(key);
    Write(value);
  }

  void NestedField(std::string_view key, const at::Tensor& tensor) {
    json_.Key(key);
    WriteNested(tensor);
  }

  bool Fits(const at::Tensor& tensor) {
    if (tensor.numel() <= elements_left_) return true;
    status_.Update(absl::ResourceExhaustedError(absl::StrCat(
        "the JSON would hold more than ", kMaxElements, " numbers; send smaller batches")));
    return false;
  }

  void Refuse(const Value& value) {
    status_.Update(absl::UnimplementedError("there is no JSON for " + value.Describe()));
  }

  const bool brief_;
  int64_t elements_left_ = kMaxElements;
  JsonWriter json_;
  absl::Status status_;
};

}  // namespace

absl::StatusOr<std::string> ToJson(const Value& value, JsonStyle style) {
  return CatchExceptions([&] { return ValueWriter(style).Finish(value); });
}

}  // namespace regraft
