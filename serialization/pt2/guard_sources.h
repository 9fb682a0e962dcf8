#ifndef REGRAFT_SERIALIZATION_PT2_GUARD_SOURCES_H_
#define REGRAFT_SERIALIZATION_PT2_GUARD_SOURCES_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "regraft/graph/ir/tree_spec.h"
#include "regraft/graph/ir/type.h"

namespace regraft::pt2 {

// An index of the names by which guards refer to a program's inputs.
class GuardSources {
 public:
  // `types` are those of the leaves of `inputs`, and must outlive this.
  GuardSources(const ir::TreeSpec& inputs, absl::Span<const ir::Type> types);

  // Replaces each mention of an input's size in a guard's Python text, such as
  // `L['batch'].ids._lengths.size()[0]`, by that size's expression, or by `?` if there is none.
  std::string Resolve(std::string_view guard) const;

 private:
  using Steps = absl::Span<const std::string>;

  // A leaf, a None or a container.
  struct Place {
    const ir::Type* type = nullptr;  // Null but for a leaf.
    std::vector<Place> children;
    absl::flat_hash_map<std::string, size_t> by_name;
  };

  // Takes the types of `spec`'s leaves from the front of `types`.
  Place Index(const ir::TreeSpec& spec, absl::Span<const ir::Type>& types);

  // Where `steps` start from the locals of `forward`, or null. Takes the steps that lead there.
  const Place* Start(Steps& steps) const;
  ir::SizeExpr SizeAt(Steps steps) const;

  Place flat_;  // Every leaf and None in one list. Index fills it, so it comes first.
  Place root_;
};

}  // namespace regraft::pt2

#endif  // REGRAFT_SERIALIZATION_PT2_GUARD_SOURCES_H_
