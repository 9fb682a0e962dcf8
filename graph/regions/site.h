// What the rules of lowering are given.

#ifndef REGRAFT_GRAPH_REGIONS_SITE_H_
#define REGRAFT_GRAPH_REGIONS_SITE_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "regraft/graph/ops/call.h"
#include "regraft/graph/regions/lowering.h"

namespace regraft::regions {

using kernels::Function;
using tiles::Dims;
using tiles::View;

// A node that is being lowered. An argument that cannot be read as asked spoils the site, and gives
// a harmless stand-in: the number 0, or axis 0. So a rule reads all that it needs, and asks ok()
// once.
class Site {
 public:
  Site(Lowering& lowering, const ir::Node& node, Dims sizes)
      : lowering(lowering), builder(lowering.builder()), call(node), sizes(std::move(sizes)) {}

  bool ok() const { return ok_; }
  // Spoils the site unless `holds`. Gives ok().
  bool Require(bool holds) { return ok_ &= holds; }

  bool Has(std::string_view name) const { return !call[name].is_none(); }
  bool IsTrue(std::string_view name) const { return call[name] == ir::Argument(true); }
  bool GivesFloats() const { return call.node().output()->type().dtype == "float32"; }

  View Tensor(const ir::Value* value);
  View Tensor(std::string_view name) { return Tensor(call.operand(name)); }
  // A tensor or a number, which broadcasts to `to`.
  View Operand(std::string_view name, const Dims& to);
  // `fallback` is for an argument that is left out.
  double Number(std::string_view name, std::optional<double> fallback = std::nullopt);
  // One integer or a list of them. Empty if it is left out.
  Dims Integers(std::string_view name);
  int64_t Axis(std::string_view name, int64_t rank);
  // Distinct ones. Empty if it is left out.
  Dims Axes(std::string_view name, int64_t rank);
  // The entries of a constant of `count` entries, or that many of `fallback`.
  std::vector<float> Constant(std::string_view name, int64_t count, float fallback);

  // Whether it is a constant in which, though it is held as floats, no integer can have been
  // rounded.
  bool IsSmallConstant(const View& view) const;

  // Applies `function` to views and numbers.
  template <typename... Operands>
  View operator()(Function function, const Operands&... operands) {
    return builder.Map(function, {AsView(operands)...});
  }

  Lowering& lowering;
  tiles::Builder& builder;
  const ops::Call call;
  const Dims sizes;  // Of the first result.

 private:
  const View& AsView(const View& view) { return view; }
  View AsView(double number) { return builder.Number(number); }

  bool ok_ = true;
};

// The rules, by family. Each gives the node's first results, or none if it does not apply. Their
// sizes are then checked against the node's types.
using Results = std::vector<View>;
Results LowerViewOrCopy(Site& site);
Results LowerPointwise(Site& site);
Results LowerReductionOrNorm(Site& site);
Results LowerProduct(Site& site);
Results LowerRecurrent(Site& site);
Results LowerIndexing(Site& site);

// `value` with `before` and `after` entries of `fill` at the ends of `axis`.
View Pad(Site& site, const View& value, int64_t axis, int64_t before, int64_t after, double fill);

View Softmax(Site& site, const View& value, int64_t axis, bool is_safe);

// The module that gives the rows which the flatten `node` takes apart. Or else null.
const tiles::RowSource* RowSourceOf(const ir::Node& node, const RowSources& sources);

}  // namespace regraft::regions

#endif  // REGRAFT_GRAPH_REGIONS_SITE_H_
