#ifndef REGRAFT_SERVING_ARROW_TABLE_SCORER_H_
#define REGRAFT_SERVING_ARROW_TABLE_SCORER_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "regraft/serving/arrow/c_data.h"  // IWYU pragma: export
#include "regraft/swap/model.h"

namespace regraft {

struct TableOptions {
  // For an input or a feature, the columns to read instead of the one of its name. Several lie side
  // by side: {"dense", {"price", "age"}} makes a matrix of two columns of numbers.
  std::map<std::string, std::vector<std::string>> gather;
  // If it is not empty, a bad row gets null scores and a message in a last column of this name.
  std::string error_column;
  // The most rows in one request. With 1, samples need not be known to stay apart.
  int64_t batch_size = 256;
};

// Scores the rows of Arrow record batches, each as if it were a request of its own. docs/tables.md
// says how columns become arguments. Immutable and thread-safe; copies share everything.
//
// A record batch is a struct array of Arrow's C data interface, so any Arrow library can give and
// take one. Those that are given are only read, are trusted to be valid, and stay the caller's.
class TableScorer {
 public:
  // Fails as kFailedPrecondition if a row's scores might depend on the rows beside it.
  static absl::StatusOr<TableScorer> Create(Model model, TableOptions options = {});

  // The positions of the columns that Score reads, in order. An error if one is missing.
  absl::StatusOr<std::vector<int64_t>> ColumnsRead(const ArrowSchema& schema) const;

  // The schema of all that Score gives. The caller must release it.
  void ExportSchema(ArrowSchema& schema) const;

  // Gives `scores` a row for each of `rows`, in their order. The caller must release it, unless
  // this fails. Messages count the rows from `first_row`.
  absl::Status Score(const ArrowSchema& schema, const ArrowArray& rows, ArrowArray& scores,
                     int64_t first_row = 0) const;

 private:
  struct Plan;
  class Job;

  explicit TableScorer(std::shared_ptr<const Plan> plan) : plan_(std::move(plan)) {}

  std::shared_ptr<const Plan> plan_;
};

// The first bad row, where that is why Score failed.
struct BadRow {
  int64_t row = 0;
  std::optional<std::string> column;  // Unless no one column is at fault.
};

std::optional<BadRow> BadRowOf(const absl::Status& status);

}  // namespace regraft

#endif  // REGRAFT_SERVING_ARROW_TABLE_SCORER_H_
