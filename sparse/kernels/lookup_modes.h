#ifndef REGRAFT_SPARSE_KERNELS_LOOKUP_MODES_H_
#define REGRAFT_SPARSE_KERNELS_LOOKUP_MODES_H_

#include <cstdint>

namespace regraft {

// How a bag's rows become one. An empty bag gives zeros either way.
enum class Pooling : uint8_t {
  kSum,
  kMean,  // The (weighted) sum divided by the number of ids.
};

// What to do with an id that is not a row of its table.
enum class BadIdPolicy : uint8_t {
  kError,    // Fail the call.
  kSkip,     // Leave it out of its bag and of a mean's divisor. Unpooled, its row is zeros.
  kRowZero,  // Read row 0, as FBGEMM does.
};

}  // namespace regraft

#endif  // REGRAFT_SPARSE_KERNELS_LOOKUP_MODES_H_
