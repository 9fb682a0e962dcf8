// The `regraft` command line. docs/cli.md is its manual.

#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <string>

#include "CLI/CLI.hpp"
#include "regraft/tools/cli/commands.h"
#include "regraft/tools/cli/quantize_flag.h"

namespace regraft::cli {
namespace {

enum ExitStatus { kDone = 0, kBadInput = 1, kBadUsage = 2 };

// Adds a command that loads a model and then calls `action`, which sets the exit status.
template <typename Flags>
CLI::App& AddCommand(CLI::App& app, std::string name, std::string description, LoadFlags& load,
                     const Flags& flags, absl::Status (*action)(const LoadFlags&, const Flags&),
                     absl::Status& status) {
  CLI::App& command = *app.add_subcommand(std::move(name), std::move(description));
  command.callback([&, action] { status = action(load, flags); });
  command.add_option("MODEL", load.model, "A .pt2 file saved by torch.export, or a .regraft file")
      ->required();
  const auto add = [&](std::string flag, auto& variable, std::string help) {
    return command.add_option(std::move(flag), variable, std::move(help))->group("Loading");
  };
  add("--weights", load.weights, "A safetensors file with the tables that were exported on meta")
      ->type_name("FILE");
  add("--threads", load.threads, "Threads for each request")->check(CLI::Range(1, 4096));
  add("--tables", load.tables, "Map the tables from the file, or copy them to huge pages")
      ->check(CLI::IsMember({"mapped", "resident"}))
      ->capture_default_str();
  add("--bad-ids", load.bad_ids, "What an id outside its table does")
      ->check(CLI::IsMember({"error", "skip", "row0"}))
      ->capture_default_str();
  add("--device", load.device, "Where to run")->capture_default_str();
  add("--disable-pass", load.disabled_passes, "Skip a pass; may be repeated")
      ->type_name("NAME")
      ->allow_extra_args(false);
  return command;
}

int Main(int argc, char** argv) {
  CLI::App app("Runs an exported PyTorch recommender, with no Python.", "regraft");
  app.require_subcommand(1);
  absl::Status status;
  LoadFlags load;

  RunFlags run_flags;
  CLI::App& run = AddCommand(app, "run", "Answer JSON Lines requests, one line each", load,
                             run_flags, Run, status);
  run.add_option("--input", run_flags.input, "The requests; standard input by default")
      ->type_name("FILE");
  run.add_option("--output", run_flags.output, "The answers; standard output by default")
      ->type_name("FILE");

  InspectFlags inspect_flags;
  CLI::App& inspect = AddCommand(app, "inspect", "Show the inputs, the tables and what was swapped",
                                 load, inspect_flags, Inspect, status);
  CLI::App& forms = *inspect.add_option_group("Forms")->require_option(0, 1);
  forms.add_flag("--json", inspect_flags.json, "The same as JSON");
  forms.add_flag("--graph", inspect_flags.graph, "The swapped graph as text");
  forms.add_flag("--dot", inspect_flags.dot, "The swapped graph for Graphviz");

  ConvertFlags convert_flags;
  CLI::App& convert =
      AddCommand(app, "convert", "Write a .regraft file, with tables quantized or not", load,
                 convert_flags, Convert, status);
  convert.add_option("OUT", convert_flags.output, "The file to write; it may be MODEL")->required();
  convert
      .add_option(
          "--quantize", convert_flags.quantize,
          "fp32, fp16, bf16, int8, int4 or int2, for all tables or for one; may be repeated")
      ->type_name("[TABLE=]FORMAT")
      ->allow_extra_args(false);
  convert.parse_complete_callback([&] {
    const absl::Status parsed = ParseQuantizeFlags(convert_flags.quantize).status();
    if (!parsed.ok()) throw CLI::ValidationError("--quantize", std::string(parsed.message()));
  });

  const VerifyFlags verify_flags;
  AddCommand(app, "verify", "Check a file's checksums, and that it loads", load, verify_flags,
             Verify, status);

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kDone : kBadUsage;
  }
  if (status.ok() && !std::cout.flush()) status = absl::DataLossError("cannot write the output");
  if (status.ok()) return kDone;
  std::cerr << "regraft: " << status.message() << '\n';
  return kBadInput;
}

}  // namespace
}  // namespace regraft::cli

int main(int argc, char** argv) {
  std::ios::sync_with_stdio(false);
  // `bazel run` starts us among the build's outputs, but a relative path means the caller's folder.
  if (const char* folder = std::getenv("BUILD_WORKING_DIRECTORY")) {
    std::error_code ignored;
    std::filesystem::current_path(folder, ignored);
  }
  return regraft::cli::Main(argc, argv);
}
