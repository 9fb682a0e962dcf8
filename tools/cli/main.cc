// The `regraft` command line. docs/cli.md is its manual.

#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "CLI/CLI.hpp"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "regraft/serialization/model_file/preamble.h"
#include "regraft/tools/cli/commands.h"
#include "regraft/tools/cli/flag_names.h"
#include "regraft/tools/cli/quantize_flag.h"
#include "regraft/tools/help_format.h"
#include "regraft/tools/version.h"

namespace regraft::cli {
namespace {

// Help lists groups as they first occur, and the files, which come first, are in this one.
constexpr char kOwnOptions[] = "OPTIONS";

enum ExitStatus { kDone = 0, kBadInput = 1, kBadUsage = 2 };

// NaN passes every check of a range.
CLI::Validator Within(double least, double most) {
  const auto check = [](const std::string& text) {
    return std::isnan(std::strtod(text.c_str(), nullptr)) ? text + " is not a number" : "";
  };
  return CLI::Range(least, most) & CLI::Validator(check, "");
}

void AddVersion(CLI::App& command) {
  command.set_version_flag(
      "--version",
      absl::StrCat("regraft ", kVersion, "\nReads .regraft files up to format version ",
                   model_file::kFormatVersion),
      "Print the version and exit");
}

CLI::Validator Bytes() { return CLI::AsSizeValue(/*kb_is_1000=*/true).description(""); }

void AddChoice(CLI::App& command, const std::string& name, std::string& choice,
               const std::vector<std::string>& among, const std::string& help) {
  command.add_option(name, choice, help)
      ->check(CLI::IsMember(among))
      ->type_name(absl::StrJoin(among, "|"))
      ->capture_default_str();
}

// For a loading option that a command is about.
CLI::Option* Require(CLI::App& command, const std::string& name) {
  return command.get_option(name)->required()->group(kOwnOptions);
}

// The files come first.
template <typename Flags>
void AddModels(CLI::App& command, LoadFlags& load, Flags&) {
  command.add_option("MODEL", load.model, "A .pt2 file saved by torch.export, or a .regraft file")
      ->required();
}

void AddModels(CLI::App& command, LoadFlags& load, CompareFlags& flags) {
  command
      .add_option("REFERENCE", flags.reference, "The model to trust; it runs in fp32 on the CPU")
      ->required();
  command.add_option("CANDIDATE", load.model, "The model to judge; it may be the same file")
      ->required();
}

void AddOptions(CLI::App& command, LoadFlags& flags) {
  command.option_defaults()->group("LOADING THE MODEL");
  CLI::Option* weights = command
                             .add_option("--weights", flags.weights,
                                         "Safetensors for the tables that the export left out")
                             ->type_name("FILE");
  command
      .add_flag("--retrained", flags.retrained, "The file of --weights is newer than the export")
      ->needs(weights);
  command.add_option("--delta", flags.deltas, "New rows and weights; may be repeated, in order")
      ->type_name("FILE")
      ->allow_extra_args(false);
  command
      .add_option("--max-overlay", flags.max_overlay_bytes,
                  "The most that deltas may add; 4GiB by default, and 0 is no bound")
      ->transform(Bytes())
      ->type_name("SIZE");
  command.add_option("--threads", flags.threads, "Threads for each request")
      ->check(CLI::Range(1, 4096));
  AddChoice(command, "--tables", flags.tables, {"mapped", "resident"},
            "Map the tables, or copy them to huge pages");
  AddChoice(command, "--bad-ids", flags.bad_ids, {"error", "skip", "row0"},
            "What an id outside its table does");
  command
      .add_option("--shared", flags.shared,
                  "An input or feature that a request may give once; may be repeated")
      ->type_name("NAME")
      ->allow_extra_args(false);
  AddChoice(command, "--dense", flags.dense, {"fp32", "bf16", "int8"},
            "What fully connected layers compute in");
  command
      .add_option("--keep-fp32", flags.fp32_modules,
                  "A module that --dense leaves alone; may be repeated")
      ->type_name("MODULE")
      ->allow_extra_args(false);
  command.add_option("--device", flags.device, "cpu, cuda or cuda:N")
      ->type_name("DEVICE")
      ->capture_default_str();
  command.add_option("--disable-pass", flags.disabled_passes, "Skip a pass; may be repeated")
      ->type_name("NAME")
      ->allow_extra_args(false);
  CLI::Option* pad = command.add_flag("--pad", flags.pad, "Pad smaller batches to the fixed one");
  command
      .add_option("--max-batch", flags.max_batch,
                  "What --pad pads to, if the export fixed no batch")
      ->needs(pad);
  command.add_option("--max-ids", flags.max_ids, "The most ids in an input, with --pad")
      ->needs(pad);
  command
      .add_option("--max-request-memory", flags.max_request_memory,
                  "The most memory for one request; 8GiB by default, and 0 is no limit")
      ->transform(Bytes())
      ->type_name("SIZE");
  CLI::Option* store =
      command
          .add_option("--store", flags.store, "Where published tables are, as redis://HOST:PORT")
          ->type_name("URL");
  command.add_option("--store-cache", flags.store_cache_bytes, "Memory for hot rows, such as 1GiB")
      ->transform(Bytes())
      ->type_name("SIZE")
      ->needs(store);
  command.add_option("--store-deadline", flags.store_deadline_ms, "The longest wait for the store")
      ->check(CLI::Range(1, 3'600'000).description(""))
      ->type_name("MILLISECONDS")
      ->needs(store);
  command.option_defaults()->group(kOwnOptions);
}

void AddOptions(CLI::App& command, RunFlags& flags) {
  command.add_option("--input", flags.input, "The requests; standard input by default")
      ->type_name("FILE");
  command.add_option("--output", flags.output, "The answers; standard output by default")
      ->type_name("FILE");
  command.add_flag("--keep-going", flags.keep_going, "Answer a bad request with an error line");
  command.add_option("--id", flags.id, "A field of the requests that their answers repeat")
      ->type_name("FIELD");
}

void AddOptions(CLI::App& command, InspectFlags& flags) {
  const auto forms = {
      command.add_flag("--json", flags.json, "The same as JSON"),
      command.add_flag("--dot", flags.dot, "A picture of the model, for Graphviz"),
      command.add_flag("--graph", flags.graph, "The whole swapped graph as text"),
      command.add_flag("--graph-json", flags.graph_json, "The same for a back end")};
  for (CLI::Option* form : forms) {
    for (CLI::Option* other : forms) {
      if (other != form) form->excludes(other);
    }
  }
}

void AddOptions(CLI::App& command, ConvertFlags& flags) {
  command.add_option("OUT", flags.output, "The .regraft file to write")->required();
  const auto check = [&flags](const std::vector<std::string>& values) {
    const absl::Status parsed = ParseQuantizeFlags(flags.quantize = values).status();
    if (!parsed.ok()) throw CLI::ValidationError("--quantize", std::string(parsed.message()));
  };
  command
      .add_option_function<std::vector<std::string>>(
          "--quantize", check,
          "fp32, fp16, bf16, int8, int4 or int2, for all tables or for one; may be repeated")
      ->type_name("[TABLE=]FORMAT")
      ->allow_extra_args(false);
}

void AddOptions(CLI::App& command, ApplyFlags& flags) {
  AddOptions(command, static_cast<ConvertFlags&>(flags));
  // Once MODEL and OUT are given, one `--delta` can take what a shell's pattern expands to.
  Require(command, "--delta")->allow_extra_args();
}

void AddOptions(CLI::App& command, PublishFlags& flags) {
  AddOptions(command, static_cast<ConvertFlags&>(flags));
  Require(command, "--store");
  command.add_option("--table", flags.tables, "Publish this table, not all; may be repeated")
      ->type_name("NAME")
      ->allow_extra_args(false);
  command.add_option("--min-size", flags.min_bytes, "Publish tables of this size and up, not all")
      ->transform(Bytes())
      ->type_name("SIZE");
}

void AddOptions(CLI::App& command, UnpublishFlags&) { Require(command, "--store"); }

void AddOptions(CLI::App& command, VerifyFlags& flags) {
  command.add_option("--tolerance", flags.tolerance, "Allowed, as a share of 1 + abs(expected)")
      ->check(Within(0, HUGE_VAL).description(""));
  command
      .add_option("--min-overlap", flags.min_overlap, "The share of stored ids that must come back")
      ->check(Within(0, 1));
}

void AddOptions(CLI::App& command, CompareFlags& flags) {
  command.add_option("--input", flags.input, "The requests; - is standard input")
      ->type_name("FILE")
      ->required();
  command.add_option("--top-k", flags.top_k, "How many of a request's best scores should overlap")
      ->check(CLI::Range(1, 1 << 30).description(""))
      ->capture_default_str();
  command.add_option("--max-difference", flags.max_difference, "Fail if any score is further off")
      ->check(Within(0, HUGE_VAL).description(""));
  command
      .add_option("--max-mean-difference", flags.max_mean_difference, "Fail if the mean is more")
      ->check(Within(0, HUGE_VAL).description(""));
  command
      .add_option("--min-correlation", flags.min_correlation,
                  "Fail if the mean rank correlation is less")
      ->check(Within(-1, 1).description(""));
  command.add_option("--min-overlap", flags.min_overlap, "Fail if the mean overlap is less")
      ->check(Within(0, 1).description(""));
  command.add_flag("--json", flags.json, "The same as JSON");
}

void AddOptions(CLI::App& command, BenchFlags& flags) {
  const auto set_bag_sizes = [&flags](const std::pair<int, int>& sizes) {
    if (sizes.first > sizes.second) throw CLI::ValidationError("--bag-sizes", "MIN is above MAX");
    flags.bag_sizes = sizes;
  };
  command.add_option("--input", flags.input, "Recorded requests; generated ones by default")
      ->type_name("FILE");
  command.add_option("--batch", flags.batches, "Samples in a generated request; may be repeated")
      ->check(CLI::Range(1, 1 << 20))
      ->allow_extra_args(false)
      ->excludes("--input");
  command
      .add_option_function<std::pair<int, int>>("--bag-sizes", set_bag_sizes,
                                                "Ids in a generated bag; one by default")
      ->check(CLI::Range(0, 1 << 16).description(""))
      ->type_name("MIN MAX")
      ->excludes("--input");
  command.add_option("--zipf", flags.zipf, "The skew of generated ids; 0 is uniform")
      ->check(Within(0, 10))
      ->excludes("--input");
  command.add_option("--seconds", flags.seconds, "How long to measure")
      ->check(Within(0, 86400))
      ->capture_default_str();
  command.add_option("--callers", flags.callers, "Threads that send requests at the same time")
      ->check(CLI::Range(1, 4096));
  command.add_flag("--profile", flags.profile, "Also give the time of each node and module");
  command.add_flag("--json", flags.json, "One JSON object for each measurement");
}

int Main(int argc, char** argv) {
  CLI::App app("Runs an exported PyTorch recommender, with no Python.", "regraft");
  app.formatter(std::make_shared<HelpFormat>());
  app.require_subcommand(1);
  AddVersion(app);
  absl::Status status;
  LoadFlags load;
  const auto add = [&]<typename Flags>(const char* name, const char* description,
                                       absl::Status (*action)(const LoadFlags&, const Flags&)) {
    const auto flags = std::make_shared<Flags>();
    CLI::App& command = *app.add_subcommand(name, description);
    command.callback([&, flags, action] { status = action(load, *flags); });
    AddModels(command, load, *flags);
    AddOptions(command, load);
    AddOptions(command, *flags);
    command.option_defaults()->group("HELP");
    command.set_help_flag("-h,--help", "Print this help and exit");
    AddVersion(command);
  };
  add("run", "Answer JSON Lines requests, one line each", Run);
  add("inspect", "Show the inputs, the tables and what runs natively", Inspect);
  add("convert", "Write a .regraft file, with tables quantized or not", Convert);
  add("apply", "Write a .regraft file with deltas folded in", Apply);
  add("verify", "Check the checksums and published rows, and replay the stored requests", Verify);
  add("compare", "Measure how far one model's scores and rankings are from another's", Compare);
  add("bench", "Measure latency and throughput", Bench);
  add("publish", "Put the tables in a store, and write a file that refers to them", Publish);
  add("unpublish", "Remove a published file's tables from the store", Unpublish);

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kDone : kBadUsage;
  }
  if (status.ok() && !std::cout.flush()) status = absl::DataLossError("cannot write the output");
  if (status.ok()) return kDone;
  std::cerr << "regraft: " << WithFlagNames(status.message()) << '\n';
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
