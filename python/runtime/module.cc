// The extension module `regraft_runtime._native`. Only the package `regraft` of the same version
// calls it, and _native.pyi declares it.

#include <exception>
#include <optional>

#include "ATen/Parallel.h"
#include "regraft/python/runtime/loaded_model.h"
#include "regraft/python/runtime/values.h"
#include "regraft/serving/arrow/table_scorer.h"

extern "C" void omp_set_num_threads(int count) noexcept;  // clang-tidy has no <omp.h>.

namespace regraft::python {
namespace {

void RaiseFailure(const std::exception_ptr& thrown, void* type) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Failure& failure) {
    const absl::Status& status = failure.status;
    const std::optional<BadRow> bad = BadRowOf(status);
    const nb::tuple fields =
        nb::make_tuple(ToText(absl::StatusCodeToString(status.code())), ToText(status.message()),
                       bad ? nb::int_(bad->row) : nb::none(),
                       bad && bad->column ? ToText(*bad->column) : nb::none());
    PyErr_SetObject(static_cast<PyObject*>(type), fields.ptr());
  }
}

// Unlike `torch.set_num_threads`, it leaves the default of the process's later threads alone.
void UseOneCore() {
  at::internal::lazy_init_num_threads();
  omp_set_num_threads(1);
}

}  // namespace
}  // namespace regraft::python

NB_MODULE(_native, module) {
  namespace python = regraft::python;
  nanobind::set_leak_warnings(false);  // A model may well live until the interpreter ends.
  PyObject* failure = PyErr_NewException("regraft_runtime._native.Failure", nullptr, nullptr);
  module.attr("Failure") = nanobind::handle(failure);
  nanobind::register_exception_translator(python::RaiseFailure, failure);
  python::DefineContainers(module);
  python::DefineModel(module);
  python::DefineScorer(module);
  module.def("use_one_core", python::UseOneCore);
}
