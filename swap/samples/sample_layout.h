#ifndef REGRAFT_SWAP_SAMPLES_SAMPLE_LAYOUT_H_
#define REGRAFT_SWAP_SAMPLES_SAMPLE_LAYOUT_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "regraft/graph/runtime/program.h"

namespace regraft::swap {

// Where an argument or a result has each sample's part.
struct Placement {
  enum class Kind {
    kWhole,    // Nowhere: all samples have the same one.
    kRows,     // It is a tensor with a slice along `axis` for each.
    kBags,     // It is a jagged container.
    kIds,      // It is flat ids or their weights, which the input at `bounds` cuts into bags.
    kStarts,   // It has where each bag's ids start.
    kOffsets,  // The same, and then their number.
    kLengths,  // It has each bag's number of ids.
  };

  bool holds_bounds() const { return kind >= Kind::kStarts; }

  Kind kind = Kind::kWhole;
  int64_t axis = 0;
  size_t bounds = 0;
  std::vector<std::string> keys;  // Of ids or their bounds, if those are several features' in turn.
  bool is_squeezed = false;       // Whether a result lacks its `axis` if there is just one sample.
};

// How to put samples into one request, and to take its answer apart again. The entries are in the
// order of the signature's LeafPorts.
struct SampleLayout {
  std::vector<Placement> inputs;
  std::vector<Placement> outputs;
  bool holds_for_one = false;  // Whether it is proved for a request of one sample too.
  // An assertion that a request might pass in company and fail alone. Empty if there is none.
  std::string whole_batch_assertion;
};

// A layout in which samples stay apart: each one's answer is the same whatever others are in its
// request, provided that there is another. A lone sample is special to `squeeze()`. The error names
// the operator that stands in the way of a proof.
absl::StatusOr<SampleLayout> ProveSampleLayout(const Program& program,
                                               const ExportFindings& findings);

// What the sizes suggest, for requests of one sample.
SampleLayout GuessSampleLayout(const Program& program);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_SAMPLES_SAMPLE_LAYOUT_H_
