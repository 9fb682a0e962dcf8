#include <cstdint>
#include <iostream>
#include <memory>
#include <string>

#include "absl/status/status_macros.h"
#include "regraft/swap/settings/load_options.h"
#include "regraft/swap/verify/replay.h"
#include "regraft/swap/verify/stored_bytes.h"
#include "regraft/tools/cli/commands.h"
#include "regraft/tools/cli/load.h"
#include "regraft/tools/cli/save_messages.h"

namespace regraft::cli {

absl::Status Verify(const LoadFlags& load, const VerifyFlags& flags) {
  // First, since a damaged weight can also fail the load, with a less useful message.
  ABSL_ASSIGN_OR_RETURN(const std::string checksums,
                        swap::CheckBytes(load.model, ProgressPrinter()),
                        _.SetPrepend() << load.model << ": ");
  LoadFlags uncached = load;
  uncached.store_cache_bytes = 0;
  ABSL_ASSIGN_OR_RETURN(const std::shared_ptr<RowStore> store, swap::Connect(uncached));
  ABSL_ASSIGN_OR_RETURN(const Model model, Load(load, store));
  std::cout << "Checksums: " << checksums
            << (load.weights.empty() ? "" : "; a safetensors file has none") << "\nLoading: ok"
            << std::endl;
  if (store) {
    ABSL_ASSIGN_OR_RETURN(const int64_t rows, swap::ReadRowsBack(model, store, ProgressPrinter()));
    std::cout << "Published rows: " << rows << " read back\n";
  }
  return swap::Replay(model, flags, std::cout).status();
}

}  // namespace regraft::cli
