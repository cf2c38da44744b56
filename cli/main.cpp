// The command line's grammar, and its exit status.
#include <tilewright/error.hpp>

#include <fcntl.h>
#include <unistd.h>
#include <CLI/CLI.hpp>

#include <cstdio>
#include <functional>
#include <map>
#include <memory>

#include "cli/commands/commands.hpp"

namespace tilewright::cli {
namespace {

using Action = std::function<Exit()>;

/// A subcommand, and the options that it fills in.
template <class Command>
struct Subcommand {
  CLI::App& app;
  Command& options;
};

template <class Command>
Subcommand<Command> add_command(CLI::App& parent, Action& chosen, const std::string& name,
                                const std::string& summary) {
  CLI::App& app = *parent.add_subcommand(name, summary);
  const auto command = std::make_shared<Command>();
  app.callback([&chosen, command] { chosen = [command] { return command->run(); }; });
  app.add_option("--device", command->device, "Default: the best GPU, else the CPU Vulkan driver")
      ->type_name("BACKEND[:INDEX]");
  app.add_option("--cache", command->cache, "The writable cache; default: TILEWRIGHT_CACHE")
      ->type_name("PATH");
  app.add_flag("--json", command->json, "Print JSON in place of a table");
  return {app, *command};
}

void add_shapes(CLI::App& app, WorkloadOptions& options) {
  app.add_option("--shape", options.shapes, "Of a network's input with free extents; repeatable")
      ->type_name("NAME=N,FIRST..LAST,...")
      ->allow_extra_args(false);
}

void add_target_for_device(CLI::App& app, std::string& target) {
  app.add_option("--target", target, "In place of a device that is here: sm_90a, gfx942 and so on")
      ->type_name("NAME")
      ->excludes("--device");
}

CLI::Option* add_workload(CLI::App& app, WorkloadOptions& options) {
  add_shapes(app, options);
  app.add_option("--shard", options.shard,
                 "Take share I (from 0) of N, or the one that Slurm or MPI assigns")
      ->type_name("I/N|auto");
  app.add_flag("-q,--quiet", options.quiet, "Show no progress");
  return app.add_option("FILE_OR_LINE", options.sources,
                        "Workload files, saved networks, problem lines, or - for standard input");
}

void add_seconds(CLI::App& app, const std::string& name, std::optional<double>& seconds,
                 const std::string& summary) {
  const auto refusal = [](const std::string& text) {
    double value = 0;
    const bool valid = CLI::detail::lexical_cast(text, value) && value >= 0 && value <= 1e9;
    return valid ? std::string() : "'" + text + "' is not a number of seconds from 0 to 1e9";
  };
  app.add_option(name, seconds, summary)->type_name("SECONDS")->check(refusal);
}

void add_workers(CLI::App& app, WorkerOptions& options) {
  add_seconds(app, "--timeout", options.timeout_seconds,
              "When a candidate counts as hung; default: 60 on a GPU, 900 on a CPU");
  add_seconds(app, "--time-limit", options.time_limit_seconds,
              "Stop after this long, as Ctrl-C does");
  app.add_flag("--in-process", options.in_process,
               "Start no worker process, for a debugger; a fault then ends the command");
}

void add_operators(CLI::App& parent, Action& chosen) {
  auto [app, operators] = add_command<OperatorsCommand>(parent, chosen, "operators",
                                                        "List the operators and their parameters");
  app.add_option("NAME", operators.name, "One operator, with types and defaults");
}

void add_run(CLI::App& parent, Action& chosen) {
  auto [app, run] = add_command<RunCommand>(parent, chosen, "run",
                                            "Run an operator or a network on a file's tensors");
  app.add_option("CALL", run.call, "A problem line without tensors, or a saved network")
      ->required();
  app.add_option("--inputs", run.inputs, "A safetensors file")->type_name("PATH")->required();
  app.add_option("--outputs", run.outputs, "The file to write")->type_name("PATH")->required();
}

void add_tune(CLI::App& parent, Action& chosen) {
  auto [app, tune] =
      add_command<TuneCommand>(parent, chosen, "tune", "Tune ahead of time and fill the cache");
  add_workload(app, tune)->required();
  add_seconds(app, "--budget", tune.budget_seconds, "How long to search for each problem");
  app.add_flag("--exhaustive", tune.exhaustive, "Try every candidate")->excludes("--budget");
  app.add_flag("--retune", tune.retune, "Search again where the cache has a winner");
  app.add_option("--report", tune.report, "Write an HTML report")->type_name("PATH");
  add_workers(app, tune.workers);
}

void add_check(CLI::App& parent, Action& chosen) {
  auto [app, check] = add_command<CheckCommand>(
      parent, chosen, "check",
      "Compare every variant with the float64 reference, by default on the conformance set");
  add_workload(app, check);
  app.add_option("--variant", check.variant, "Only this variant")->type_name("NAME");
  app.add_option("--configs", check.configs, "Configurations of each variant; 0 for all")
      ->check(CLI::Range(0, 1'000'000))
      ->capture_default_str();
  app.add_option("--seed", check.seed, "Picks the configurations and the inputs")
      ->capture_default_str();
  app.add_flag("--list", check.list, "Print the problems, and check nothing");
  app.add_option("-j,--jobs", check.workers.jobs, "Processes that share the work")
      ->check(CLI::Range(1, 256))
      ->capture_default_str();
  add_workers(app, check.workers);
}

void add_inspection(CLI::App& parent, Action& chosen) {
  auto [bench_app, bench] =
      add_command<BenchCommand>(parent, chosen, "bench", "Time the chosen kernels");
  add_workload(bench_app, bench)->required();
  bench_app.add_flag("--whole", bench.whole, "Time whole calls of networks, and not their steps")
      ->excludes("--shard");

  auto [explain_app, explain] = add_command<ExplainCommand>(
      parent, chosen, "explain", "Show what would run, and why the other variants would not");
  add_workload(explain_app, explain)->required();
  add_target_for_device(explain_app, explain.target);
}

void add_compile(CLI::App& parent, Action& chosen) {
  auto [app, compile] = add_command<CompileCommand>(
      parent, chosen, "compile", "Fill the cache with untimed kernels for a device that is absent");
  add_workload(app, compile)->required();
  app.add_option("--target", compile.target, "sm_90a, gfx942, spirv and so on")
      ->type_name("NAME")
      ->required();
}

void add_cache_prune(CLI::App& cache, Action& chosen) {
  auto [app, prune] =
      add_command<CachePruneCommand>(cache, chosen, "prune", "Remove the oldest winners");
  const std::map<std::string, int64_t> units{{"s", 1},    {"m", 60},    {"min", 60},
                                             {"h", 3600}, {"d", 86400}, {"w", 7 * 86400}};
  app.add_option("--max-size", prune.max_bytes, "Such as 500KB, 64MiB or 2GB")
      ->transform(CLI::AsSizeValue(true).description(""))
      ->type_name("SIZE");
  app.add_option("--max-age", prune.max_age_seconds, "Such as 90s, 12h, 30d or 4w")
      ->transform(
          CLI::AsNumberWithUnit(units, CLI::AsNumberWithUnit::UNIT_REQUIRED).description(""))
      ->type_name("AGE");
}

void add_cache(CLI::App& parent, Action& chosen) {
  CLI::App& cache = *parent.add_subcommand("cache", "Look after caches")->require_subcommand(1);
  add_command<CacheListCommand>(cache, chosen, "list", "List the winners");

  auto [merge_app, merge] = add_command<CacheMergeCommand>(
      cache, chosen, "merge", "Add other caches to this one; the faster winner stays");
  merge_app.add_option("FILE", merge.parts, "The caches to add")->required();

  auto [export_app, exported] = add_command<CacheExportCommand>(
      cache, chosen, "export", "Write one compact file, fit to be shipped");
  export_app.add_option("FILE", exported.destination, "The file to write")->required();
  export_app.add_option("--workload", exported.sources, "Keep only what this needs; repeatable")
      ->type_name("FILE_OR_LINE")
      ->allow_extra_args(false);
  add_shapes(export_app, exported);

  add_cache_prune(cache, chosen);
  add_command<CacheUpgradeCommand>(cache, chosen, "upgrade",
                                   "Compile and check what another version has stored");

  auto [verify_app, verify] = add_command<CacheVerifyCommand>(cache, chosen, "verify",
                                                              "Check the file, and what it covers");
  verify_app.add_option("--workload", verify.sources, "Fail, listing what is not covered")
      ->type_name("FILE_OR_LINE");
  add_shapes(verify_app, verify);
  add_target_for_device(verify_app, verify.target);
}

// Else the next pipe or file would take a closed one's number, and get what is printed.
void fill_standard_descriptors() {
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(descriptor, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
}

Exit parse_and_run(int argc, char** argv) {
  fill_standard_descriptors();
  CLI::App app("GPU operators that compile and tune themselves on first use.", "tilewright");
  app.set_version_flag("--version", "tilewright " TILEWRIGHT_VERSION);
  app.require_subcommand(0, 1);
  Action chosen = [&]() {
    std::fputs(app.help().c_str(), stderr);
    return Exit::bad_input;
  };
  add_command<DevicesCommand>(app, chosen, "devices", "List plugins and their devices");
  add_operators(app, chosen);
  add_run(app, chosen);
  add_tune(app, chosen);
  add_inspection(app, chosen);
  add_check(app, chosen);
  add_compile(app, chosen);
  add_cache(app, chosen);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? Exit::done : Exit::bad_input;
  }
  const Exit status = chosen();
  if (std::fflush(stdout) != 0) throw Error("cannot write to standard output");
  return status;
}

}  // namespace
}  // namespace tilewright::cli

int main(int argc, char** argv) {
  using tilewright::cli::Exit;
  try {
    return static_cast<int>(tilewright::cli::parse_and_run(argc, argv));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "tilewright: %s\n", error.what());
    const bool bad_input = dynamic_cast<const tilewright::InvalidArgument*>(&error) != nullptr;
    return static_cast<int>(bad_input ? Exit::bad_input : Exit::failed);
  }
}
