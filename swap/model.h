#ifndef REGRAFT_SWAP_MODEL_H_
#define REGRAFT_SWAP_MODEL_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "regraft/graph/runtime/graph_module.h"
#include "regraft/graph/runtime/module.h"
#include "regraft/graph/runtime/run_options.h"
#include "regraft/graph/runtime/value.h"
#include "regraft/sparse/keyed_jagged_tensor.h"
#include "regraft/sparse/keyed_tensor.h"
#include "regraft/swap/lowering/pad_options.h"
#include "regraft/swap/regraft.h"
#include "regraft/swap/revision.h"
#include "regraft/swap/save_options.h"
#include "regraft/swap/signature/signature.h"

namespace regraft {

class BlockCache;
namespace swap {
class SharedInputs;
struct ModelInternals;
}  // namespace swap

enum class TableStorage {
  kMapped,    // Read from the file on demand, and shared between processes.
  kResident,  // Copied with all other weights into private memory, on huge pages.
};

// A `.regraft` file is swapped already and holds all its weights, so with one of those
// `weights_path`, `retrained`, `replacements` and disabling any pass but planning's and
// `raise-embeddings` are errors.
struct LoadOptions {
  // A safetensors file of weights by name, for those that were exported on meta. It overrides any
  // others that it names, and those that are tied to them.
  std::string weights_path;
  TableStorage tables = TableStorage::kMapped;
  BadIdPolicy bad_ids = BadIdPolicy::kError;
  // Modules of your own, by the path of the preserved module that each replaces.
  std::map<std::string, ModuleFactory> replacements;
  std::vector<std::string> disabled_passes;
  // They rebuild modules of your own from their metadata, and win over the built-in ones.
  Serializers serializers;
  // If set, every request is padded to fixed shapes. `PadOptions()` lets an export with a fixed
  // batch answer any smaller one. Loading fails unless samples are seen to be independent.
  // It also fails if `regraft.export` saw padding change an answer.
  std::optional<PadOptions> pad;
  // Where the model runs. Arguments and results are on the CPU regardless.
  at::Device device = at::kCPU;
  // Holds the tables that were published when the file was saved.
  std::shared_ptr<RowStore> store;
  // The most bytes of CPU tensors that one call of Run may hold at once; 0 is no limit. Loading may
  // hold that and twice the file's size. A call that asks for more fails as kResourceExhausted.
  uint64_t max_request_memory = uint64_t{8} << 30;
  // Whether `weights_path` is newer than the export, whose stored answers then do not hold. Loading
  // can tell that only for weights that the archive has too.
  bool retrained = false;
  // Inputs, by their names in the signature, and features, by their keys, of which a request may
  // give one row or bag for all its samples. Equal rows are computed once with or without this.
  std::vector<std::string> shared;
  // Where the processor has no bfloat16, asking for that gives a warning and float32.
  DenseOptions dense;
  // Files to take in order, as Model::WithDelta does.
  std::vector<std::string> deltas;
  // The most that deltas may add to the model, as docs/deltas.md counts it; 0 is no bound.
  uint64_t max_overlay_bytes = uint64_t{4} << 30;
};

// A recommender, ready to score. Immutable and thread-safe; copies share everything.
//
//   absl::StatusOr<Model> model = Model::Load("dlrm.pt2");
//   absl::StatusOr<Value> scores = model->Run({{"dense", dense}, {"sparse", ids}});
class Model {
 public:
  // Loads what `torch.export.save` or Save wrote, whatever its name. With mapped tables, nothing
  // may write to the file while the model lives; rename a new one over it instead.
  static absl::StatusOr<Model> Load(const std::string& path, const LoadOptions& options = {});

  // For a tree that Regraft made with a serializer of your own.
  explicit Model(Regrafted regrafted);

  // Takes `forward`'s arguments and gives its result. Features are found by name, in any order, and
  // the arguments are never written to. Uses libtorch's intra-op threads.
  absl::StatusOr<Value> Run(const Arguments& arguments, const RunOptions& options = {}) const;

  // A model with the new rows and dense weights of a delta, which shares all else with this one.
  // This one stays as it is, whatever the outcome, and the file is not needed afterwards. New rows
  // take time in proportion to their number; new dense weights plan the graph again.
  absl::StatusOr<Model> WithDelta(const std::string& path) const;

  // Writes a `.regraft` file with any deltas folded in, in little memory however large the tables
  // are. It appears whole or not at all. It may replace the file that this model was loaded from,
  // unless deltas go into that one's published tables. The model does not change. Fails as
  // kDataLoss if the file that it was loaded from does not match its checksums.
  absl::StatusOr<SaveReport> Save(const std::string& path, const SaveOptions& options = {}) const;

  // What Run takes and gives, with the padding that was asked for.
  const Signature& signature() const { return *signature_; }

  const Revision& revision() const;
  const Labels& labels() const { return regrafted_->labels; }

  // Its tables are as they were loaded: only Run and Save see the rows of deltas.
  const GraphModule& module() const { return *regrafted_->module; }
  const RegraftReport& report() const { return *report_; }
  const std::vector<StoredRequest>& stored_requests() const { return regrafted_->stored_requests; }
  const ExportFindings& findings() const { return regrafted_->findings; }

 private:
  friend struct swap::ModelInternals;

  std::shared_ptr<const Regrafted> regrafted_;
  // With the warnings about this load's options, which Save leaves out.
  std::shared_ptr<const RegraftReport> report_;
  std::shared_ptr<const Module> entry_;  // module(), or what pads requests for it.
  std::shared_ptr<const Signature> signature_;
  std::shared_ptr<const swap::SharedInputs> shared_;  // Null if there are none.
  std::shared_ptr<BlockCache> blocks_;
  std::shared_ptr<const LoadOptions> options_;
};

}  // namespace regraft

#endif  // REGRAFT_SWAP_MODEL_H_
