#ifndef REGRAFT_PYTHON_RUNTIME_LOADED_MODEL_H_
#define REGRAFT_PYTHON_RUNTIME_LOADED_MODEL_H_

#include <string>

#include "c10/core/impl/LocalDispatchKeySet.h"
#include "regraft/python/runtime/failure.h"
#include "regraft/swap/model.h"
#include "regraft/swap/settings/load_settings.h"

namespace regraft::python {

struct LoadedModel {
  Model model;
  std::string path;
  swap::LoadSettings settings;
};

// While it lives, other Python threads run, and this one's autocast and dispatch modes do not reach
// the model's operators.
class [[gnu::visibility("hidden")]] OutsidePython {  // As nanobind's classes are.
  nb::gil_scoped_release unlocked_;
  c10::impl::ForceDispatchKeyGuard plain_{c10::default_included_set, c10::default_excluded_set};
};

// Add the classes `Settings` and `Model`, and `Scorer`.
void DefineModel(nb::module_& module);
void DefineScorer(nb::module_& module);

}  // namespace regraft::python

#endif  // REGRAFT_PYTHON_RUNTIME_LOADED_MODEL_H_
