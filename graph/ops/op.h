#ifndef REGRAFT_GRAPH_OPS_OP_H_
#define REGRAFT_GRAPH_OPS_OP_H_

namespace regraft::ops {

// What a call does, however it is spelled. table.cc has each one's spellings and parameters. A
// `kOther` stands for those of a family that no pass has to tell apart.
enum class Op {
  kUnknown,

  // Family::kJoin
  kCat,
  kStack,

  // Family::kView
  kAlias,
  kReshape,
  kReshapeAs,
  kSqueeze,
  kUnsqueeze,
  kPermute,
  kTranspose,
  kSwapLastAxes,
  kReverseAxes,
  kMoveAxis,
  kExpand,
  kExpandAs,
  kSlice,
  kNarrow,
  kSelect,
  kUnbind,
  kSplitBySizes,
  kSplitEvenly,
  kBitCast,
  kAsStrided,

  // Family::kCopy
  kClone,
  kContiguous,
  kCast,
  kCastCopy,
  kCastAs,
  kDropout,
  kRepeat,
  kRepeatEach,
  kFlipOrRoll,
  kSliceScatter,
  kSelectScatter,

  // Family::kFill
  kZeros,
  kOnes,
  kFull,
  kScalarTensor,
  kOtherFill,

  // Family::kPointwise
  kAdd,
  kSub,
  kSubFrom,
  kMul,
  kDiv,
  kAddProduct,
  kNeg,
  kAbs,
  kSquare,
  kPow,
  kSqrt,
  kRsqrt,
  kReciprocal,
  kExp,
  kExpm1,
  kLog,
  kLog1p,
  kErf,
  kMaximum,
  kMinimum,
  kClamp,
  kClampMin,
  kClampMax,
  kEqual,  // Call::GivesTruths counts on the order from here to kNot.
  kNotEqual,
  kLess,
  kLessOrEqual,
  kGreater,
  kGreaterOrEqual,
  kAnd,
  kOr,
  kNot,
  kWhere,
  kMaskedFill,
  kRelu,
  kRelu6,
  kLeakyRelu,
  kElu,
  kSelu,
  kGelu,
  kSilu,
  kMish,
  kSoftplus,
  kSigmoid,
  kTanh,
  kHardSigmoid,
  kHardSwish,
  kHardTanh,
  kZerosLike,
  kOnesLike,
  kFullLike,
  kOtherPointwise,

  // Family::kReduction
  kSum,
  kMean,
  kLargest,
  kSmallest,
  kVectorNorm,
  kCosineSimilarity,
  kPairwiseDistance,
  kOtherReduction,

  // Family::kAlongAxis
  kCumsum,
  kDiff,
  kSoftmax,
  kSafeSoftmax,  // Gives zeros where all entries are -inf.
  kOtherAlongAxis,

  // Family::kProduct
  kLinear,
  kBilinear,
  kMatmul,
  kAddMatmul,
  kEinsum,
  kTensorDot,
  kConvolution,

  // Family::kNorm
  kLayerNorm,
  kRmsNorm,
  kBatchNorm,
  kGroupNorm,
  kRenorm,

  // Family::kLookup
  kEmbedding,
  kEmbeddingBag,
  kEmbeddingRenorm,

  // Family::kAttention
  kAttention,

  // Family::kRecurrent
  kGru,
  kLstm,
  kRecurrentLayers,
  kRecurrentCell,

  // Family::kIndexing
  kIndex,
  kGather,
  kIndexSelect,
  kScatter,
  kIndexPut,
  kOneHot,
  kBucketize,
  kSearchSorted,

  // Family::kSizeQuery
  kSize,
  kStride,
  kStorageOffset,
  kOtherSizeQuery,

  // Family::kAssertion
  kAssertScalar,
  kAssertMetadata,
  kOtherAssertion,

  // Family::kNone
  kArange,
  kItem,
  kPad,
  kTriangle,
  kPrelu,
  kPool1d,
  kPool2d,
  kDistances,
  kSegmentReduce,
};

enum class Family {
  kNone,
  kJoin,       // Puts a list of tensors together.
  kView,       // Gives entries of one tensor, and may share its memory.
  kCopy,       // Copies or casts entries.
  kFill,       // One number throughout. It owes at most its dtype to any operand.
  kPointwise,  // Entry by entry, with broadcasting.
  kReduction,  // Over the axes `dim`.
  kAlongAxis,  // Works along the one axis `dim`, and keeps it.
  kProduct,
  kNorm,
  kLookup,  // Its first argument is a table.
  kAttention,
  kRecurrent,
  kIndexing,
  kSizeQuery,  // Reads a tensor's shape, and none of its data.
  kAssertion,
};

}  // namespace regraft::ops

#endif  // REGRAFT_GRAPH_OPS_OP_H_
