@0xeae4f5f57c7c53e4;
# What a sparse module says about itself in its `ir_metadata` buffer.
#
# The buffer holds the eight bytes of `magic`, then one `ModuleMetadata` message in the standard
# framing, not packed. With pycapnp, that is `schema.magic + message.to_bytes()`. TorchRec's own
# metadata is JSON and so never starts with `magic`, which is how a reader tells the two apart.
#
# Metadata holds no weights. Each struct below lists the weights and children that its module takes
# from the stand-in, by their names in TorchRec's `state_dict`, relative to the module. A child that
# is listed has metadata of its own.
#
# Rules for changing this file
#
# 1. Only add: fields, union members and enumerants, each with the next number. Never remove,
#    renumber or retype one, nor change its default, its meaning or the name of a weight.
# 2. A new field's default must mean what its absence meant.
# 3. If a reader that ignored the addition could compute another result, raise `currentVersion`.
#    One that only makes a bad id valid needs no new version: such a reader still finds it bad.
#    Readers refuse versions above their own, and any union member or enumerant they do not know.
# 4. A writer records the lowest version that can express its module, so that old readers keep
#    reading what they can. Readers read every older version.

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("regraft::module_schema");

const magic :Data = "RGMODULE";
const currentVersion :UInt32 = 1;

struct ModuleMetadata {
  version @0 :UInt32;
  # From 1 to `currentVersion`.

  typeName @1 :Text;
  # Chooses the serializer. Except with `opaque`, it is a class named by the member's comment, with
  # or without its package.

  union {
    opaque @2 :Data;
    # For a type of your own: any `typeName`, and bytes that only your serializer understands.
    # `version` covers the envelope alone, so put a version of your own in the bytes.

    embeddingBagCollection @3 :EmbeddingBagCollection;
    # EmbeddingBagCollection, of torchrec.modules.embedding_modules or
    # torchrec.quant.embedding_modules.

    embeddingCollection @4 :EmbeddingCollection;
    # EmbeddingCollection, of the same two packages.

    positionWeightedModule @5 :PositionWeightedModule;
    # torchrec.modules.feature_processor_.PositionWeightedModule

    positionWeightedModuleCollection @6 :PositionWeightedModuleCollection;
    # torchrec.modules.feature_processor_.PositionWeightedModuleCollection

    featureProcessedEmbeddingBagCollection @7 :FeatureProcessedEmbeddingBagCollection;
    # torchrec.modules.fp_embedding_modules.FeatureProcessedEmbeddingBagCollection

    ktRegroupAsDict @8 :KTRegroupAsDict;
    # torchrec.modules.regroup.KTRegroupAsDict

    managedCollisionModule @9 :ManagedCollisionModule;
    # torchrec.modules.mc_modules.MCHManagedCollisionModule

    managedCollisionCollection @10 :ManagedCollisionCollection;
    # torchrec.modules.mc_modules.ManagedCollisionCollection

    managedCollisionEmbeddingBagCollection @11 :ManagedCollisionLookup;
    # torchrec.modules.mc_embedding_modules.ManagedCollisionEmbeddingBagCollection

    managedCollisionEmbeddingCollection @12 :ManagedCollisionLookup;
    # torchrec.modules.mc_embedding_modules.ManagedCollisionEmbeddingCollection

    computeKjtToJtDict @13 :Void;
    # torchrec.sparse.jagged_tensor.ComputeKJTToJTDict. No weights.

    computeJtDictToKjt @14 :Void;
    # torchrec.sparse.jagged_tensor.ComputeJTDictToKJT. No weights.
  }
}

enum RowFormat {
  # The type of a table's elements. The integer formats are quantized row by row: an element is
  # `code * scale + bias`, and codes narrower than a byte fill its low bits first.

  fp32 @0;
  fp16 @1;
  bf16 @2;
  int8 @3;
  int4 @4;
  int2 @5;
}

enum RowLayout {
  # Where a quantized row keeps its scale and bias.

  fused @0;
  # Codes, scale, bias. The last two are fp32 for int8, and otherwise fp16.

  tableBatched @1;
  # fp16 scale, fp16 bias, codes. torchrec.quant's tables have this layout.
}

enum Pooling {
  sum @0;
  mean @1;
}

struct Table {
  # In a floating-point format, the weight is [numEmbeddings, embeddingDim]; if its dtype is another
  # of the three, the dtype wins. In an integer format it is uint8 [numEmbeddings, row bytes], with
  # scale and bias inside each row, and rows may end in padding.

  name @0 :Text;
  # Unique in its collection.

  numEmbeddings @1 :Int64;
  # The number of rows.

  embeddingDim @2 :Int64;
  # Elements, not bytes, in a row.

  featureNames @3 :List(Text);
  # The features looked up in it. With none, it serves the feature of its own name.

  pooling @4 :Pooling;
  # Ignored in an EmbeddingCollection.

  rowFormat @5 :RowFormat;
  # What the weight holds. TorchRec's float modules hold fp16 for every `data_type` but FP32.

  rowLayout @6 :RowLayout;
  # For the floating-point formats, this matters only to `prunedIds`.

  storeKey @7 :Text;
  # Unless this is empty the table has no weight: a row store holds its rows, unpadded, by this key.

  prunedIds @8 :Bool;
  # Whether the id -1 means a pruned row, which is zeros and counts in a mean, as in torchrec.quant.
  # A `rowLayout` of `tableBatched` implies it, in any format.
}

struct EmbeddingBagCollection {
  # KeyedJaggedTensor to KeyedTensor of float32. Weights: `embedding_bags.<table>.weight`.

  tables @0 :List(Table);
  # In the order of the output's columns. torchrec.quant groups its tables by pooling, and a writer
  # must list them in that order.

  isWeighted @1 :Bool;
  # Whether each row is multiplied by its id's weight.

  device @2 :Text;
  # As `str(torch.device)`. The reader's choice beats it. Empty or "meta": where the weights are.
}

struct EmbeddingCollection {
  # KeyedJaggedTensor to a dict of float32 JaggedTensors. Weights: `embeddings.<table>.weight`.

  tables @0 :List(Table);
  # In the order of the output's entries.

  device @1 :Text;
  # As in EmbeddingBagCollection.
}

struct PositionWeightedModule {
  # JaggedTensor to JaggedTensor. Weight: `position_weight`, of [maxFeatureLength].

  maxFeatureLength @0 :Int64;
  # The longest bag that it takes.
}

struct PositionWeightedModuleCollection {
  # KeyedJaggedTensor to KeyedJaggedTensor. Weights: `position_weights.<feature>`, each of
  # [maxFeatureLength].

  features @0 :List(Feature);
  # The ids of any other feature get the weight 1.

  struct Feature {
    name @0 :Text;
    # Unique in the collection.

    maxFeatureLength @1 :Int64;
    # The longest bag that it takes.
  }
}

struct FeatureProcessedEmbeddingBagCollection {
  # KeyedJaggedTensor to KeyedTensor. Children: `_embedding_bag_collection`, and the processors.

  isFpCollection @0 :Bool;
  # Whether the child `_feature_processors` is one PositionWeightedModuleCollection.

  features @1 :List(Text);
  # Otherwise, each of these has a PositionWeightedModule at `_feature_processors.<feature>`.
}

struct KTRegroupAsDict {
  # A list of KeyedTensors to a dict of tensors. No weights.

  groups @0 :List(List(Text));
  # The features whose columns each output joins.

  keys @1 :List(Text);
  # The name of each output: one for each group.

  embDtype @2 :Text;
  # What the outputs are cast to: FP64, FP32, FP16, BF16, or INT or UINT followed by 8, 16, 32 or
  # 64. Empty for no cast.
}

struct ManagedCollisionModule {
  # A dict of JaggedTensors of raw ids to one of rows. Weights: `_mch_sorted_raw_ids` and
  # `_mch_remapped_ids_mapping`, both int64 [zchSize].

  zchSize @0 :Int64;
  # The number of rows in its table. Ids that have no row of their own share the last.

  inputModulus @1 :Int64;
  # Unless this is 0, an id is first reduced by it, as by `torch.remainder`. A module with any other
  # `input_hash_func` cannot be described.
}

struct ManagedCollisionCollection {
  # KeyedJaggedTensor to KeyedJaggedTensor. Children: `_managed_collision_modules.<table>`.

  tables @0 :List(MappedTable);
  # In the order of the output's keys.

  struct MappedTable {
    name @0 :Text;
    # Unique in the collection.

    featureNames @1 :List(Text);
    # The features that it remaps. With none, the feature of its own name.
  }
}

struct ManagedCollisionLookup {
  # KeyedJaggedTensor to the pair (embeddings, remapped features or None). Children:
  # `_managed_collision_collection` and `_embedding_module`.

  returnRemappedFeatures @0 :Bool;
  # Whether the pair's second item is there.
}
