// The model server. docs/server.md is its manual.

#include <sys/resource.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "CLI/CLI.hpp"
#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/log/log_sink.h"
#include "absl/log/log_sink_registry.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "regraft/serving/monitoring/log.h"
#include "regraft/tools/help_format.h"
#include "regraft/tools/serve/server.h"
#include "regraft/tools/version.h"

namespace regraft::serving {
namespace {

enum ExitStatus { kDone = 0, kFailed = 1, kBadUsage = 2 };

void AddSeconds(CLI::App& app, const std::string& name, absl::Duration& time,
                const std::string& help) {
  app.add_option_function<double>(
         name, [&time](double seconds) { time = absl::Seconds(seconds); }, help)
      ->check(CLI::Range(0.001, 86400.0).description(""))
      ->type_name("SECONDS")
      ->default_str(absl::StrCat(absl::ToInt64Seconds(time)));
}

void AddCount(CLI::App& app, const std::string& name, int& count, int least, int most,
              const std::string& help) {
  app.add_option(name, count, help)
      ->check(CLI::Range(least, most).description(""))
      ->type_name("N")
      ->default_str(count > 0 ? absl::StrCat(count) : "");
}

void AddOptions(CLI::App& app, ServerOptions& options) {
  ListenOptions& listen = options.listen;
  app.add_option("--models", options.models.path,
                 "A folder of NAME/VERSION/model.regraft or model.pt2, or one such file")
      ->type_name("PATH")
      ->required();
  app.add_option("--name", options.models.name, "For one file, its model's name")
      ->type_name("NAME");
  app.add_option("--config", options.models.config, "For one file, its settings")
      ->type_name("FILE");
  app.add_option("--host", listen.host, "Where to listen")
      ->type_name("ADDRESS")
      ->capture_default_str();
  AddCount(app, "--http-port", options.http_port, 0, 65535, "0 takes a free one");
  AddCount(app, "--grpc-port", options.grpc_port, 0, 65535, "0 takes a free one");
  AddCount(app, "--workers", options.workers, 1, 4096,
           "Batches at once; by default as the CPU quota allows");
  AddCount(app, "--threads", options.threads, 1, 4096, "Threads for each batch");
  app.add_option("--max-body", listen.max_body_bytes, "The longest request, also once decompressed")
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/true).description(""))
      ->check(CLI::Range(1, 256 << 20).description(""))
      ->type_name("SIZE")
      ->default_str("64MiB");
  AddCount(app, "--max-connections", listen.max_connections, 1, 1 << 20, "For each protocol");
  AddSeconds(app, "--idle-timeout", listen.idle_timeout, "How long a connection may be idle");
  AddSeconds(app, "--drain-timeout", listen.drain_timeout,
             "How long to finish requests after SIGTERM");
  app.set_help_flag("-h,--help", "Print this help and exit");  // Again, so that it comes last.
  app.set_version_flag("--version", absl::StrCat("regraft-server ", kVersion),
                       "Print the version and exit");
}

// gRPC and Protobuf log through Abseil, in a form of its own. Each malformed request can make them,
// so this passes on one line a second.
class LibraryLog final : public absl::LogSink {
 public:
  LibraryLog() {
    absl::InitializeLog();
    absl::SetStderrThreshold(absl::LogSeverityAtLeast::kFatal);
    absl::AddLogSink(this);
  }

  void Send(const absl::LogEntry& entry) override {
    if (entry.log_severity() >= absl::LogSeverity::kWarning && limit_.IsDue())
      Log("warning", {{"message", entry.text_message()}});
  }

 private:
  OnceASecond limit_;
};

// The usual soft limit is below that on connections.
void RaiseFileLimit() {
  rlimit files = {};
  if (getrlimit(RLIMIT_NOFILE, &files) != 0) return;
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

// Frees nothing, since another thread may be in the middle of a long load.
[[noreturn]] void Exit(const absl::Status& status) {
  static std::mutex only_once;
  only_once.lock();
  Log("stopped", {{"message", status.message()}});
  std::_Exit(status.ok() ? kDone : kFailed);
}

[[noreturn]] void Serve(const ServerOptions& options) {
  // Before any thread starts, so that only the one below takes these.
  sigset_t stops;
  sigemptyset(&stops);
  sigaddset(&stops, SIGTERM);
  sigaddset(&stops, SIGINT);
  pthread_sigmask(SIG_BLOCK, &stops, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  RaiseFileLimit();
  LibraryLog library_log;

  const absl::StatusOr<std::unique_ptr<Server>> server = Server::Start(options);
  if (!server.ok()) Exit(server.status());
  const std::jthread stopper([&] {
    int signal = 0;
    sigwait(&stops, &signal);
    // One long operator does not see that it was cancelled, and gRPC would wait for it.
    const std::jthread impatient([&] {
      absl::SleepFor(options.listen.drain_timeout + absl::Seconds(1));
      Exit(absl::OkStatus());
    });
    (*server)->Drain();
    Exit(absl::OkStatus());
  });
  Exit((*server)->Watch());
}

int Main(int argc, char** argv) {
  CLI::App app("Serves exported recommenders by the Open Inference Protocol, over HTTP and gRPC.",
               "regraft-server");
  app.formatter(std::make_shared<HelpFormat>());
  ServerOptions options;
  AddOptions(app, options);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kDone : kBadUsage;
  }
  Serve(options);
}

}  // namespace
}  // namespace regraft::serving

int main(int argc, char** argv) {
  // `bazel run` starts us among the build's outputs, but a relative path means the caller's folder.
  if (const char* folder = std::getenv("BUILD_WORKING_DIRECTORY")) {
    std::error_code ignored;
    std::filesystem::current_path(folder, ignored);
  }
  return regraft::serving::Main(argc, argv);
}
