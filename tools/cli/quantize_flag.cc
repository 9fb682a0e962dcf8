#include "regraft/tools/cli/quantize_flag.h"

#include "absl/status/status_macros.h"

namespace regraft::cli {

absl::StatusOr<SaveOptions> ParseQuantizeFlags(const std::vector<std::string>& values) {
  SaveOptions options;
  for (const std::string& value : values) {
    const size_t equals = value.rfind('=');
    if (equals == std::string::npos) {
      if (options.quantize)
        return absl::InvalidArgumentError("give only one format for all tables");
      ABSL_ASSIGN_OR_RETURN(options.quantize, ParseRowFormat(value));
      continue;
    }
    const std::string table = value.substr(0, equals);
    ABSL_ASSIGN_OR_RETURN(const RowFormat format, ParseRowFormat(value.substr(equals + 1)));
    if (!options.quantize_tables.emplace(table, format).second) {
      return absl::InvalidArgumentError("give only one format for the table '" + table + "'");
    }
  }
  return options;
}

}  // namespace regraft::cli
