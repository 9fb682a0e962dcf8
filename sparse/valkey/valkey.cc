#include "regraft/sparse/valkey/valkey.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <set>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "regraft/sparse/valkey/address.h"
#include "regraft/sparse/valkey/commands.h"
#include "regraft/sparse/valkey/execute.h"
#include "regraft/sparse/valkey/row_cache.h"
#include "regraft/sparse/valkey/table_layout.h"
#include "regraft/sparse/valkey/topology.h"

namespace regraft {
namespace valkey {
namespace {

constexpr int64_t kMaxRowBytes = int64_t{64} << 20;
constexpr int64_t kMaxRows = int64_t{1} << 62;
constexpr std::chrono::milliseconds kLongestDeadline = std::chrono::hours(24);

// A step of Write or Erase ends when it reaches either.
constexpr size_t kStepBytes = size_t{4} << 20;
constexpr size_t kStepCommands = 4096;

absl::Status CheckRowBytes(int64_t row_bytes) {
  if (row_bytes >= 1 && row_bytes <= kMaxRowBytes) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("a stored row has 1 to ", kMaxRowBytes, " bytes, not ", row_bytes));
}

absl::Status CheckIndex(int64_t index) {
  if (index >= 0 && index <= kMaxRows) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("no table has a row ", index));
}

absl::Status BadRecord(const RowStore::Rows& rows, int64_t index, std::string_view record) {
  const std::string row = absl::StrCat("row ", index, " of table '", rows.table, "'");
  if (record.find_first_not_of('\0') == record.npos) {
    return absl::NotFoundError(absl::StrCat(
        row, " is not in the store; check the store's address, or publish the model again"));
  }
  return absl::DataLossError(absl::StrCat(row, " is damaged in the store, or does not have ",
                                          rows.row_bytes, " bytes; publish the model again"));
}

class ValkeyStore final : public RowStore {
 public:
  ValkeyStore(std::unique_ptr<Topology> topology, std::unique_ptr<RowCache> cache,
              std::chrono::milliseconds timeout)
      : topology_(std::move(topology)), cache_(std::move(cache)), timeout_(timeout) {}

  absl::Status Read(absl::Span<const Rows> reads) override {
    struct Misses {
      const Rows& rows;
      TableLayout layout;
      std::vector<size_t> positions;
    };
    std::vector<Misses> tables;
    std::vector<std::pair<size_t, size_t>> wanted;  // Each command's table and position.
    Commands commands;
    int64_t cached = 0;
    for (const Rows& rows : reads) {
      ABSL_RETURN_IF_ERROR(CheckRowBytes(rows.row_bytes));
      std::vector<size_t> positions = cache_->Read(rows);
      cached += std::ssize(rows.indices) - std::ssize(positions);
      if (positions.empty()) continue;
      TableLayout layout(rows.table, rows.row_bytes);
      for (const size_t position : positions) {
        ABSL_RETURN_IF_ERROR(CheckIndex(rows.indices[position]));
        AddRead(layout, rows.indices[position], commands);
        wanted.emplace_back(tables.size(), position);
      }
      tables.push_back({rows, std::move(layout), std::move(positions)});
    }
    ABSL_RETURN_IF_ERROR(Fetch(commands, [&](size_t command, const redisReply& reply) {
      const auto [table, position] = wanted[command];
      const Rows& rows = tables[table].rows;
      const int64_t index = rows.indices[position];
      if (!tables[table].layout.IsRecord(index, TextOf(reply))) {
        return BadRecord(rows, index, TextOf(reply));
      }
      std::memcpy(rows.out + position * rows.row_bytes, reply.str, rows.row_bytes);
      return absl::OkStatus();
    }));
    for (const Misses& table : tables) cache_->Insert(table.rows, table.positions);
    cached_ += cached;
    fetched_ += std::ssize(wanted);
    return absl::OkStatus();
  }

  Counts counts() const override { return {cached_, fetched_}; }

  absl::Status Write(std::string_view table, int64_t first_row, int64_t row_bytes,
                     std::string_view rows) override {
    ABSL_RETURN_IF_ERROR(CheckRowBytes(row_bytes));
    ABSL_RETURN_IF_ERROR(CheckIndex(first_row));
    if (rows.size() % row_bytes != 0) {
      return absl::InvalidArgumentError(
          absl::StrCat(rows.size(), " bytes are not whole rows of ", row_bytes));
    }
    if (rows.empty()) return absl::OkStatus();
    ABSL_RETURN_IF_ERROR(CheckNothingIsEvicted());
    ABSL_RETURN_IF_ERROR(Declare(table, row_bytes));

    const TableLayout layout(table, row_bytes);
    const int64_t block_bytes = layout.rows_per_block() * layout.record_bytes();
    Commands commands;
    std::string records;
    for (int64_t index = first_row; !rows.empty();) {
      const std::string key = layout.Key(index);
      const int64_t offset = layout.Offset(index);
      records.clear();
      do {
        layout.AppendRecord(index++, rows.substr(0, row_bytes), records);
        rows.remove_prefix(row_bytes);
      } while (!rows.empty() && layout.Offset(index) != 0);
      // The spare byte gives the block its full size at once. One that grows takes twice that.
      commands.Add("SETRANGE", key, block_bytes, std::string_view("\0", 1));
      commands.Add("SETRANGE", key, offset, records);
      if (commands.bytes() >= kStepBytes) {
        ABSL_RETURN_IF_ERROR(Commit(commands));
      }
    }
    return Commit(commands);
  }

  absl::Status Erase(std::string_view table, int64_t row_count) override {
    ABSL_RETURN_IF_ERROR(CheckIndex(row_count));
    ABSL_ASSIGN_OR_RETURN(const std::optional<int64_t> row_bytes, StoredRowBytes(table));
    if (!row_bytes) return ForgetUsers(table);
    const TableLayout layout(table, *row_bytes);
    Commands probe;
    AddRead(layout, row_count, probe);
    ABSL_ASSIGN_OR_RETURN(const std::string next_record, FetchOne(probe));
    const bool rows_follow = layout.IsRecord(row_count, next_record);

    Commands commands;
    for (int64_t index = 0; index < row_count; index += layout.rows_per_block()) {
      if (rows_follow && row_count - index < layout.rows_per_block()) {
        commands.Add("SETRANGE", layout.Key(index), 0, std::string(layout.Offset(row_count), '\0'));
      } else {
        commands.Add("DEL", layout.Key(index));
      }
      if (commands.size() >= kStepCommands) {
        ABSL_RETURN_IF_ERROR(Commit(commands));
      }
    }
    ABSL_RETURN_IF_ERROR(Commit(commands));
    // The size outlasts the rows, so that an Erase that was interrupted can be run again.
    if (rows_follow) return absl::OkStatus();
    commands.Add("DEL", TableLayout::RowBytesKey(table));
    ABSL_RETURN_IF_ERROR(Commit(commands));
    return ForgetUsers(table);
  }

  absl::Status Retain(std::string_view table, std::string_view user) override {
    ABSL_ASSIGN_OR_RETURN(const std::optional<int64_t> row_bytes, StoredRowBytes(table));
    if (!row_bytes) {
      return absl::NotFoundError(absl::StrCat(
          "table '", table, "' is not in the store; check the store's address, or publish again"));
    }
    ABSL_ASSIGN_OR_RETURN(const Users users, UsersOf(table));
    return users.contains(user) ? absl::OkStatus() : Note(table, "+", user);
  }

  absl::StatusOr<bool> Release(std::string_view table, std::string_view user) override {
    ABSL_ASSIGN_OR_RETURN(const std::optional<int64_t> row_bytes, StoredRowBytes(table));
    ABSL_ASSIGN_OR_RETURN(Users users, UsersOf(table));
    if (!row_bytes || users.size() == users.count(user)) return false;
    if (!users.contains(user)) return true;
    ABSL_RETURN_IF_ERROR(Note(table, "-", user));
    ABSL_ASSIGN_OR_RETURN(users, UsersOf(table));  // Another may have left meanwhile.
    return !users.empty();
  }

 private:
  using Users = std::set<std::string, std::less<>>;

  // The notes are only ever appended to, so that two writers lose none.
  absl::Status Note(std::string_view table, std::string_view sign, std::string_view user) {
    Commands command;
    command.Add("APPEND", TableLayout::UsersKey(table), absl::StrCat(sign, user, "\n"));
    return Commit(command);
  }

  absl::Status ForgetUsers(std::string_view table) {
    Commands command;
    command.Add("DEL", TableLayout::UsersKey(table));
    return Commit(command);
  }

  absl::StatusOr<Users> UsersOf(std::string_view table) {
    Commands command;
    command.Add("GET", TableLayout::UsersKey(table));
    ABSL_ASSIGN_OR_RETURN(const std::string notes, FetchOne(command));
    Users users = {""};
    for (const std::string_view note : absl::StrSplit(notes, '\n', absl::SkipEmpty())) {
      const std::string user(note.substr(1));
      if (note[0] == '+') users.insert(user);
      if (note[0] == '-') users.erase(user);
    }
    return users;
  }

  static void AddRead(const TableLayout& layout, int64_t index, Commands& commands) {
    const int64_t offset = layout.Offset(index);
    commands.Add("GETRANGE", layout.Key(index), offset, offset + layout.record_bytes() - 1);
  }

  absl::Status Fetch(const Commands& commands, ResultHandler on_result) {
    return Execute(*topology_, commands, Durability::kNone, timeout_, on_result);
  }

  absl::StatusOr<std::string> FetchOne(const Commands& command) {
    std::string text;
    ABSL_RETURN_IF_ERROR(Fetch(command, [&text](size_t, const redisReply& reply) {
      text = TextOf(reply);
      return absl::OkStatus();
    }));
    return text;
  }

  // Leaves `commands` empty.
  absl::Status Commit(Commands& commands) {
    return Execute(*topology_, std::exchange(commands, {}), Durability::kReplicated, timeout_,
                   [](size_t, const redisReply&) { return absl::OkStatus(); });
  }

  // A full server that evicts would take every write, and drop earlier rows without a word. Each
  // node has its own policy.
  absl::Status CheckNothingIsEvicted() {
    const std::shared_ptr<const SlotMap> map = topology_->Current(Clock::now() + timeout_);
    std::set<const Node*> asked;
    Commands commands;
    for (int slot = 0; slot < kSlots; ++slot) {
      if (asked.insert(map->primaries[slot]).second) commands.AddForSlot(slot, "INFO", "memory");
    }
    return Fetch(commands, [](size_t, const redisReply& reply) {
      const bool evicts = absl::StrContains(TextOf(reply), "\nmaxmemory_policy:allkeys") &&
                          !absl::StrContains(TextOf(reply), "\nmaxmemory:0\r");
      if (!evicts) return absl::OkStatus();
      return absl::FailedPreconditionError(
          "the store evicts keys when it is full, which would lose rows; set maxmemory-policy to "
          "noeviction on every node");
    });
  }

  absl::StatusOr<std::optional<int64_t>> StoredRowBytes(std::string_view table) {
    const std::string key = TableLayout::RowBytesKey(table);
    Commands command;
    command.Add("GET", key);
    ABSL_ASSIGN_OR_RETURN(const std::string text, FetchOne(command));
    if (text.empty()) return std::nullopt;
    int64_t row_bytes = 0;
    if (absl::SimpleAtoi(text, &row_bytes) && CheckRowBytes(row_bytes).ok()) return row_bytes;
    return absl::DataLossError(absl::StrCat("the store's key '", key, "' is damaged; delete it"));
  }

  // Records the rows' size before any row, since Erase cannot find the blocks without it.
  absl::Status Declare(std::string_view table, int64_t row_bytes) {
    ABSL_ASSIGN_OR_RETURN(const std::optional<int64_t> stored, StoredRowBytes(table));
    if (stored && *stored != row_bytes) {
      return absl::FailedPreconditionError(absl::StrCat(
          "table '", table, "' is in the store with rows of ", *stored, " bytes, not ", row_bytes));
    }
    Commands command;
    command.Add("SET", TableLayout::RowBytesKey(table), row_bytes);
    return Commit(command);
  }

  const std::unique_ptr<Topology> topology_;
  const std::unique_ptr<RowCache> cache_;
  std::atomic<int64_t> cached_ = 0;
  std::atomic<int64_t> fetched_ = 0;
  const std::chrono::milliseconds timeout_;
};

std::string OrEnvironment(const std::optional<std::string>& value, const char* name) {
  const char* fallback = std::getenv(name);
  return value.value_or(fallback == nullptr ? "" : fallback);
}

}  // namespace
}  // namespace valkey

absl::StatusOr<std::shared_ptr<RowStore>> ConnectValkey(std::string_view url,
                                                        const ValkeyOptions& options) {
  ABSL_ASSIGN_OR_RETURN(const valkey::Address seed, valkey::ParseUrl(url));
  if (options.deadline.count() <= 0) {
    return absl::InvalidArgumentError("the store's deadline must be at least 1 ms");
  }
  const std::chrono::milliseconds timeout = std::min(options.deadline, valkey::kLongestDeadline);
  const valkey::Credentials credentials = {
      .user = valkey::OrEnvironment(options.user, "REGRAFT_STORE_USER"),
      .password = valkey::OrEnvironment(options.password, "REGRAFT_STORE_PASSWORD")};
  ABSL_ASSIGN_OR_RETURN(auto cache, valkey::RowCache::Create(options.cache_bytes));
  ABSL_ASSIGN_OR_RETURN(auto topology, valkey::Topology::Discover(seed, credentials, timeout));
  return std::make_shared<valkey::ValkeyStore>(std::move(topology), std::move(cache), timeout);
}

}  // namespace regraft
