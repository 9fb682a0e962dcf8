#include <algorithm>
#include <optional>
#include <ranges>
#include <utility>
#include <vector>

#include "regraft/graph/tiles/optimize.h"
#include "regraft/graph/tiles/uses.h"

namespace regraft::tiles {
namespace {

using kernels::Chain;

// Appends `source`'s operations to the map `fused`, with `operands` for its inputs. Gives its
// result.
int Append(const Chain& source, const std::vector<int>& operands, Step& fused) {
  std::vector<Chain::Operation>& operations = fused.As<Map>()->chain.operations;
  const int first = std::ssize(operations);
  const auto renumber = [&](int operand) {
    return operand < 0 ? operands[~operand] : first + operand;
  };
  for (Chain::Operation operation : source.operations) {
    std::ranges::transform(operation.operands, operation.operands.begin(), renumber);
    operations.push_back(operation);
  }
  return renumber(source.result());
}

int AddInput(const View& input, Step& fused) {
  const int index = std::ranges::find(fused.inputs, input) - fused.inputs.begin();
  if (index == std::ssize(fused.inputs)) fused.inputs.push_back(input);
  return ~index;
}

// One map that does the work of both, where `reader` has `between` from `writer`.
std::optional<Step> Fuse(const Step& writer, const Step& reader, const View& between) {
  if (between.rank() != writer.result.rank()) return std::nullopt;
  const Dims from = writer.result.AxesByStride();
  const Dims to = between.AxesByStride();
  const auto as_read = [&](const View& view) { return view.Permute(from).Unpermute(to); };
  if (as_read(writer.result) != between) return std::nullopt;

  const Chain& last = reader.As<Map>()->chain;
  Step fused{Map{{.reduction = last.reduction}},
             {},
             reader.result,
             (last.operations.empty() ? writer : reader).origin};
  std::vector<int> operands;
  for (const View& input : writer.inputs) operands.push_back(AddInput(as_read(input), fused));
  const int made = Append(writer.As<Map>()->chain, operands, fused);
  operands.clear();
  for (const View& input : reader.inputs) {
    if (input.buffer == between.buffer && input != between) return std::nullopt;
    operands.push_back(input == between ? made : AddInput(input, fused));
  }
  Append(last, operands, fused);
  const bool fits = fused.inputs.size() <= Chain::kMaxInputs &&
                    fused.As<Map>()->chain.operations.size() <= Chain::kMaxOperations;
  return fits ? std::optional(std::move(fused)) : std::nullopt;
}

bool FuseOneInput(Step& step, Uses& uses) {
  for (const View& input : step.inputs) {
    Step* writer = uses.PrivateWriter(step, input);
    const Map* map = writer ? writer->As<Map>() : nullptr;
    if (!map || map->chain.reduction != kernels::Reduction::kNone) continue;
    if (std::optional<Step> fused = Fuse(*writer, step, input)) {
      uses.Merge(step, *writer, *std::move(fused));
      return true;
    }
  }
  return false;
}

}  // namespace

void FuseChains(Program& program) {
  Uses uses(program);
  for (Step& step : std::views::reverse(program.steps)) {
    if (!step.As<Map>() || uses.IsDropped(step)) continue;
    while (FuseOneInput(step, uses)) {
    }
  }
  std::move(uses).Sweep();
}

}  // namespace regraft::tiles
