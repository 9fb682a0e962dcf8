# The header of a `.regraft` file. docs/file-format.md describes the bytes around it.
#
# Every file that was ever written must keep opening, with the same answers unless those were wrong.
# So:
#
# 1. Only add. Never remove, renumber or retype a field or an enumerant, and never change a default
#    or a meaning. Names may change, since they are not stored.
# 2. A new field's default must mean what its absence meant.
# 3. An addition that an older reader may ignore and still answer rightly keeps the format version.
#    Any other takes a new version: a field that changes what is computed, a union member, an
#    enumerant, a new form of a module's metadata. A file states the lowest version that can hold it.
#    An operator, a constant or a request that an older reader refuses, as it did before, needs none.
# 4. Strings that the runtime interprets are part of the format too: the names of operators, their
#    arguments, dtypes, containers and module types, and the order of a container's leaves. If the
#    runtime renames one, the reader translates.
# 5. Each version or addition adds files to tests/format/, and those are never regenerated.

@0x93985501b1ab307d;

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("regraft::model_schema");

struct Header {
  graph @0 :Graph;
  # With the modules swapped in, and before any fusion for a particular machine.

  signature @1 :Signature;
  root @2 :Module;
  tensors @3 :List(Tensor);

  blocks @4 :List(Block);
  # In the file's order. They do not overlap.

  report @5 :Report;
  examples @6 :List(Example);
  findings @7 :Findings;

  weightsSupplied @8 :Bool;
  # Whether weights that the export left out came from a file, which need not be the export's own.

  examplesOutdated @9 :Bool;
  # Whether weights have changed since the export, so that the answers in `examples` do not hold.

  lineage @10 :Lineage;
  # Null in the first release's files.

  sharedRows @11 :SharedRows;
  # Needs format version 2. Null unless deltas were folded into a file with published tables.

  version @12 :Text;  # The authors' own. Null if they gave none.
  labels @13 :List(Label);
}

struct Label {
  name @0 :Text;
  text @1 :Text;
}

# Deltas.

struct Lineage {
  identity @0 :Text;    # That of the export, which deltas name as their base.
  sequence @1 :Int64;   # Of the last numbered delta that was folded in, or 0.
  aliases @2 :List(Alias);
  checksums @3 :List(UInt32);  # Of the numbered deltas, from the first.

  struct Alias {
    # A name in the model's `state_dict` that the graph does not read a weight by.

    name @0 :Text;
    target @1 :Text;  # The dotted path of a buffer, or another alias. Empty if it is unused.
    isPart @2 :Bool;  # Whether it may be a part, a copy or another view of the target, and so cannot change.
  }
}

struct SharedRows {
  user @0 :Text;
  # By which the store knows that this file needs rows. The keys of those that it wrote start with it.

  patches @1 :List(Patches);

  struct Patches {
    # Where those rows of a published table are that have changed since.

    storeKey @0 :Text;  # The table's.
    parts @1 :List(Part);

    places @2 :UInt32;
    # An index into Header.tensors, of contiguous int64 [2, n]: rising ids, and where each one's row
    # is when the parts are laid end to end.
  }

  struct Part {
    storeKey @0 :Text;
    rows @1 :Int64;
  }
}

# Weights.

struct Block {
  # A run of raw bytes after the header.

  offset @0 :UInt64;    # From the start of the file. A multiple of 64.
  size @1 :UInt64;
  checksum @2 :UInt32;  # CRC-32C.
}

struct Tensor {
  # A view of little-endian elements in a block, which other tensors may share.

  dtype @0 :Text;           # By torch's name: "float32", "uint8".
  sizes @1 :List(Int64);
  strides @2 :List(Int64);  # In elements, one for each size.
  block @3 :UInt32;         # An index into Header.blocks.
  offset @4 :UInt64;        # Of the first element, in bytes from the start of the block.
}

struct Module {
  name @0 :Text;      # Within its parent, so without dots. The root's is empty.
  typeName @1 :Text;

  metadata @2 :Data;
  # What the module's serializer wrote. Null for a module that only holds buffers and children.

  buffers @3 :List(Buffer);
  children @4 :List(Module);

  struct Buffer {
    name @0 :Text;      # Without dots.
    tensor @1 :UInt32;  # An index into Header.tensors.
  }
}

# The graph.

struct Graph {
  nodes @0 :List(Node);
  # In the order in which they run. Their outputs, counted from 0, are the graph's values.
}

struct Node {
  kind @0 :Kind;
  target @1 :Text;
  arguments @2 :List(NamedArgument);
  outputs @3 :List(Value);
  spec @4 :TreeSpec;                     # Null is a single leaf.
  moduleStack @5 :List(ModuleCall);      # Outermost first.
  loweringInfo @6 :List(NamedArgument);  # Constants, for a back end.

  enum Kind {
    input @0;       # One leaf of the inputs. An argument is a constant that it must equal.
    attribute @1;   # The buffer at the dotted path `target`.
    call @2;        # The operator `target`, such as "aten.linear.default".
    callModule @3;  # The module at the dotted path `target`.
    unflatten @4;   # Builds the structure `spec` from its arguments.
    flatten @5;     # Gives the leaves of its argument, as `spec` has them.
    output @6;      # The leaves of the result. Always the last node.
  }

  struct Value {
    name @0 :Text;
    type @1 :Type;
  }

  struct ModuleCall {
    path @0 :Text;
    type @1 :Text;    # The qualified class name.
    index @2 :Int32;  # How many calls of this module came before.
  }
}

struct NamedArgument {
  name @0 :Text;  # Empty for one passed by position.
  argument @1 :Argument;
}

struct Argument {
  union {
    none @0 :Void;
    value @1 :UInt32;  # The number of an earlier value of the same graph.
    boolean @2 :Bool;
    integer @3 :Int64;
    real @4 :Float64;
    text @5 :Text;     # Also a dtype, layout, memory format or device, and the numbers that fit no
                       # other member: "9223372036854775808" and up, and "complex(1, -2)".
    list @6 :List(Argument);
    graph @7 :Graph;   # It sees only its own inputs.
  }
}

struct Type {
  union {
    any @0 :Void;      # A structure, None, or something not recorded.
    tensor :group {
      dtype @1 :Text;
      sizes @2 :List(Size);
    }
    integer @3 :Size;  # Its value. Null if that was not recorded.
    real @4 :Void;
    boolean @5 :Void;
  }
}

struct Size {
  # An integer expression over size symbols. Division and modulo follow Python, and conditions are
  # 0 or 1.

  union {
    unknown @0 :Void;
    linear :group {
      # scale * symbol + offset. A constant has a scale of 0.
      scale @1 :Int64;
      symbol @2 :Text;
      offset @3 :Int64;
    }
    compound :group {
      # `op` folded from the left over two or more operands.
      op @4 :Op;
      operands @5 :List(Size);
    }
  }

  enum Op {
    add @0;
    mul @1;
    floorDiv @2;
    mod @3;
    min @4;
    max @5;
    eq @6;
    ne @7;
    lt @8;
    le @9;
    and @10;
    or @11;
  }
}

struct TreeSpec {
  # How a structured value is made of leaves.

  type @0 :Text;          # "*" (a leaf), "none", "list", "dict", or a container's class name.
  keys @1 :List(Text);    # The children's names, or a container's keys.
  sizes @2 :List(Int64);  # Further facts about a container, such as a keyed tensor's widths.
                          # A keyed jagged tensor's [1] allows values past the last offset.
  children @3 :List(TreeSpec);
}

struct Signature {
  # How the flat graph is called with structured values.

  inputs @0 :TreeSpec;    # A dict of `forward`'s arguments. Its leaves are the graph's inputs.
  outputs @1 :TreeSpec;   # Its leaves are the arguments of the output node.
  guards @2 :List(Size);  # Conditions that the inputs' sizes must meet.

  batch :union {
    dynamic @3 :Void;
    fixed @4 :Int64;
  }

  keywordInputs @5 :UInt32;  # How many of the last inputs the export was given by keyword.
  pythonOutputs @6 :Text;    # The result's tree spec as torch wrote it, with Python's classes.

  pythonParameters @7 :Text;
  # JSON: the names of `forward`'s `positional` parameters, and its simple `defaults` by name.
}

# Provenance. None of it affects an answer.

struct Report {
  exportedNodes @0 :UInt64;  # How many operator calls the export had.
  passes @1 :List(Text);     # Those that changed the graph.
  notSwapped @2 :List(Refusal);
  warnings @3 :List(Text);

  requantized @4 :Bool;
  # Whether a table's format has changed since the export, so that `examples` hold only roughly.

  struct Refusal {
    path @0 :Text;
    reason @1 :Text;  # Why that module runs as traced.
  }
}

struct Findings {
  # What `regraft.export` found out by running the eager model.

  paddingFault @0 :Text;
  # Why padding a smaller batch would change its answer. Empty if it was seen not to, and null if
  # nobody looked. It only refuses a load option: what the file computes is the same without it.

  poolingError @1 :Float64 = -1;
  # How far the answers in `examples` move, as a share of `1 + abs(answer)`, when half-precision
  # tables are pooled without rounding. Negative if that was not measured.
}

struct Example {
  # A request and the answer that it should get, as the JSON texts of `regraft run`.

  request @0 :Text;
  answer @1 :Text;
}
