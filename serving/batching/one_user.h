#ifndef REGRAFT_SERVING_BATCHING_ONE_USER_H_
#define REGRAFT_SERVING_BATCHING_ONE_USER_H_

#include "regraft/serving/batching/joiner.h"

namespace regraft::batching {

// Whether the samples look like one user's candidates, whose shared work would be lost among
// others': there are at least four, and they agree in a quarter of their entries. Zeros do not
// count, since padding is alike for all users.
bool IsOneUsers(const Part& part, const swap::SampleLayout& layout);

}  // namespace regraft::batching

#endif  // REGRAFT_SERVING_BATCHING_ONE_USER_H_
