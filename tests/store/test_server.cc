#include "regraft/tests/store/test_server.h"

#include <netinet/in.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <memory>
#include <sstream>
#include <stdexcept>
#include <system_error>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "hiredis/hiredis.h"

namespace regraft {
namespace {

constexpr char kProgram[] = "../regraft_hiredis/bin/valkey-server";  // Among the runfiles.
constexpr std::chrono::seconds kPatience(60);

using Context = std::unique_ptr<redisContext, decltype(&redisFree)>;

void Check(bool ok, const char* call) {
  if (!ok) throw std::system_error(errno, std::generic_category(), call);
}

Context Connect(const std::string& port) {
  const timeval timeout = {.tv_sec = kPatience.count()};
  Context context(redisConnectWithTimeout("127.0.0.1", std::stoi(port), timeout), redisFree);
  if (context->err == 0) redisSetTimeout(context.get(), timeout);
  return context;
}

void Flatten(const redisReply& reply, std::vector<std::string>& out) {
  if (reply.type == REDIS_REPLY_INTEGER) out.push_back(std::to_string(reply.integer));
  if (reply.str != nullptr) out.emplace_back(reply.str, reply.len);
  for (size_t i = 0; i < reply.elements; ++i) Flatten(*reply.element[i], out);
}

}  // namespace

void Await(std::string_view what, absl::FunctionRef<bool()> condition) {
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) {
      throw std::runtime_error(absl::StrCat("gave up waiting for ", what));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

ReservedPort::ReservedPort() : socket_(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof(address);
  const int on = 1;
  Check(bind(socket_, reinterpret_cast<sockaddr*>(&address), size) == 0, "bind");
  Check(setsockopt(socket_, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) == 0, "setsockopt");
  Check(getsockname(socket_, reinterpret_cast<sockaddr*>(&address), &size) == 0, "getsockname");
  number_ = ntohs(address.sin_port);
}

ReservedPort::~ReservedPort() { close(socket_); }

TestServer::TestServer(std::vector<std::string> flags) : flags_(std::move(flags)) {
  const char* scratch = std::getenv("TEST_TMPDIR");
  folder_ = (scratch ? scratch : std::filesystem::temp_directory_path()) / "valkey.XXXXXX";
  Check(mkdtemp(folder_.data()) != nullptr, "mkdtemp");
  Start();
}

TestServer::~TestServer() {
  Kill();
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

void TestServer::Start() {
  const std::string log = folder_ + "/log";
  std::vector<std::string> words = {kProgram};
  for (const auto& [name, value] :
       std::vector<std::pair<std::string, std::string>>{{"--bind", "127.0.0.1"},
                                                        {"--port", port()},
                                                        {"--cluster-port", bus_port()},
                                                        {"--dir", folder_},
                                                        {"--logfile", log},
                                                        {"--save", ""},
                                                        {"--repl-diskless-sync-delay", "0"},
                                                        {"--repl-ping-replica-period", "1"}}) {
    words.insert(words.end(), {name, value});
  }
  words.insert(words.end(), flags_.begin(), flags_.end());
  std::vector<char*> argv;
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);

  const pid_t parent = getpid();
  const pid_t child = fork();
  Check(child >= 0, "fork");
  if (child == 0) {
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent) execv(kProgram, argv.data());
    _exit(127);
  }
  pid_ = child;
  Await("a server to listen", [&] {
    if (waitpid(pid_, nullptr, WNOHANG) == 0) return Connect(port())->err == 0;
    pid_ = 0;
    std::ostringstream text;
    text << kProgram << " did not start:\n" << std::ifstream(log).rdbuf();
    throw std::runtime_error(text.str());
  });
}

void TestServer::Kill() {
  if (!running()) return;
  kill(pid_, SIGKILL);
  waitpid(std::exchange(pid_, 0), nullptr, 0);
}

void TestServer::Pause() {
  Check(running() && kill(pid_, SIGSTOP) == 0 && waitpid(pid_, nullptr, WUNTRACED) == pid_, "stop");
}

void TestServer::Resume() { Check(running() && kill(pid_, SIGCONT) == 0, "continue"); }

std::vector<std::string> TestServer::CallForList(const std::vector<std::string>& words) const {
  std::vector<const char*> starts;
  std::vector<size_t> sizes;
  for (const std::string& word : words) {
    starts.push_back(word.data());
    sizes.push_back(word.size());
  }
  const Context context = Connect(port());
  const std::unique_ptr<redisReply, decltype(&freeReplyObject)> reply(
      static_cast<redisReply*>(redisCommandArgv(context.get(), static_cast<int>(words.size()),
                                                starts.data(), sizes.data())),
      freeReplyObject);
  if (reply == nullptr || reply->type == REDIS_REPLY_ERROR) {
    throw std::runtime_error(
        absl::StrCat(absl::StrJoin(words, " "), ": ", reply ? reply->str : context->errstr));
  }
  std::vector<std::string> pieces;
  Flatten(*reply, pieces);
  return pieces;
}

std::string TestServer::Call(const std::vector<std::string>& words) const {
  return absl::StrJoin(CallForList(words), " ");
}

int64_t TestServer::Statistic(std::string_view label) const {
  const std::string info = Call({"INFO", "all"});
  const size_t found = info.find(absl::StrCat("\n", label));
  return found == info.npos ? 0 : std::stoll(info.substr(found + 1 + label.size()));
}

}  // namespace regraft
