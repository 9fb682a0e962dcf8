#include "regraft/python/runtime/values.h"

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ATen/DLConvertor.h"
#include "absl/strings/str_cat.h"
#include "nanobind/ndarray.h"
#include "nanobind/stl/optional.h"
#include "nanobind/stl/string.h"
#include "nanobind/stl/vector.h"
#include "regraft/graph/runtime/catch_exceptions.h"
#include "regraft/sparse/host_tensor.h"
#include "regraft/sparse/keyed_jagged_tensor.h"
#include "regraft/sparse/keyed_tensor.h"

namespace regraft::python {
namespace {

using Array = nb::ndarray<nb::ro, nb::device::cpu>;

// Tensors cross by DLPack's C interface, so that nothing here depends on libtorch_python. Both are
// set when the module is imported, and live as long as the process.
nb::handle tensor_type;
const DLPackExchangeAPI* exchange = nullptr;

[[noreturn]] void Refuse(std::string_view message) {
  throw Failure{absl::InvalidArgumentError(message)};
}

at::Tensor FromTensor(nb::handle tensor) {
  DLManagedTensorVersioned* shared = nullptr;
  if (exchange->managed_tensor_from_py_object_no_sync(tensor.ptr(), &shared) == 0) {
    at::Tensor view = at::fromDLPackVersioned(shared);
    // A wrapper, such as a DTensor, has no memory of its own.
    if (view.numel() == 0 || view.storage().data()) return view;
  }
  PyErr_Clear();
  Refuse("a tensor is sparse, quantized or has no data; give an ordinary tensor on the CPU");
}

at::Tensor FromArray(const Array& array) {
  const nb::dlpack::dtype dtype = array.dtype();
  // A call never writes to its arguments. The deleter keeps the array alive.
  return at::from_blob(
      const_cast<void*>(array.data()), {array.shape_ptr(), array.ndim()},
      {array.stride_ptr(), array.ndim()}, [array](void*) {},
      at::toScalarType({dtype.code, dtype.bits, dtype.lanes}));
}

// Undefined for None.
at::Tensor TensorOf(nb::handle object) {
  if (object.is_none()) return {};
  if (nb::isinstance(object, tensor_type)) return FromTensor(object);
  if (Array array; nb::try_cast(object, array, /*convert=*/false)) return FromArray(array);
  Refuse(absl::StrCat("expected a tensor or an array of numbers, got ",
                      nb::inst_name(object).c_str()));
}

// Kernels trust lengths and offsets once they are checked, and without the GIL another thread could
// change the caller's.
at::Tensor CopyOf(nb::handle object) {
  at::Tensor tensor = TensorOf(object);
  if (!IsHostTensor(tensor)) return tensor;
  if (!tensor.is_contiguous()) return tensor.contiguous();
  at::Tensor copy = NewHostTensor(tensor.sizes(), tensor.scalar_type());
  CopyRows(tensor.const_data_ptr(), 0, copy.mutable_data_ptr(), 0, tensor.numel(),
           tensor.element_size());
  return copy;
}

template <typename Make>
Value Boxed(Make make) {
  return Take(CatchExceptions(make));
}

Value MakeJagged(nb::handle values, nb::handle weights, nb::handle lengths, nb::handle offsets) {
  const auto make = lengths.is_none() ? JaggedTensor::FromOffsets : JaggedTensor::FromLengths;
  return Boxed([&] {
    return make(TensorOf(values), CopyOf(lengths.is_none() ? offsets : lengths), TensorOf(weights));
  });
}

Value MakeKeyedJagged(const KeyList& keys, nb::handle values, nb::handle weights,
                      nb::handle lengths, nb::handle offsets,
                      std::optional<std::vector<int64_t>> strides, nb::handle inverse_indices) {
  return Boxed([&]() {
    const auto make = [&](const auto&... stride) {
      return lengths.is_none()
                 ? KeyedJaggedTensor::FromOffsets(keys, TensorOf(values), CopyOf(offsets),
                                                  TensorOf(weights), stride...)
                 : KeyedJaggedTensor::FromLengths(keys, TensorOf(values), CopyOf(lengths),
                                                  TensorOf(weights), stride...);
    };
    return strides ? make(VariableStride{*std::move(strides), CopyOf(inverse_indices)}) : make();
  });
}

Value JoinFeatures(const KeyList& keys, const std::vector<Value>& features) {
  std::vector<JaggedTensor> bags;
  for (const Value& feature : features) {
    if (!feature.As<JaggedTensor>()) Refuse("a feature must be a JaggedTensor");
    bags.push_back(*feature.As<JaggedTensor>());
  }
  const JaggedTensorDict dict = Take(JaggedTensorDict::Create(keys, std::move(bags)));
  return Boxed([&] { return KeyedJaggedTensor::FromDict(dict); });
}

Value MakeKeyed(const KeyList& keys, std::vector<int64_t> widths, nb::handle values,
                int64_t key_dim) {
  return Boxed(
      [&] { return KeyedTensor::Create(keys, std::move(widths), TensorOf(values), key_dim); });
}

nb::object ToTensor(at::Tensor tensor) {
  if (!tensor.defined()) return nb::none();
  // Such memory is an argument's, and may be read-only. DLPack has no lazy negation.
  if (!tensor.storage().resizable() || tensor.is_neg() || tensor.is_conj()) tensor = tensor.clone();
  void* object = nullptr;
  if (exchange->managed_tensor_to_py_object_no_sync(at::toDLPackVersioned(tensor), &object) != 0)
    throw nb::python_error();
  return nb::steal(static_cast<PyObject*>(object));
}

template <typename Jagged>
nb::dict FieldsOfBags(const Jagged& bags) {
  nb::dict fields;
  fields["values"] = ToTensor(bags.values());
  fields["weights"] = ToTensor(bags.weights());
  fields["lengths"] = ToTensor(bags.lengths());
  return fields;
}

nb::dict FieldsOf(const Value& container) {
  if (const auto* bags = container.As<JaggedTensor>()) return FieldsOfBags(*bags);
  nb::dict fields;
  if (const auto* kjt = container.As<KeyedJaggedTensor>()) {
    fields = FieldsOfBags(*kjt);
    fields["keys"] = kjt->keys().names();
    if (kjt->variable_stride()) fields["stride_per_key"] = kjt->StridePerKey();
    if (kjt->has_inverse_indices()) fields["inverse_indices"] = ToTensor(kjt->inverse_indices());
  } else if (const auto* keyed = container.As<KeyedTensor>()) {
    fields["keys"] = keyed->keys().names();
    fields["length_per_key"] = keyed->length_per_key();
    fields["values"] = ToTensor(keyed->values());
  } else {
    throw Failure{absl::UnimplementedError("Python has no form for " + container.Describe())};
  }
  return fields;
}

}  // namespace

void DefineContainers(nb::module_& module) {
  tensor_type = nb::object(nb::module_::import_("torch").attr("Tensor")).release();
  const auto capsule = nb::cast<nb::capsule>(tensor_type.attr("__dlpack_c_exchange_api__"));
  exchange = static_cast<const DLPackExchangeAPI*>(capsule.data("dlpack_exchange_api"));

  const auto any = nb::arg().none();
  const nb::class_<Value> opaque(module, "Container");
  nb::class_<KeyList>(module, "Keys").def(nb::init<std::vector<std::string>>());
  module.def("jagged", MakeJagged, any, any, any, any);
  module.def("keyed_jagged", MakeKeyedJagged, nb::arg(), any, any, any, any, any, any);
  module.def("join_features", JoinFeatures);
  module.def("keyed", MakeKeyed);
}

Value FromPython(nb::handle object) {
  if (object.type().is(tensor_type)) return FromTensor(object);
  if (nb::isinstance<Value>(object)) return nb::cast<const Value&>(object);
  if (nb::isinstance<nb::bool_>(object)) return nb::cast<bool>(object);
  if (nb::isinstance<nb::float_>(object)) return nb::cast<double>(object);
  if (nb::isinstance<nb::str>(object)) return nb::cast<std::string>(object);
  if (nb::isinstance<nb::int_>(object)) {
    if (int64_t number = 0; nb::try_cast(object, number)) return number;
    Refuse("an integer must fit in 64 bits");
  }
  if (nb::isinstance<nb::list>(object)) {
    Value::List items;
    for (const nb::handle item : nb::borrow<nb::list>(object)) items.push_back(FromPython(item));
    return items;
  }
  if (!nb::isinstance<nb::dict>(object)) return TensorOf(object);
  Value::Dict entries;
  for (const auto [key, item] : nb::borrow<nb::dict>(object))
    entries.emplace_back(nb::cast<std::string>(key), FromPython(item));
  return entries;
}

nb::object ToPython(const Value& value) {
  if (const auto* tensor = value.As<at::Tensor>()) return ToTensor(*tensor);
  if (value.is_none()) return nb::none();
  if (const auto* truth = value.As<bool>()) return nb::bool_(*truth);
  if (const auto* integer = value.As<int64_t>()) return nb::int_(*integer);
  if (const auto* real = value.As<double>()) return nb::float_(*real);
  if (const auto* text = value.As<std::string>()) return ToText(*text);
  nb::list children;
  if (const auto* items = value.As<Value::List>()) {
    for (const Value& item : *items) children.append(ToPython(item));
  } else if (const auto* entries = value.As<Value::Dict>()) {
    for (const auto& [key, item] : *entries) children.append(ToPython(item));
  } else {
    return FieldsOf(value);
  }
  return children;
}

}  // namespace regraft::python
