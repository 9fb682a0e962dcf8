#ifndef REGRAFT_SERIALIZATION_MODEL_FILE_WIRE_ENUMS_H_
#define REGRAFT_SERIALIZATION_MODEL_FILE_WIRE_ENUMS_H_

#include <array>

#include "regraft/graph/ir/graph.h"
#include "regraft/graph/ir/size_expr.h"

// The IR's enumerators, indexed by their numbers in the schema, so that the IR may reorder its own.
namespace regraft::model_file {

inline constexpr std::array kNodeKinds = {
    ir::NodeKind::kInput,      ir::NodeKind::kAttribute, ir::NodeKind::kCall,
    ir::NodeKind::kCallModule, ir::NodeKind::kUnflatten, ir::NodeKind::kFlatten,
    ir::NodeKind::kOutput,
};

inline constexpr std::array kSizeOps = {
    ir::SizeExpr::Op::kAdd, ir::SizeExpr::Op::kMul, ir::SizeExpr::Op::kFloorDiv,
    ir::SizeExpr::Op::kMod, ir::SizeExpr::Op::kMin, ir::SizeExpr::Op::kMax,
    ir::SizeExpr::Op::kEq,  ir::SizeExpr::Op::kNe,  ir::SizeExpr::Op::kLt,
    ir::SizeExpr::Op::kLe,  ir::SizeExpr::Op::kAnd, ir::SizeExpr::Op::kOr,
};

}  // namespace regraft::model_file

#endif  // REGRAFT_SERIALIZATION_MODEL_FILE_WIRE_ENUMS_H_
