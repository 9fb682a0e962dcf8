#ifndef REGRAFT_SWAP_SIGNATURE_SIGNATURE_H_
#define REGRAFT_SWAP_SIGNATURE_SIGNATURE_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "c10/core/ScalarType.h"

namespace regraft {

// What a model takes and gives: enough to build its arguments and to take its answer apart.
//
//   user        float32[1, 8]
//   history     int64[1, history_dim1]   ->   result  float32[batch]
//   candidates  int64[batch]
//
// It describes, and `Model::Run` judges: an export may have conditions that bounds cannot state.
struct Signature {
  // A number that each request chooses, and that all axes which refer to it share.
  struct Size {
    std::string name;  // Unique, and made of letters, digits and underscores.
    int64_t min = 0;
    std::optional<int64_t> max;
    int64_t example = 1;  // A small value that suits the other sizes' examples, if one was found.
  };

  // The length of an axis: `scale * size + constant`.
  struct Axis {
    enum class Kind {
      kUnknown,  // Only in a result: it depends on the data, or on several sizes.
      kFixed,    // `constant` alone.
      kBatch,    // The size is `batch`.
      kDynamic,  // The size is `sizes[index]`.
    };

    Kind kind = Kind::kUnknown;
    size_t index = 0;
    int64_t scale = 0;
    int64_t constant = 0;
  };

  // An argument, a result or a part of either. A field that its kind does not name is left empty.
  struct Port {
    enum class Kind {
      kAny,                // A Value of which the export recorded nothing.
      kConstant,           // Always `constant`. An argument that is None may be left out of a dict.
      kNumber,             // `dtype` is int64, float64 or bool. An integer's value is `count`.
      kTensor,             // `dtype` and `shape`.
      kList,               // `children`. Also a tuple.
      kDict,               // `children`, under `keys`. Also a named tuple or a dataclass.
      kJaggedTensor,       // `count` bags, maybe `weighted`; the values have `dtype` and `shape`.
      kKeyedJaggedTensor,  // The same, with `count` samples for each of `keys`.
      kKeyedTensor,        // `keys` and their `widths`; the values have `dtype` and `shape`.
    };

    Kind kind = Kind::kAny;
    // The path: "x", "batch.dense", "pair[0]"; "result", "result.scores". Keys that have dots or
    // brackets of their own can make two alike.
    std::string name;
    c10::ScalarType dtype = c10::ScalarType::Undefined;
    std::vector<Axis> shape;
    Axis count;
    std::vector<std::string> keys;
    std::vector<int64_t> widths;
    bool weighted = false;
    // What a jagged container was exported with. Run converts others, which takes time.
    c10::ScalarType lengths_dtype = c10::ScalarType::Undefined;  // Or that of its offsets.
    c10::ScalarType weights_dtype = c10::ScalarType::Undefined;
    bool variable_stride = false;  // Whether the keys were exported with unequal numbers of bags.
    // Whether it, or a child, has an axis or count of kind kBatch. One that has not may still hold
    // something of each sample, as bare ids beside their offsets do.
    bool batched = false;
    std::variant<std::monostate, bool, int64_t, double, std::string> constant;
    std::vector<Port> children;
  };

  std::vector<Port> inputs;  // `forward`'s arguments, in order.
  Port output;
  // The number of samples, which for one user and many candidates is that of the candidates. If
  // the export fixed it, `min` equals `max`. Nothing if no input has an axis that could be it.
  // It is inferred from shapes, and is no proof that samples do not affect one another.
  std::optional<Size> batch;
  std::vector<Size> sizes;  // The others, such as a history's length or a number of ids.
};

}  // namespace regraft

#endif  // REGRAFT_SWAP_SIGNATURE_SIGNATURE_H_
