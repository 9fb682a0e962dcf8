#ifndef REGRAFT_SERVING_ARROW_NUMBERS_H_
#define REGRAFT_SERVING_ARROW_NUMBERS_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "ATen/core/Tensor.h"
#include "absl/status/status.h"
#include "regraft/serving/arrow/column.h"

namespace regraft::columns {

// Collects the elements of a tensor of one dtype, and refuses any that it would change. Only a
// float may be rounded, to a narrower float.
class Numbers {
 public:
  // `dtype` is a real floating type, an integer or bool.
  explicit Numbers(at::ScalarType dtype);

  // Entries of an array of numbers, of which none is null. The range includes the array's offset.
  absl::Status Append(const Layer& layer, const ArrowArray& array, Range entries);

  // One number, as a CSV file has it.
  absl::Status Append(std::string_view text);

  int64_t size() const { return is_real_ ? std::ssize(reals_) : std::ssize(integers_); }
  void ZeroFrom(int64_t first);

  // Equal for equal numbers.
  std::string_view bytes() const;

  // All of them in a row, as int64 or float64. It is a view, valid until the next change.
  at::Tensor Wide();

 private:
  template <typename T>
  absl::Status AppendAll(const T* values, int64_t count);
  template <typename T>
  bool Fits(T value) const;
  absl::Status AppendDecimal(const void* digits, int64_t scale);

  at::ScalarType dtype_;
  bool is_real_;
  int digits_ = 0;  // Binary ones, of a float.
  double largest_ = 0;
  int64_t min_ = 0;
  uint64_t max_ = 0;
  std::vector<int64_t> integers_;
  std::vector<double> reals_;
};

}  // namespace regraft::columns

#endif  // REGRAFT_SERVING_ARROW_NUMBERS_H_
