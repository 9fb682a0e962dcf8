#include "regraft/serving/arrow/table_scorer.h"

#include <algorithm>
#include <set>
#include <string_view>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/cord.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "regraft/graph/runtime/catch_exceptions.h"
#include "regraft/serving/arrow/answer_table.h"
#include "regraft/serving/arrow/fields.h"
#include "regraft/serving/arrow/quoted.h"
#include "regraft/serving/arrow/request_builder.h"
#include "regraft/swap/request_fault.h"
#include "regraft/swap/samples/sample_layout.h"
#include "regraft/swap/signature/text.h"

namespace regraft {
namespace {

using Rows = absl::Span<const int64_t>;

constexpr std::string_view kRowPayload = "regraft/row";
constexpr std::string_view kColumnPayload = "regraft/column";

// How rows make requests.
struct Batching {
  int64_t min;
  int64_t max;
  swap::SampleLayout layout;
};

absl::StatusOr<Batching> PlanBatching(const Model& model, int64_t batch_size) {
  const Signature::Size batch =
      model.signature().batch.value_or(Signature::Size{.min = 1, .max = 1});
  const int64_t limit = batch.max.value_or(INT64_MAX);
  const Program& program = model.module().program();
  absl::StatusOr<swap::SampleLayout> layout = swap::ProveSampleLayout(program, model.findings());
  if (layout.ok()) {  // That holds from two samples up.
    const int64_t min = std::max({batch.min, std::min<int64_t>(2, limit), int64_t{1}});
    return Batching{min, std::max(min, std::min(batch_size, limit)), *std::move(layout)};
  }
  const bool takes_one = batch.min <= 1;
  if (takes_one && std::min(batch_size, limit) == 1)
    return Batching{1, 1, swap::GuessSampleLayout(program)};
  return absl::FailedPreconditionError(absl::StrCat(
      "the model's samples are not known to stay apart, so its scores might depend on the "
      "batching: ",
      layout.status().message(), "; call the model with whole requests",
      takes_one ? ", or if each sample may be scored alone, set TableOptions::batch_size to 1"
                : ""));
}

absl::Status CheckIdsAreFree(const Signature& signature, const swap::SampleLayout& layout) {
  using Kind = swap::Placement::Kind;
  using Axis = Signature::Axis;
  const bool is_static = signature.batch && signature.batch->min == signature.batch->max;
  for (size_t i = 0; const Signature::Port* port : swap::LeafPorts(signature.inputs)) {
    const Kind kind = layout.inputs[i++].kind;
    if ((kind != Kind::kBags && kind != Kind::kIds) || port->shape.empty()) continue;
    if (port->shape[0].kind == Axis::Kind::kFixed ||
        (is_static && port->shape[0].kind == Axis::Kind::kBatch)) {
      return absl::FailedPreconditionError(
          absl::StrCat("the export fixed the number of ids in '", port->name,
                       "', which differs from row to row; export with dynamic sizes",
                       kind == Kind::kBags ? ", or set LoadOptions::pad" : ""));
    }
  }
  return absl::OkStatus();
}

}  // namespace

struct TableScorer::Plan {
  Model model;
  std::string error_column;
  Batching batching;
  std::vector<columns::Field> fields;
  std::vector<columns::Output> outputs;
};

// Scores one record batch. A request that fails is halved until the bad rows stand alone, so
// whatever the model refuses is traced to its row, and good rows pay nothing for that.
class TableScorer::Job {
 public:
  Job(const Plan& plan, const columns::Sources& sources, const ArrowArray& rows, int64_t first_row)
      : plan_(plan),
        requests_(plan.model.signature(), plan.batching.layout.inputs, plan.fields, sources, rows),
        answers_(plan.model.signature(), plan.outputs, rows.length),
        first_row_(first_row) {}

  absl::StatusOr<columns::OwnedArray> Run() && {
    for (const std::vector<int64_t>& group : requests_.Groups()) {
      for (size_t next = 0; next < group.size(); next += plan_.batching.max) {
        ABSL_RETURN_IF_ERROR(Score(Rows(group).subspan(next, plan_.batching.max)));
      }
    }
    ABSL_RETURN_IF_ERROR(first_fault_);
    return answers_.Finish(plan_.error_column);
  }

 private:
  absl::Status Score(Rows rows) {
    if (rows[0] > first_bad_row_) return absl::OkStatus();
    const absl::StatusOr<Value> answer = Answer(rows);
    if (answer.ok())
      return answers_.Add(*answer, std::max(std::ssize(rows), plan_.batching.min), rows);
    if (!swap::IsRequestsFault(answer.status())) return answer.status();
    if (rows.size() == 1) return Refuse(rows[0], answer.status());
    ABSL_RETURN_IF_ERROR(Score(rows.first(rows.size() / 2)));
    return Score(rows.subspan(rows.size() / 2));
  }

  // A request that is too small for the export is filled up with its last row.
  absl::StatusOr<Value> Answer(Rows rows, size_t live_columns = SIZE_MAX) {
    std::vector<int64_t> samples(rows.begin(), rows.end());
    samples.resize(std::max(std::ssize(rows), plan_.batching.min), rows.back());
    const absl::StatusOr<Arguments> request = requests_.Build(samples, live_columns);
    is_built_ = request.ok();
    return is_built_ ? plan_.model.Run(*request) : request.status();
  }

  // The model may have computed a bad id from any column. So this finds the first that it refuses
  // when all later ones are zeros, and gives that refusal as the `cause`. Null if there is none.
  const columns::Column* Blame(int64_t row, absl::Status& cause) {
    const std::vector<const columns::Column*> read = requests_.columns_read();
    if (!is_built_) return read.empty() ? nullptr : read.back();
    if (!Answer({row}, 0).ok()) return nullptr;
    size_t taken = 0;
    size_t refused = read.size();
    while (refused > taken + 1) {
      const size_t middle = (taken + refused) / 2;
      const absl::Status status = Answer({row}, middle).status();
      (status.ok() ? taken : refused) = middle;
      if (!status.ok()) cause = status;
    }
    return read.empty() ? nullptr : read[taken];
  }

  absl::Status Refuse(int64_t row, absl::Status cause) {
    const columns::Column* column = Blame(row, cause);
    if (!swap::IsRequestsFault(cause)) return cause;
    const std::string place = column ? "column " + columns::Quoted(column->name) : "";
    if (!plan_.error_column.empty()) {
      answers_.AddError(row, absl::StrCat(column ? place : "the row", ": ", cause.message()));
      return absl::OkStatus();
    }
    first_bad_row_ = row;
    first_fault_ = absl::Status(
        cause.code(),
        absl::StrCat("row ", first_row_ + row, " (from 0)", column ? ", " : "", place, ": ",
                     cause.message(), "; to score the other rows, set TableOptions::error_column"));
    first_fault_.SetPayload(kRowPayload, absl::Cord(absl::StrCat(first_row_ + row)));
    if (column) first_fault_.SetPayload(kColumnPayload, absl::Cord(column->name));
    return absl::OkStatus();
  }

  const Plan& plan_;
  columns::RequestBuilder requests_;
  columns::AnswerTable answers_;
  int64_t first_row_;
  bool is_built_ = false;  // Whether the last request got as far as the model.
  // Groups interleave, so a later one may have an earlier bad row.
  int64_t first_bad_row_ = INT64_MAX;
  absl::Status first_fault_;
};

absl::StatusOr<TableScorer> TableScorer::Create(Model model, TableOptions options) {
  if (options.batch_size < 1)
    return absl::InvalidArgumentError("TableOptions::batch_size must be at least 1");
  const Signature& signature = model.signature();
  ABSL_ASSIGN_OR_RETURN(Batching batching, PlanBatching(model, options.batch_size));
  const swap::SampleLayout& layout = batching.layout;
  ABSL_RETURN_IF_ERROR(CheckIdsAreFree(signature, layout));
  ABSL_ASSIGN_OR_RETURN(auto fields, columns::ListFields(signature, layout.inputs, options.gather));
  ABSL_ASSIGN_OR_RETURN(auto outputs, columns::ListOutputs(signature, layout.outputs));
  if (std::ranges::count(outputs, options.error_column, &columns::Output::name) > 0) {
    return absl::InvalidArgumentError(absl::StrCat("TableOptions::error_column is '",
                                                   options.error_column,
                                                   "', as an output is; choose another name"));
  }
  return TableScorer(std::make_shared<const Plan>(
      Plan{std::move(model), std::move(options.error_column), std::move(batching),
           std::move(fields), std::move(outputs)}));
}

absl::StatusOr<std::vector<int64_t>> TableScorer::ColumnsRead(const ArrowSchema& schema) const {
  ABSL_ASSIGN_OR_RETURN(const columns::Sources sources,
                        columns::FindSources(plan_->fields, schema));
  std::set<int64_t> positions;
  for (const std::vector<columns::Column>& source : sources) {
    for (const columns::Column& column : source) positions.insert(column.layers[0].number);
  }
  return std::vector(positions.begin(), positions.end());
}

void TableScorer::ExportSchema(ArrowSchema& schema) const {
  const columns::AnswerTable no_rows(plan_->model.signature(), plan_->outputs, 0);
  columns::ExportSchema(no_rows.Finish(plan_->error_column).value(), schema);
}

absl::Status TableScorer::Score(const ArrowSchema& schema, const ArrowArray& rows,
                                ArrowArray& scores, int64_t first_row) const {
  ABSL_ASSIGN_OR_RETURN(const columns::Sources sources,
                        columns::FindSources(plan_->fields, schema));
  if (!rows.release || rows.n_children != schema.n_children)
    return absl::InvalidArgumentError("the rows must be of their schema, and not yet released");
  ABSL_ASSIGN_OR_RETURN(columns::OwnedArray batch, CatchExceptions([&] {
                          return Job(*plan_, sources, rows, first_row).Run();
                        }));
  columns::ExportArray(std::move(batch), scores);
  return absl::OkStatus();
}

std::optional<BadRow> BadRowOf(const absl::Status& status) {
  BadRow bad;
  const std::optional<absl::Cord> row = status.GetPayload(kRowPayload);
  if (!row || !absl::SimpleAtoi(std::string(*row), &bad.row)) return std::nullopt;
  if (const auto column = status.GetPayload(kColumnPayload)) bad.column = std::string(*column);
  return bad;
}

}  // namespace regraft
