#ifndef REGRAFT_GRAPH_RUNTIME_VALUE_H_
#define REGRAFT_GRAPH_RUNTIME_VALUE_H_

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <typeinfo>
#include <utility>
#include <variant>
#include <vector>

#include "ATen/core/Tensor.h"
#include "absl/status/status.h"

namespace regraft {

namespace internal {
// A Status, a StatusOr or a StatusBuilder, which must never be boxed as if it were a result.
template <typename T>
concept IsOutcome =
    std::convertible_to<T, absl::Status> || requires(T outcome) { outcome.status(); };
}  // namespace internal

// Whatever a model takes or gives: None, a tensor, a number, a string, a list, a dict, or an object
// of any other class, such as a KeyedJaggedTensor. Cheap to copy.
//
//   Value scores = Value::Dict{{"click", tensor}};
//   const at::Tensor* click = scores.Find("click")->As<at::Tensor>();
class Value {
 public:
  using List = std::vector<Value>;
  using Dict = std::vector<std::pair<std::string, Value>>;  // In order, as Python's is.

  // NOLINTBEGIN(google-explicit-constructor)
  Value() = default;
  Value(at::Tensor tensor) {  // An undefined one is None.
    if (tensor.defined()) data_ = std::move(tensor);
  }
  template <std::integral Int>
  Value(Int number) : data_(std::conditional_t<std::same_as<Int, bool>, bool, int64_t>(number)) {}
  Value(double number) : data_(number) {}
  Value(const char* text) : Value(std::string(text)) {}
  Value(std::string_view text) : Value(std::string(text)) {}

  // A string, a List, a Dict or any other object, which becomes immutable.
  template <typename T>
    requires(std::is_class_v<T> && !std::same_as<T, Value> && !std::same_as<T, at::Tensor> &&
             !internal::IsOutcome<T>)
  Value(T object) : data_(Object{std::make_shared<const T>(std::move(object)), &typeid(T)}) {}
  // NOLINTEND(google-explicit-constructor)

  // These would become opaque objects. Write Value(), a List or a Dict.
  Value(std::nullptr_t) = delete;
  Value(std::nullopt_t) = delete;
  template <typename T>
  Value(std::optional<T>) = delete;
  Value(std::vector<at::Tensor>) = delete;
  Value(std::vector<std::pair<std::string, at::Tensor>>) = delete;

  bool is_none() const { return data_.index() == 0; }

  // Null unless this holds exactly a `T`. Numbers are int64_t, double and bool.
  template <typename T>
  const T* As() const {
    if constexpr (std::is_arithmetic_v<T> || std::same_as<T, at::Tensor>) {
      return std::get_if<T>(&data_);
    } else {
      const Object* object = std::get_if<Object>(&data_);
      return object && *object->type == typeid(T) ? static_cast<const T*>(object->data.get())
                                                  : nullptr;
    }
  }

  // A dict's entry. Null if there is none, or if this is no dict.
  const Value* Find(std::string_view key) const;

  // For messages: "None", "a tensor of float32 and shape [2, 3]", "a list of 4".
  std::string Describe() const;

 private:
  struct Object {
    std::shared_ptr<const void> data;
    const std::type_info* type;
  };

  std::variant<std::monostate, at::Tensor, int64_t, double, bool, Object> data_;
};

}  // namespace regraft

#endif  // REGRAFT_GRAPH_RUNTIME_VALUE_H_
