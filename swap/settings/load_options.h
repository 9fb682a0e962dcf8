#ifndef REGRAFT_SWAP_SETTINGS_LOAD_OPTIONS_H_
#define REGRAFT_SWAP_SETTINGS_LOAD_OPTIONS_H_

#include <memory>

#include "absl/status/statusor.h"
#include "regraft/swap/model.h"
#include "regraft/swap/settings/load_settings.h"

namespace regraft::swap {

// The store that the settings name. Null if they name none.
absl::StatusOr<std::shared_ptr<RowStore>> Connect(const LoadSettings& settings);

// Connects to the settings' store, unless it is given one.
absl::StatusOr<LoadOptions> ToLoadOptions(const LoadSettings& settings,
                                          std::shared_ptr<RowStore> store = nullptr);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_SETTINGS_LOAD_OPTIONS_H_
