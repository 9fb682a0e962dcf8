#ifndef REGRAFT_SERVING_REPOSITORY_PRIVATE_COPY_H_
#define REGRAFT_SERVING_REPOSITORY_PRIVATE_COPY_H_

#include <string>

#include "absl/status/statusor.h"
#include "regraft/serialization/files/mapped_file.h"

namespace regraft::serving {

// A file's bytes in private memory, on huge pages. Unlike a mapping, they neither change nor vanish
// if the file is written to, even meanwhile.
absl::StatusOr<SharedBytes> ReadPrivateCopy(const std::string& path);

}  // namespace regraft::serving

#endif  // REGRAFT_SERVING_REPOSITORY_PRIVATE_COPY_H_
