#include "regraft/graph/operators/call_site.h"

#include <algorithm>

namespace regraft {

CallSite::CallSite(const ir::Node& node, Operands constants, std::vector<Body> bodies,
                   const Module* root)
    : node_(node),
      constants_(constants),
      bodies_(std::move(bodies)),
      root_(root),
      taken_(constants.size()) {}

ArgumentReader CallSite::Reader(std::string_view name) const {
  const auto found = std::ranges::find(node_.arguments(), name, &ir::NamedArgument::name);
  return ArgumentReader::ForNode(node_).at(found - node_.arguments().begin());
}

Value CallSite::Take(std::string_view name) {
  size_t operand = 0;
  for (const ir::NamedArgument& named : node_.arguments()) {
    named.argument.ForEachItem([&](const ir::Argument& item) {
      if (item.value() && named.name == name) taken_[operand] = true;
      if (item.value()) ++operand;
    });
  }
  return Reader(name).Read(constants_);
}

}  // namespace regraft
