#ifndef REGRAFT_GRAPH_BATCH_EXTENT_H_
#define REGRAFT_GRAPH_BATCH_EXTENT_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace regraft::batch {

// A size as a polynomial in symbols, such as `batch * (length + 1)`. Unlike a SizeExpr it has one
// form however it was computed, so sizes can be compared and divided.
class Extent {
 public:
  // Unknown. So is whatever is computed from it, overflows, or grows past any real tensor's size.
  Extent() = default;
  Extent(int64_t constant);  // NOLINT(google-explicit-constructor)
  static Extent Symbol(std::string name);

  bool known() const { return terms_.has_value(); }
  std::optional<int64_t> constant() const;

  friend Extent operator+(const Extent& a, const Extent& b);
  friend Extent operator*(const Extent& a, const Extent& b);
  // Unknown unless `b` divides `a`, whatever the symbols are.
  friend Extent operator/(const Extent& a, const Extent& b);

  // An unknown size equals nothing, not even itself.
  bool operator==(const Extent& other) const { return known() && terms_ == other.terms_; }

 private:
  using Symbols = std::vector<std::string>;  // Sorted, with repeats for powers.

  // An order that multiplying keeps, as long division needs.
  struct ByDegree {
    bool operator()(const Symbols& a, const Symbols& b) const {
      return a.size() != b.size() ? a.size() < b.size() : a < b;
    }
  };

  static Extent Term(int64_t factor, const Symbols& symbols);
  void Add(int64_t factor, const Symbols& symbols);

  std::optional<std::map<Symbols, int64_t, ByDegree>> terms_;  // No factor is 0.
};

}  // namespace regraft::batch

#endif  // REGRAFT_GRAPH_BATCH_EXTENT_H_
