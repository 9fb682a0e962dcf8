#ifndef REGRAFT_GRAPH_PLANNING_BUDGET_H_
#define REGRAFT_GRAPH_PLANNING_BUDGET_H_

namespace regraft {

// How much of something planning may still use.
class Budget {
 public:
  explicit Budget(double amount) : left_(amount) {}

  // False, and spends nothing, if there is not that much.
  bool Spend(double amount) {
    if (amount > left_) return false;
    left_ -= amount;
    return true;
  }

 private:
  double left_;
};

}  // namespace regraft

#endif  // REGRAFT_GRAPH_PLANNING_BUDGET_H_
