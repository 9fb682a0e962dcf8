#ifndef REGRAFT_SERVING_ARROW_ANSWER_TABLE_H_
#define REGRAFT_SERVING_ARROW_ANSWER_TABLE_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "regraft/graph/runtime/value.h"
#include "regraft/serving/arrow/owned_array.h"
#include "regraft/swap/samples/sample_layout.h"
#include "regraft/swap/signature/signature.h"

namespace regraft::columns {

// A column of scores: a tensor of the answer, or one key of a keyed tensor.
struct Output {
  std::string name;
  size_t leaf = 0;  // Among the signature's LeafPorts.
  swap::Placement placement;
  int64_t key = -1;  // If the leaf is a keyed tensor.
  at::ScalarType dtype = at::kFloat;
  int64_t depth = 0;  // Of lists. There are none if a row is always one number.
};

absl::StatusOr<std::vector<Output>> ListOutputs(const Signature& signature,
                                                absl::Span<const swap::Placement> placements);

// Collects the answers for the rows of one record batch, in any order. The signature and the
// outputs must outlive it.
class AnswerTable {
 public:
  AnswerTable(const Signature& signature, absl::Span<const Output> outputs, int64_t rows)
      : signature_(signature), outputs_(outputs), places_(rows) {}

  // `answer` is that of a request of `samples`, of which the first are `rows`.
  absl::Status Add(const Value& answer, int64_t samples, absl::Span<const int64_t> rows);
  void AddError(int64_t row, std::string message) { errors_[row] = std::move(message); }

  // A record batch, in which a row with no answer is null. The errors are left out unless their
  // column has a name.
  absl::StatusOr<OwnedArray> Finish(const std::string& error_column) const;

 private:
  struct Place {
    int64_t answer = -1;
    int64_t sample = 0;
  };

  const Signature& signature_;
  absl::Span<const Output> outputs_;
  std::vector<std::vector<at::Tensor>> answers_;  // For each output, with the samples first.
  std::vector<Place> places_;
  std::map<int64_t, std::string> errors_;
};

}  // namespace regraft::columns

#endif  // REGRAFT_SERVING_ARROW_ANSWER_TABLE_H_
