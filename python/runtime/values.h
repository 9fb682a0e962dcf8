#ifndef REGRAFT_PYTHON_RUNTIME_VALUES_H_
#define REGRAFT_PYTHON_RUNTIME_VALUES_H_

#include "regraft/graph/runtime/value.h"
#include "regraft/python/runtime/failure.h"

// Between Python's objects and Values. All of it needs the GIL.
namespace regraft::python {

// Adds the functions that make TorchRec's containers from their fields.
void DefineContainers(nb::module_& module);

// Takes None, a bool, int, float or str, a tensor, an aligned NumPy array, what those functions
// give, and lists and dicts of these. Tensors and arrays are shared, not copied.
Value FromPython(nb::handle object);

// A dict becomes a list of its values, and a container a dict of its fields. No tensor shares
// memory with an argument.
nb::object ToPython(const Value& value);

}  // namespace regraft::python

#endif  // REGRAFT_PYTHON_RUNTIME_VALUES_H_
