// The consumer's own header, at the same path in its repository as one of Regraft's.

#ifndef TEAM_GRAPH_IR_GRAPH_H_
#define TEAM_GRAPH_IR_GRAPH_H_

namespace team {

struct Graph {
  const char* name = "the team's graph";
};

}  // namespace team

#endif  // TEAM_GRAPH_IR_GRAPH_H_
