// The store on a single server, and on one that misbehaves.

#include <sys/socket.h>
#include <unistd.h>

#include <cstdlib>
#include <future>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/escaping.h"
#include "gmock/gmock.h"
#include "regraft/sparse/valkey/valkey.h"
#include "regraft/tests/store/made_up_table.h"
#include "regraft/tests/store/private_memory.h"
#include "regraft/tests/store/test_server.h"
#include "regraft/tests/store/traffic.h"
#include "regraft/tools/testing/status_matchers.h"

namespace regraft {
namespace {

using ::testing::AllOf;
using ::testing::Not;
using ::testing::UnorderedElementsAre;
using namespace std::chrono_literals;

const ValkeyOptions kUncached = {.cache_bytes = 0, .deadline = 60s};
const MadeUpTable kTable = {.name = "items", .rows = 3000, .row_bytes = 100};

class ServerTest : public testing::Test {
 protected:
  TestServer server_;
  std::shared_ptr<RowStore> store_ = ConnectValkey(server_.url(), kUncached).value();
};

TEST_F(ServerTest, NotesWhichFilesNeedATable) {
  EXPECT_THAT(store_->Retain("items", "b"), Refuses("is not in the store"));
  ABSL_ASSERT_OK(kTable.Write(*store_));
  EXPECT_EQ(store_->Release("items", "").value(), false);
  for (const char* user : {"b", "c", "b"}) ABSL_ASSERT_OK(store_->Retain("items", user));
  for (const char* user : {"", "", "c", "stranger"})
    EXPECT_EQ(store_->Release("items", user).value(), true);
  ABSL_ASSERT_OK(store_->Retain("items", ""));
  EXPECT_EQ(store_->Release("items", "b").value(), true);
  EXPECT_EQ(store_->Release("items", "").value(), false);
  ABSL_ASSERT_OK(store_->Erase("items", kTable.rows));
  EXPECT_EQ(server_.Call({"DBSIZE"}), "0");
}

TEST_F(ServerTest, ReadsSeveralTablesAtOnce) {
  const MadeUpTable tiny = {.name = "tiny", .rows = 20'000, .row_bytes = 1};
  const MadeUpTable wide = {.name = "wide", .rows = 70, .row_bytes = 100'000};
  ABSL_ASSERT_OK(tiny.Write(*store_));
  ABSL_ASSERT_OK(wide.Write(*store_));
  const std::vector<int64_t> some = {19'999, 0, 13'100}, others = {69, 3};
  std::vector<uint8_t> out(3 + 200'000);
  ABSL_ASSERT_OK(store_->Read(
      {{"tiny", 1, some, &out[0]}, {"none", 8, {}, nullptr}, {"wide", 100'000, others, &out[3]}}));
  EXPECT_TRUE(std::string(out.begin(), out.end()) == tiny.Bytes(some) + wide.Bytes(others));
  ABSL_EXPECT_OK(wide.Read(*store_));
}

// The checksum is from a bitwise CRC-32C in Python, following docs/remote-tables.md.
TEST_F(ServerTest, KeepsToVersion1OfTheLayout) {
  ABSL_ASSERT_OK(store_->Write("a{b}%", 9359, 3, "xyz"));
  const std::string block = "regraft:1:a%7Bb}%25:1", size = "regraft:1:a%7Bb}%25:row_bytes";
  EXPECT_THAT(server_.CallForList({"KEYS", "*"}), UnorderedElementsAre(block, size));
  EXPECT_EQ(server_.Call({"GET", size}), "3");
  EXPECT_EQ(server_.Call({"STRLEN", block}), "65500");
  EXPECT_EQ(absl::BytesToHexString(server_.Call({"GETRANGE", block, "14", "20"})),
            "78797a3b834a08");
}

TEST_F(ServerTest, TakesRowsInAnyOrderAndNeverInventsTheGaps) {
  ABSL_ASSERT_OK(kTable.Write(*store_, 700, 1500));
  for (const int64_t absent : {0, 699, 1500, 2999}) {
    const absl::Status status = kTable.Read(*store_, {700, absent});
    EXPECT_TRUE(absl::IsNotFound(status));
    EXPECT_THAT(status, Refuses("row " + std::to_string(absent) + " of table 'items' is not in"));
  }
  ABSL_ASSERT_OK(kTable.Write(*store_, 1400, 3000));
  ABSL_ASSERT_OK(kTable.Write(*store_, 0, 700));
  ABSL_EXPECT_OK(kTable.Read(*store_));
}

TEST_F(ServerTest, TellsARowOfZerosFromAMissingOne) {
  ABSL_ASSERT_OK(store_->Write("zeros", 0, 4, std::string(4, '\0')));
  uint32_t row = 1;
  ABSL_EXPECT_OK(store_->Read({{"zeros", 4, {0}, reinterpret_cast<uint8_t*>(&row)}}));
  EXPECT_EQ(row, 0u);
}

TEST_F(ServerTest, RefusesRowsThatAreDamagedMisplacedOrOfAnotherSize) {
  ABSL_ASSERT_OK(kTable.Write(*store_));
  const MadeUpTable narrower = {.name = "items", .rows = 10, .row_bytes = 48};
  EXPECT_THAT(narrower.Read(*store_), Refuses("does not have 48 bytes"));
  EXPECT_THAT(narrower.Write(*store_), Refuses("with rows of 100 bytes, not 48"));
  server_.Call({"COPY", "regraft:1:items:0", "regraft:1:items:1", "REPLACE"});
  EXPECT_THAT(kTable.Read(*store_, {700}), Refuses("damaged"));
  server_.Call({"SETRANGE", "regraft:1:items:0", "50", "ab"});
  EXPECT_THAT(kTable.Read(*store_, {0}), Refuses("damaged"));
  ABSL_EXPECT_OK(kTable.Read(*store_, {1}));
}

TEST_F(ServerTest, RefusesBadArguments) {
  EXPECT_THAT(kTable.Read(*store_, {-1}), Refuses("no table has a row -1"));
  EXPECT_THAT(store_->Write("t", 0, 0, ""), Refuses("not 0"));
  EXPECT_THAT(store_->Write("t", 0, 2, "abc"), Refuses("not whole rows"));
  EXPECT_THAT(ConnectValkey(server_.url(), {.deadline = 0ms}), Refuses("deadline"));
  EXPECT_THAT(ConnectValkey(server_.url(), {.cache_bytes = SIZE_MAX}), Refuses("cache"));
}

TEST_F(ServerTest, ErasesJustTheRowsAskedFor) {
  const MadeUpTable other = {.name = "items:1", .rows = 10, .row_bytes = 8};
  ABSL_ASSERT_OK(kTable.Write(*store_));
  ABSL_ASSERT_OK(other.Write(*store_));
  ABSL_ASSERT_OK(store_->Erase("items", 1000));
  EXPECT_THAT(kTable.Read(*store_, {999}), Refuses("is not in"));
  ABSL_EXPECT_OK(kTable.Read(*store_, MadeUpTable::Range(1000, 3000)));
  for (int i = 0; i < 2; ++i) ABSL_ASSERT_OK(store_->Erase("items", 3000));
  ABSL_EXPECT_OK(other.Read(*store_));
  ABSL_ASSERT_OK(store_->Erase(other.name, other.rows));
  EXPECT_EQ(server_.Call({"DBSIZE"}), "0");
}

TEST_F(ServerTest, AddsLittleToTheRowsOnTheServerAndCachesWithinTheBound) {
  const MadeUpTable table = {.name = "large", .rows = 100'000, .row_bytes = 256};
  constexpr int64_t kStep = 500, kBound = 4 << 20;
  for (int64_t i = 0; i < table.rows; i += kStep)
    ABSL_ASSERT_OK(table.Write(*store_, i, i + kStep));
  EXPECT_LT(server_.Statistic("used_memory:"), table.rows * table.row_bytes * 1.1);

  const int64_t before = PrivateMemory();
  const auto cached =
      ConnectValkey(server_.url(), {.cache_bytes = kBound, .deadline = 60s}).value();
  for (int64_t i = 0; i < table.rows; i += kStep) {
    for (int repeat = 0; repeat < 2; ++repeat) {
      ABSL_ASSERT_OK(table.Read(*cached, MadeUpTable::Range(i, i + kStep)));
    }
  }
  EXPECT_EQ(server_.RowsServed(), table.rows);
  EXPECT_LT(PrivateMemory() - before, kBound + (1 << 20));  // One call's buffers come on top.
}

TEST_F(ServerTest, RefusesToWriteWhereRowsWouldNotStay) {
  server_.Call({"CONFIG", "SET", "maxmemory", "1gb", "maxmemory-policy", "allkeys-lru"});
  EXPECT_THAT(kTable.Write(*store_), Refuses("noeviction"));
  server_.Call({"CONFIG", "SET", "maxmemory-policy", "noeviction", "maxmemory", "1"});
  EXPECT_THAT(kTable.Write(*store_), Refuses("out of memory"));
}

TEST_F(ServerTest, NeverTakesALateReplyForTheNextOne) {
  ABSL_ASSERT_OK(kTable.Write(*store_));
  const auto store = ConnectImpatiently(server_.url());
  server_.Pause();
  const absl::Status late = kTable.Read(*store, {1, 2, 3});
  EXPECT_TRUE(absl::IsDeadlineExceeded(late)) << late;
  EXPECT_THAT(ConnectValkey(server_.url(), {.deadline = 50ms}), Refuses("did not answer in time"));
  server_.Resume();
  Await("rows", [&] {
    const absl::Status status = kTable.Read(*store, {4, 5, 6});
    EXPECT_TRUE(status.ok() || absl::IsDeadlineExceeded(status)) << status;
    return status.ok();
  });
}

TEST_F(ServerTest, OutlivesARestart) {
  const auto impatient = ConnectImpatiently(server_.url());
  server_.Kill();
  EXPECT_THAT(kTable.Read(*impatient), Refuses("127.0.0.1:" + server_.port()));
  server_.Start();
  EXPECT_THAT(kTable.Read(*store_), Refuses("is not in the store"));
  ABSL_ASSERT_OK(kTable.Write(*store_));
  ABSL_EXPECT_OK(kTable.Read(*store_));
}

TEST_F(ServerTest, ResolvesANameAndWaitsForReplicas) {
  TestServer replica({"--replicaof", "127.0.0.1", server_.port()});
  Await("a replica", [&] { return server_.Call({"ROLE"}).find("127.0.0.1") != std::string::npos; });
  const auto store = ConnectValkey("valkey://localhost:" + server_.port() + "/0", kUncached);
  ABSL_ASSERT_OK(store);
  ABSL_ASSERT_OK(kTable.Write(**store));
  server_.Kill();
  store_ = ConnectValkey(replica.url(), kUncached).value();
  ABSL_EXPECT_OK(kTable.Read(*store_));
  EXPECT_THAT(kTable.Write(*store_), Refuses("READONLY"));
}

TEST_F(ServerTest, LogsInAndQuotesNoCredentials) {
  const auto connect = [&](const char* user, const char* password) {
    return ConnectValkey(server_.url(), {.deadline = 60s, .user = user, .password = password});
  };
  const auto discreet = AllOf(Not(Refuses("secret")), Not(Refuses("alice")));
  server_.Call({"ACL", "SETUSER", "alice", "on", ">secret", "~regraft:*", "+getrange", "+asking",
                "+cluster|slots"});
  server_.Call({"ACL", "SETUSER", "bob", "on", ">other", "~regraft:*", "+getrange", "+asking",
                "+cluster|slots", "+get", "+set", "+setrange", "+del", "+info", "+wait"});
  server_.Call({"CONFIG", "SET", "requirepass", "secret2"});
  EXPECT_THAT(connect("", ""), Refuses("set REGRAFT_STORE_PASSWORD"));
  EXPECT_THAT(connect("alice", "secret2"),
              AllOf(Refuses("refuses the credentials"), Not(Refuses("gave up")), discreet));
  ABSL_EXPECT_OK(connect("", "secret2"));
  const auto writer = connect("bob", "other").value();
  ABSL_ASSERT_OK(kTable.Write(*writer));

  setenv("REGRAFT_STORE_USER", "alice", 1);
  setenv("REGRAFT_STORE_PASSWORD", "secret", 1);
  const auto reader = ConnectValkey(server_.url(), kUncached);
  unsetenv("REGRAFT_STORE_USER");
  unsetenv("REGRAFT_STORE_PASSWORD");
  ABSL_ASSERT_OK(reader);
  ABSL_EXPECT_OK(kTable.Read(**reader));
  EXPECT_THAT(kTable.Write(**reader), AllOf(Refuses("lacks a permission"), discreet));
  ABSL_EXPECT_OK(writer->Erase(kTable.name, kTable.rows));
}

TEST(UrlTest, RefusesAllButAHostAndAPortWithoutQuotingIt) {
  const ReservedPort port;
  const std::string address = "127.0.0.1:" + port.number();
  const std::pair<std::string, const char*> cases[] = {
      {"redis://alice:secret@" + address, "REGRAFT_STORE_PASSWORD"},
      {"rediss://" + address, "TLS"},
      {"redis://" + address + "?password=secret", "HOST:PORT"},
      {"redis://alice:secret:" + port.number(), "HOST:PORT"},
      {"redis://" + address + "/1", "HOST:PORT"},
      {"redis://:" + port.number(), "HOST:PORT"},
      {"redis://127.0.0.1:0", "HOST:PORT"},
      {"redis://alice:secret", "HOST:PORT"},
      {address, "HOST:PORT"},
      {"", "HOST:PORT"}};
  for (const auto& [url, message] : cases) {
    EXPECT_THAT(ConnectValkey(url), AllOf(Refuses(message), Not(Refuses("secret")))) << url;
  }
}

// Answers one client's commands, which must come one at a time, from a script. Before that it hangs
// up on `dropped` connections, and then says nothing on `ignored` more.
class ScriptedServer {
 public:
  ScriptedServer() { EXPECT_EQ(listen(port.socket(), 1), 0); }
  ~ScriptedServer() { shutdown(port.socket(), SHUT_RDWR); }

  void Play(const std::vector<std::string>& replies, int dropped = 0, int ignored = 0) {
    thread_ = std::jthread([=, this] {
      char command[4096];
      for (int i = 0; i < dropped + ignored; ++i) {
        const int client = accept(port.socket(), nullptr, nullptr);
        while (i >= dropped && read(client, command, sizeof(command)) > 0) continue;
        close(client);
      }
      const int client = accept(port.socket(), nullptr, nullptr);
      for (const std::string& reply : replies) {
        if (read(client, command, sizeof(command)) <= 0) break;
        send(client, reply.data(), reply.size(), MSG_NOSIGNAL);
      }
      close(client);
    });
  }

  const ReservedPort port;

 private:
  std::jthread thread_;
};

TEST(ScriptedTest, RefusesAServerThatMakesNoSense) {
  const std::pair<std::string, const char*> cases[] = {
      {"HTTP/1.1 400 Bad Request\r\n", "does not speak the Redis protocol"},
      {"*0\r\n", "no slots assigned"},
      {"*1\r\n*2\r\n:0\r\n:1\r\n", "malformed"},
      {"*1\r\n*3\r\n:0\r\n:16384\r\n*2\r\n$0\r\n\r\n:0\r\n", "malformed"},
      {"*0\r\n+OK\r\n", "a reply to no command"}};
  for (const auto& [reply, message] : cases) {
    ScriptedServer server;
    server.Play({reply});
    EXPECT_THAT(ConnectValkey(server.port.url(), kUncached),
                AllOf(Refuses(message), Not(Refuses("gave up"))));
  }
}

constexpr char kSingleServer[] = "-ERR This instance has cluster support disabled\r\n";

TEST(ConnectTest, TriesAgainWhileANodeHangsUpOrIsNotReady) {
  ScriptedServer server;
  server.Play({"-LOADING later\r\n", "-CLUSTERDOWN later\r\n", kSingleServer}, /*dropped=*/5);
  ABSL_EXPECT_OK(ConnectValkey(server.port.url(), kUncached));
}

TEST(ConnectTest, LeavesASilentConnectionForANewOne) {
  ScriptedServer server;
  server.Play({kSingleServer}, /*dropped=*/0, /*ignored=*/1);
  ABSL_EXPECT_OK(ConnectValkey(server.port.url(), {.cache_bytes = 0, .deadline = 6s}));
}

TEST(ConnectTest, GivesUpAtTheDeadlineWithTheCause) {
  const ReservedPort closed;
  const auto store = ConnectValkey(closed.url(), {.cache_bytes = 0, .deadline = 500ms});
  EXPECT_TRUE(absl::IsUnavailable(store.status())) << store.status();
  EXPECT_THAT(store, Refuses(closed.number() + ": Connection refused (gave up after 500 ms)"));
}

TEST_F(ServerTest, ConnectsToAServerThatStartsLate) {
  server_.Kill();
  auto store =
      std::async(std::launch::async, [&] { return ConnectValkey(server_.url(), kUncached); });
  EXPECT_EQ(store.wait_for(100ms), std::future_status::timeout);
  server_.Start();
  ABSL_EXPECT_OK(kTable.Write(*store.get().value()));
}

TEST_F(ServerTest, TriesAgainWhileANodeIsNotReady) {
  ABSL_ASSERT_OK(kTable.Write(*store_));
  for (const std::string error : {"TRYAGAIN", "CLUSTERDOWN", "LOADING"}) {
    ScriptedServer node;
    // The error makes the client ask for the slots again. An empty host means the node's own.
    node.Play({kSingleServer, "-" + error + " later\r\n", kSingleServer,
               "-MOVED 1 :" + server_.port() + "\r\n"});
    ABSL_EXPECT_OK(kTable.Read(*ConnectValkey(node.port.url(), kUncached).value(), {5}));
  }
}

}  // namespace
}  // namespace regraft
