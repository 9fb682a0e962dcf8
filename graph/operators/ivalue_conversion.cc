#include "regraft/graph/operators/ivalue_conversion.h"

#include <string>
#include <string_view>
#include <utility>

#include "ATen/ScalarOps.h"
#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "regraft/graph/runtime/dtype.h"

namespace regraft {
namespace {

using Kind = c10::TypeKind;

constexpr std::pair<std::string_view, c10::MemoryFormat> kMemoryFormats[] = {
    {"contiguous_format", c10::MemoryFormat::Contiguous},
    {"preserve_format", c10::MemoryFormat::Preserve},
    {"channels_last", c10::MemoryFormat::ChannelsLast},
    {"channels_last_3d", c10::MemoryFormat::ChannelsLast3d},
};

std::optional<c10::IValue> FromNumber(const at::Scalar& number, Kind kind) {
  switch (kind) {
    case Kind::TensorType:
      return at::native::wrapped_scalar_tensor(number);
    case Kind::NumberType:
      return number;
    case Kind::FloatType:
    case Kind::SymFloatType:
      return number.toDouble();
    case Kind::IntType:
    case Kind::SymIntType:
      if (number.isFloatingPoint()) return std::nullopt;
      return number.toLong();
    case Kind::BoolType:
    case Kind::SymBoolType:
      return number.toBool();
    default:
      return std::nullopt;
  }
}

// The numbers that a graph holds as text: "9223372036854775808" and up, and "complex(1, -2)".
std::optional<at::Scalar> ParseNumber(std::string_view text) {
  if (uint64_t whole = 0; absl::SimpleAtoi(text, &whole)) return whole;
  if (!absl::ConsumePrefix(&text, "complex(") || !absl::ConsumeSuffix(&text, ")")) {
    return std::nullopt;
  }
  const std::pair<std::string_view, std::string_view> parts = absl::StrSplit(text, ',');
  double real = 0;
  double imaginary = 0;
  if (!absl::SimpleAtod(parts.first, &real) || !absl::SimpleAtod(parts.second, &imaginary)) {
    return std::nullopt;
  }
  return c10::complex<double>(real, imaginary);
}

std::optional<c10::IValue> FromString(const std::string& text, Kind kind) {
  if (kind == Kind::StringType) return text;
  if (kind == Kind::DeviceObjType) return c10::Device(c10::kCPU);
  if (kind == Kind::LayoutType && text == "strided") return c10::kStrided;
  if (const auto dtype = ParseDType(text); kind == Kind::ScalarTypeType && dtype.ok()) {
    return *dtype;
  }
  for (const auto& [name, format] : kMemoryFormats) {
    if (kind == Kind::MemoryFormatType && name == text) return format;
  }
  const std::optional<at::Scalar> number = ParseNumber(text);
  return number ? FromNumber(*number, kind) : std::nullopt;
}

// `repeat` is the length that the schema gives a list, or 0.
std::optional<c10::IValue> Convert(const Value& value, const c10::Type& type, int repeat) {
  if (type.kind() == Kind::OptionalType) {
    if (value.is_none()) return c10::IValue();
    return Convert(value, *type.containedType(0), repeat);
  }
  if (type.kind() == Kind::ListType) {
    const c10::TypePtr item_type = type.containedType(0);
    const auto* items = value.As<Value::List>();
    if (!items) return repeat ? Convert(Value::List(repeat, value), type, 0) : std::nullopt;
    c10::impl::GenericList list(item_type->kind() == Kind::SymIntType ? c10::IntType::get()
                                                                      : item_type);
    list.reserve(items->size());
    for (const Value& item : *items) {
      std::optional<c10::IValue> converted = Convert(item, *item_type, 0);
      if (!converted) return std::nullopt;
      list.push_back(*std::move(converted));
    }
    return list;
  }
  if (const auto* tensor = value.As<at::Tensor>()) {
    if (type.kind() == Kind::TensorType) return *tensor;
    return tensor->dim() == 0 ? FromNumber(tensor->item(), type.kind()) : std::nullopt;
  }
  if (const auto* number = value.As<int64_t>()) return FromNumber(*number, type.kind());
  if (const auto* number = value.As<double>()) return FromNumber(*number, type.kind());
  if (const auto* truth = value.As<bool>()) return FromNumber(*truth, type.kind());
  if (const auto* text = value.As<std::string>()) return FromString(*text, type.kind());
  return std::nullopt;
}

}  // namespace

absl::StatusOr<c10::IValue> ToIValue(const Value& value, const c10::Argument& parameter) {
  const c10::Type& type = *parameter.real_type();
  if (auto converted = Convert(value, type, parameter.N().value_or(0))) {
    return *std::move(converted);
  }
  return absl::InvalidArgumentError(absl::StrCat("the argument '", parameter.name(), "' must be ",
                                                 type.str(), ", but is ", value.Describe()));
}

void AppendResult(c10::IValue result, Value::List& values) {
  if (result.isTensor()) {
    values.emplace_back(std::move(result).toTensor());
  } else if (result.isList()) {
    for (const c10::IValue& item : result.toListRef()) AppendResult(item, values);
  } else if (result.isInt()) {
    values.emplace_back(result.toInt());
  } else if (result.isDouble()) {
    values.emplace_back(result.toDouble());
  } else if (result.isBool()) {
    values.emplace_back(result.toBool());
  } else {
    values.emplace_back();
  }
}

}  // namespace regraft
