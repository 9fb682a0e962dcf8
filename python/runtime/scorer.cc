#include <map>
#include <memory>
#include <string>
#include <vector>

#include "nanobind/stl/map.h"
#include "nanobind/stl/string.h"
#include "nanobind/stl/vector.h"
#include "regraft/python/runtime/loaded_model.h"
#include "regraft/serving/arrow/table_scorer.h"

// Record batches cross in capsules, as Arrow's PyCapsule interface lays down.
namespace regraft::python {
namespace {

template <typename T>
constexpr const char* kCapsuleName = std::same_as<T, ArrowSchema> ? "arrow_schema" : "arrow_array";

template <typename T>
T& Inside(const nb::capsule& capsule) {
  return *static_cast<T*>(capsule.data(kCapsuleName<T>));
}

// It releases what it holds, unless a consumer has moved that out.
template <typename T>
nb::capsule EmptyCapsule() {
  return nb::capsule(new T(), kCapsuleName<T>, [](void* pointer) noexcept {
    const std::unique_ptr<T> exported(static_cast<T*>(pointer));
    if (exported->release) exported->release(exported.get());
  });
}

TableScorer Create(const LoadedModel& loaded,
                   std::map<std::string, std::vector<std::string>> gather, std::string error_column,
                   int64_t batch_size) {
  const OutsidePython outside;
  return Take(
      TableScorer::Create(loaded.model, {std::move(gather), std::move(error_column), batch_size}));
}

std::vector<int64_t> ColumnsRead(const TableScorer& scorer, const nb::capsule& schema) {
  return Take(scorer.ColumnsRead(Inside<ArrowSchema>(schema)));
}

nb::capsule Schema(const TableScorer& scorer) {
  nb::capsule schema = EmptyCapsule<ArrowSchema>();
  scorer.ExportSchema(Inside<ArrowSchema>(schema));
  return schema;
}

nb::capsule Score(const TableScorer& scorer, const nb::capsule& schema, const nb::capsule& rows,
                  int64_t first_row) {
  nb::capsule scores = EmptyCapsule<ArrowArray>();
  const auto& columns = Inside<ArrowSchema>(schema);
  const auto& given = Inside<ArrowArray>(rows);
  auto& made = Inside<ArrowArray>(scores);
  Check([&] {
    const OutsidePython outside;
    return scorer.Score(columns, given, made, first_row);
  }());
  return scores;
}

}  // namespace

void DefineScorer(nb::module_& module) {
  nb::class_<TableScorer>(module, "Scorer")
      .def_static("create", Create)
      .def("columns_read", ColumnsRead)
      .def("__arrow_c_schema__", Schema)
      .def("score", Score);
}

}  // namespace regraft::python
