// Chains of pointwise functions, with a reduction at the end. A chain runs over blocks that fit
// the first-level cache, one function at a time, so only its operands and its result touch memory.

#ifndef REGRAFT_GRAPH_KERNELS_POINTWISE_H_
#define REGRAFT_GRAPH_KERNELS_POINTWISE_H_

#include <array>
#include <cmath>
#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "regraft/graph/kernels/matrix.h"

namespace regraft::kernels {

// Truth values are 0 and 1.
enum class Function : uint8_t {
  // Of one operand.
  kAbs,
  kSqrt,
  kExp,
  kExpm1,
  kLog,
  kLog1p,
  kErf,
  kRelu,
  kSigmoid,
  kTanh,
  kSilu,
  kGelu,
  // Of two.
  kAdd,
  kSub,
  kMul,
  kDiv,
  kMax,
  kMin,
  kEqual,
  kNotEqual,
  kLess,
  kLessOrEqual,
  // Of three: a truth value, the result if it holds, and the result if not.
  kSelect,
};

enum class Reduction : uint8_t { kNone, kSum, kMax, kMin };

// How an input's entries are stored. All become floats when they are read.
enum class Element : uint8_t { kFloat, kBool, kInt32, kInt64, kTruncatedFloat };

// What no integer can hold becomes the lowest, as it does in libtorch's cast on x86.
inline int64_t Truncate(float number) {
  return std::abs(number) < 0x1p63f ? static_cast<int64_t>(number) : INT64_MIN;
}

struct Chain {
  static constexpr size_t kMaxInputs = 8;
  static constexpr size_t kMaxOperations = 16;

  struct Operation {
    bool operator==(const Operation&) const = default;

    Function function;
    // An earlier operation's index, or the complement of an input's. Spare ones are input 0.
    std::array<int, 3> operands = {~0, ~0, ~0};
  };

  // The operand that holds the result.
  int result() const { return operations.empty() ? ~0 : static_cast<int>(operations.size()) - 1; }

  std::vector<Operation> operations;  // With none, the chain copies its first input.
  Reduction reduction = Reduction::kNone;
};

// Strides count entries, and are 0 along an axis that is broadcast.
struct ChainInput {
  const void* data = nullptr;
  int64_t row_stride = 0;
  int64_t column_stride = 0;
  Element element = Element::kFloat;
};

// Runs `chain` on [rows, columns] entries. It reduces along each axis on which `out` has a stride
// of 0, and if it `continues`, takes in what `out` holds already. `out` may be exactly an input.
void RunChain(const Chain& chain, int64_t rows, int64_t columns,
              absl::Span<const ChainInput> inputs, Matrix<float> out, bool continues = false);

}  // namespace regraft::kernels

#endif  // REGRAFT_GRAPH_KERNELS_POINTWISE_H_
