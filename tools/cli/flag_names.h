#ifndef REGRAFT_TOOLS_CLI_FLAG_NAMES_H_
#define REGRAFT_TOOLS_CLI_FLAG_NAMES_H_

#include <string>
#include <string_view>

#include "absl/strings/str_replace.h"

namespace regraft::cli {

// A message of the library, with each option that it names replaced by the flag that sets it.
// Whatever the library says passes through this before a user sees it.
inline std::string WithFlagNames(std::string_view message) {
  return absl::StrReplaceAll(message,
                             {
                                 {"DenseOptions::fp32_modules", "--keep-fp32"},
                                 {"LoadOptions::bad_ids", "--bad-ids"},
                                 {"LoadOptions::dense", "--dense"},
                                 {"LoadOptions::device", "--device"},
                                 {"LoadOptions::disabled_passes", "--disable-pass"},
                                 {"LoadOptions::max_overlay_bytes", "--max-overlay"},
                                 {"LoadOptions::max_request_memory", "--max-request-memory"},
                                 {"LoadOptions::pad", "--pad"},
                                 {"LoadOptions::retrained", "--retrained"},
                                 {"LoadOptions::shared", "--shared"},
                                 {"LoadOptions::store", "--store"},
                                 {"LoadOptions::tables", "--tables"},
                                 {"LoadOptions::weights_path", "--weights"},
                                 {"PadOptions::max_batch", "--max-batch"},
                                 {"PadOptions::max_ids", "--max-ids"},
                                 {"PublishOptions::min_bytes", "--min-size"},
                                 {"PublishOptions::store", "--store"},
                                 {"PublishOptions::tables", "--table"},
                                 {"SaveOptions::quantize", "--quantize"},
                                 {"SaveOptions::quantize_tables", "--quantize"},
                                 {"ValkeyOptions::cache_bytes", "--store-cache"},
                                 {"ValkeyOptions::deadline", "--store-deadline"},
                                 {"VerifyOptions::min_overlap", "--min-overlap"},
                                 {"VerifyOptions::tolerance", "--tolerance"},
                             });
}

}  // namespace regraft::cli

#endif  // REGRAFT_TOOLS_CLI_FLAG_NAMES_H_
