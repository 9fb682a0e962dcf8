#include "regraft/graph/ops/table.h"

namespace regraft::ops {
namespace {

using enum Op;

constexpr Row kRows[] = {
    {kCat, Family::kJoin, "cat concat concatenate", "tensors dim=0"},
    {kStack, Family::kJoin, "stack", "tensors dim=0"},

    {kAlias, Family::kView, "alias detach", "self"},
    {kReshape, Family::kView, "reshape view.default _unsafe_view", "self shape|size"},
    {kReshape, Family::kView, "flatten unflatten ravel", "self"},
    {kReshapeAs, Family::kView, "reshape_as view_as", "self other"},
    {kSqueeze, Family::kView, "squeeze.dim squeeze", "self dim"},
    {kUnsqueeze, Family::kView, "unsqueeze", "self dim"},
    {kPermute, Family::kView, "permute", "self dims"},
    {kTranspose, Family::kView, "transpose.int swapaxes swapdims", "self dim0|axis0 dim1|axis1"},
    {kSwapLastAxes, Family::kView, "mT t", "self"},
    {kReverseAxes, Family::kView, "numpy_T", "self"},
    {kMoveAxis, Family::kView, "movedim.int moveaxis.int", "self source destination"},
    {kExpand, Family::kView, "expand broadcast_to", "self size"},
    {kExpandAs, Family::kView, "expand_as", "self other"},
    {kSlice, Family::kView, "slice.Tensor", "self dim=0 start end step=1"},
    {kNarrow, Family::kView, "narrow.default", "self dim start length"},
    {kSelect, Family::kView, "select.int", "self dim index"},
    {kUnbind, Family::kView, "unbind.int", "self dim=0"},
    {kSplitBySizes, Family::kView, "split_with_sizes_copy split_with_sizes split.sizes",
     "self split_sizes|split_size dim=0"},
    {kSplitEvenly, Family::kView, "split.Tensor chunk tensor_split.sections",
     "self split_size|chunks|sections dim=0"},
    {kBitCast, Family::kView, "view.dtype", "self dtype"},
    {kAsStrided, Family::kView, "as_strided as_strided_copy", "self size stride storage_offset"},
    {kAsStrided, Family::kView, "as_strided_scatter", "self"},

    {kClone, Family::kCopy, "clone lift_fresh_copy", "self"},
    {kContiguous, Family::kCopy, "contiguous", "self"},
    {kCast, Family::kCopy, "to.dtype to.dtype_layout", "self dtype"},
    {kCast, Family::kCopy, "to.device", "self device dtype"},
    {kCastCopy, Family::kCopy, "_to_copy.default", "self dtype"},
    {kCastAs, Family::kCopy, "type_as to.other", "self other"},
    {kDropout, Family::kCopy, "dropout alpha_dropout feature_dropout feature_alpha_dropout",
     "self|input p train"},
    {kRepeat, Family::kCopy, "repeat tile", "self repeats|dims"},
    {kRepeatEach, Family::kCopy, "repeat_interleave.self_int", "self repeats dim"},
    {kFlipOrRoll, Family::kCopy, "flip", "self dims"},
    {kFlipOrRoll, Family::kCopy, "roll", "self shifts dims"},
    {kSliceScatter, Family::kCopy, "slice_scatter", "self src dim=0 start end step=1"},
    {kSelectScatter, Family::kCopy, "select_scatter", "self src dim index"},

    {kZeros, Family::kFill, "zeros", "size"},
    {kZeros, Family::kFill, "new_zeros", "self size"},
    {kFull, Family::kFill, "new_full", "self size fill_value"},
    {kFull, Family::kFill, "full", "size fill_value"},
    {kOtherFill, Family::kFill, "empty ones", "size"},
    {kOtherFill, Family::kFill, "new_empty new_ones", "self size"},
    {kOtherFill, Family::kFill, "scalar_tensor", ""},

    {kRelu, Family::kPointwise, "relu", "self"},
    {kSigmoid, Family::kPointwise, "sigmoid special_expit", "self"},
    {kMul, Family::kPointwise, "mul.Tensor mul multiply", "self other"},
    {kNotEqual, Family::kPointwise, "ne.Scalar ne not_equal", "self other"},
    {kOnesLike, Family::kPointwise, "ones_like", "self"},
    {kOtherPointwise, Family::kPointwise,
     "abs acos add addcdiv addcmul asin atan atan2 bitwise_and bitwise_left_shift bitwise_not "
     "bitwise_or bitwise_right_shift bitwise_xor __and__ __iand__ __ior__ __ixor__ __lshift__ "
     "__or__ __rshift__ __xor__ ceil celu clamp clamp_max clamp_min clip copy cos cosh div divide "
     "elu empty_like eq erf exp exp2 expm1 fill floor floor_divide fmax fmin fmod full_like ge "
     "gelu greater greater_equal gt hardshrink hardsigmoid hardswish hardtanh isfinite isinf "
     "isnan le leaky_relu lerp less less_equal log log10 log1p log2 log_sigmoid logaddexp "
     "logical_and logical_not logical_or logical_xor logit lt masked_fill max.other maximum "
     "min.other minimum mish nan_to_num neg negative pow reciprocal relu6 remainder round rsqrt "
     "rsub selu sign silu sin sinh softplus softshrink sqrt square sub "
     "subtract tan tanh threshold true_divide trunc where.self where.Scalar where.ScalarOther "
     "where.ScalarSelf xlogy zero zeros_like",
     ""},

    {kSum, Family::kReduction, "sum.dim_IntList", "self dim keepdim=false"},
    {kSum, Family::kReduction, "sum", "self"},
    {kCosineSimilarity, Family::kReduction, "cosine_similarity", "x1 x2 dim=1"},
    {kPairwiseDistance, Family::kReduction, "pairwise_distance", "x1 x2"},
    {kOtherReduction, Family::kReduction,
     "all amax amin any argmax argmin count_nonzero linalg_norm linalg_vector_norm logsumexp max "
     "mean min nanmean nansum norm prod std std_mean var var_mean",
     "self"},

    {kCumsum, Family::kAlongAxis, "cumsum", "self dim"},
    {kDiff, Family::kAlongAxis, "diff", "self n=1 dim=-1 prepend append"},
    {kOtherAlongAxis, Family::kAlongAxis,
     "_log_softmax _safe_softmax _softmax argsort cummax cummin cumprod glu log_softmax "
     "logcumsumexp softmax sort topk",
     "self"},

    {kLinear, Family::kProduct, "linear", "input weight bias"},
    {kBilinear, Family::kProduct, "bilinear", "input1 input2 weight bias"},
    {kMatmul, Family::kProduct, "matmul mm.default bmm.default mv linalg_matmul",
     "self other|mat2|vec"},
    {kAddMatmul, Family::kProduct, "addmm.default baddbmm.default",
     "self mat1|batch1 mat2|batch2 beta=1 alpha=1"},
    {kEinsum, Family::kProduct, "einsum.default", "equation tensors"},
    {kTensorDot, Family::kProduct, "tensordot", "self other dims_self dims_other"},
    {kConvolution, Family::kProduct, "convolution conv1d conv2d", "input weight bias"},

    {kLayerNorm, Family::kNorm, "layer_norm native_layer_norm rms_norm", "input normalized_shape"},
    {kBatchNorm, Family::kNorm, "batch_norm",
     "input weight bias running_mean running_var training"},
    {kBatchNorm, Family::kNorm, "_native_batch_norm_legit_no_training", "input"},
    {kGroupNorm, Family::kNorm, "group_norm", "input"},
    {kRenorm, Family::kNorm, "renorm", "self p dim maxnorm"},

    {kEmbedding, Family::kLookup, "embedding", "weight indices"},
    {kEmbeddingBag, Family::kLookup, "embedding_bag _embedding_bag _embedding_bag_forward_only",
     "weight indices offsets scale_grad_by_freq=false mode=0 sparse=false per_sample_weights "
     "include_last_offset=false padding_idx"},
    {kEmbeddingRenorm, Family::kLookup, "embedding_renorm", "self indices max_norm norm_type"},

    {kAttention, Family::kAttention, "scaled_dot_product_attention",
     "query key value attn_mask dropout_p=0"},
    {kAttention, Family::kAttention, "_scaled_dot_product_flash_attention_for_cpu",
     "query key value dropout_p=0 is_causal=false attn_mask"},

    {kRecurrentLayers, Family::kRecurrent, "gru.input lstm.input rnn_relu.input rnn_tanh.input",
     "input hx params has_biases num_layers dropout train bidirectional batch_first"},
    {kRecurrentCell, Family::kRecurrent, "gru_cell lstm_cell rnn_relu_cell rnn_tanh_cell",
     "input hx"},

    {kIndex, Family::kIndexing, "index.Tensor", "self indices"},
    {kGather, Family::kIndexing, "gather", "self dim index"},
    {kGather, Family::kIndexing, "take_along_dim", "self index|indices dim"},
    {kIndexSelect, Family::kIndexing, "index_select", "self dim index"},
    {kScatter, Family::kIndexing, "scatter.src scatter scatter_add scatter_reduce",
     "self dim index"},
    {kOneHot, Family::kIndexing, "one_hot", "self num_classes=-1"},
    {kBucketize, Family::kIndexing, "bucketize.Tensor", "self boundaries"},
    {kSearchSorted, Family::kIndexing, "searchsorted.Tensor", "sorted_sequence self"},

    {kSize, Family::kSizeQuery, "sym_size.int", "self dim"},
    {kStorageOffset, Family::kSizeQuery, "sym_storage_offset", "self"},
    {kOtherSizeQuery, Family::kSizeQuery, "sym_numel sym_stride.int", "self"},

    {kAssertScalar, Family::kAssertion, "_assert_scalar", "self assert_msg"},
    {kAssertMetadata, Family::kAssertion, "_assert_tensor_metadata", "a"},
    {kOtherAssertion, Family::kAssertion,
     "_assert_async sym_constrain_range sym_constrain_range_for_size", ""},

    {kArange, Family::kNone, "arange.default", "end"},
    {kArange, Family::kNone, "arange.start", "start end"},
    {kArange, Family::kNone, "arange.start_step", "start end step=1"},
    {kItem, Family::kNone, "item _local_scalar_dense", "self"},
    {kPad, Family::kNone, "constant_pad_nd pad", "self pad"},
    {kTriangle, Family::kNone, "tril triu", "self"},
    {kPrelu, Family::kNone, "prelu", "self weight"},
    {kPool1d, Family::kNone, "adaptive_avg_pool1d adaptive_max_pool1d avg_pool1d max_pool1d",
     "self"},
    {kPool2d, Family::kNone,
     "_adaptive_avg_pool2d adaptive_avg_pool2d adaptive_max_pool2d avg_pool2d max_pool2d "
     "max_pool2d_with_indices",
     "self"},
    {kDistances, Family::kNone, "cdist _cdist_forward", "x1 x2"},
    {kSegmentReduce, Family::kNone, "segment_reduce", "data"},
};

}  // namespace

absl::Span<const Row> Table() { return kRows; }

}  // namespace regraft::ops
