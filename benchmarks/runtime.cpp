// What the runtime costs an application: warm calls, first calls and new lengths. The first calls
// are those of the given problem lines, each with an empty cache and then from the cache.
//
//   benchmark_runtime DEVICE LINE...
#include <dlfcn.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>
#include <tilewright/tilewright.hpp>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <filesystem>

namespace tw = tilewright;

namespace {

thread_local int64_t allocations = 0;

constexpr const char* kChildVariable = "BENCHMARK_RUNTIME_CACHE";

template <class Work>
double seconds_of(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

void print_row(std::string_view name, const std::vector<double>& values, double scale,
               std::string_view unit) {
  fmt::print("{:<58} median {:.3f}, worst {:.3f} {}\n", name, median(values) * scale,
             std::ranges::max(values) * scale, unit);
}

/// A problem with tensors of its own, whose contents do not matter.
class Call {
 public:
  Call(const tw::ProblemLine& line, const tw::Runtime& runtime, tw::Device device)
      : operator_(line.call(), runtime) {
    for (const std::string& name : operator_.input_names()) {
      const auto given = std::ranges::find(line.inputs(), name, &tw::NamedSpec::name);
      inputs_.push_back(given == line.inputs().end() ? tw::Tensor()
                                                     : tw::Tensor::empty(given->spec, device));
    }
    for (const auto& output : line.outputs())
      outputs_.push_back(tw::Tensor::empty(output.spec, device));
  }
  void operator()() const { operator_.run(inputs_, outputs_); }

 private:
  tw::Operator operator_;
  std::vector<tw::Tensor> inputs_;
  std::vector<tw::Tensor> outputs_;
};

double first_call_seconds(const tw::ProblemLine& line, const tw::Runtime& runtime,
                          tw::Device device) {
  const Call call(line, runtime, device);
  const double seconds = seconds_of(call);
  tw::Stream().synchronize(device);
  return seconds;
}

/// An empty kernel, launched through nothing but the CUDA driver.
class DriverLaunch {
 public:
  DriverLaunch() {
    constexpr const char* kPtx =
        ".version 7.0\n.target sm_70\n.address_size 64\n.visible .entry nothing() { ret; }";
    void* context = nullptr;
    void* module = nullptr;
    call("cuDevicePrimaryCtxRetain", &context, 0);
    call("cuCtxSetCurrent", context);
    call("cuModuleLoadData", &module, kPtx);
    call("cuModuleGetFunction", &function_, module, "nothing");
  }
  void operator()() const { launch_(function_, 1, 1, 1, 32, 1, 1, 0, nullptr, nullptr, nullptr); }

 private:
  using Launch = int (*)(void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                         unsigned, void*, void**, void**);

  template <class... Arguments>
  void call(const char* name, Arguments... arguments) const {
    const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(driver_, name));
    if (function == nullptr || function(arguments...) != 0)
      throw tw::Error(fmt::format("{} failed", name));
  }

  void* driver_ = dlopen("libcuda.so.1", RTLD_NOW);
  Launch launch_ = reinterpret_cast<Launch>(dlsym(driver_, "cuLaunchKernel"));
  void* function_ = nullptr;
};

// The batches are short, so that the driver's queue never fills.
void warm_calls(tw::Device device) {
  constexpr int kCalls = 100;
  const Call call(tw::ProblemLine::parse("softmax input=f16[4,128] dim=-1"),
                  tw::Runtime({.tuning = tw::TuningMode::off}), device);
  std::optional<DriverLaunch> bare;
  if (device.name().starts_with("cuda")) bare.emplace();
  const auto batch = [&](const auto& launch) {
    tw::Stream().synchronize(device);
    return seconds_of([&] {
             for (int i = 0; i < kCalls; ++i) launch();
           }) /
           kCalls;
  };

  batch(call);
  const int64_t before = allocations;
  batch(call);
  const int64_t allocated = allocations - before;
  std::vector<double> ours;
  std::vector<double> drivers;
  for (int round = 0; round < 101; ++round) {
    ours.push_back(batch(call));
    if (bare) drivers.push_back(batch(*bare));
  }
  fmt::print("warm call: {:.3f} us of host time, {} allocations in {} calls\n", median(ours) * 1e6,
             allocated, kCalls);
  if (bare) fmt::print("bare cuLaunchKernel: {:.3f} us\n", median(drivers) * 1e6);
}

void first_calls_with_empty_cache(std::span<const tw::ProblemLine> lines,
                                  const tw::Runtime& runtime, tw::Device device) {
  std::vector<double> seconds;
  std::vector<double> ratios;
  for (const tw::ProblemLine& line : lines) {
    seconds.push_back(first_call_seconds(line, runtime, device));
    const tw::ProblemReport quick = tw::bench(runtime, device, line);
    tw::tune(runtime, device, {&line, 1}, {.exhaustive = true});
    const tw::ProblemReport best = tw::bench(runtime, device, line);
    ratios.push_back(quick.choice == best.choice ? 1 : quick.seconds / best.seconds);
    const auto untried = std::ranges::count(quick.candidates, tw::CandidateReport::Status::untried,
                                            &tw::CandidateReport::status);
    fmt::print("  {:.2f} s, {} of {} untried, {:.3f}x: {}\n", seconds.back(), untried,
               quick.candidates.size(), ratios.back(), line.text());
  }
  print_row("first call with an empty cache", seconds, 1, "s");
  print_row("its choice over that of an exhaustive search", ratios, 1, "x");
}

void first_calls_from_cache(std::span<const tw::ProblemLine> lines, const std::string& cache,
                            tw::Device device) {
  const tw::Runtime runtime({.cache_path = cache});
  std::vector<double> seconds;
  for (const tw::ProblemLine& line : lines)
    seconds.push_back(first_call_seconds(line, runtime, device));
  print_row("first call in a new process, from the cache", seconds, 1e3, "ms");
  fmt::print("  the very first: {:.3f} ms; {} compiles\n", seconds.front() * 1e3,
             runtime.statistics().compiles);
}

void new_lengths(const std::string& cache, tw::Device device) {
  for (const char* pattern : {"softmax input=f16[64,{}] dim=-1",
                              "conv1d input=f16[1,80,{}] weight=f16[64,80,3] padding=1"}) {
    const auto line = [&](int length) {
      return tw::ProblemLine::parse(fmt::format(fmt::runtime(pattern), length));
    };
    const tw::ProblemLine known = line(1000);
    tw::tune(tw::Runtime({.cache_path = cache}), device, {&known, 1}, {.budget_seconds = 0.2});

    const tw::Runtime runtime({.tuning = tw::TuningMode::background, .cache_path = cache});
    first_call_seconds(known, runtime, device);
    std::vector<double> seconds;
    for (int length = 1001; length < 3000; length += 47) {
      seconds.push_back(first_call_seconds(line(length), runtime, device));
    }
    print_row(fmt::format("background, a new length of {}", known.operator_name()), seconds, 1e3,
              "ms");
    fmt::print("  the first, which loads a generic binary: {:.3f} ms; {} of {} over 1 ms\n",
               seconds.front() * 1e3,
               std::ranges::count_if(seconds, [](double each) { return each > 1e-3; }),
               seconds.size());
  }
}

void run_again_with(const std::string& cache, char** arguments) {
  setenv(kChildVariable, cache.c_str(), 1);
  pid_t child = 0;
  int status = 1;
  if (posix_spawn(&child, "/proc/self/exe", nullptr, nullptr, arguments, environ) == 0) {
    waitpid(child, &status, 0);
  }
  if (status != 0) throw tw::Error("the second process failed");
}

}  // namespace

void* operator new(size_t bytes) {
  ++allocations;
  if (void* memory = std::malloc(bytes)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { std::free(memory); }

int main(int argc, char** argv) try {
  if (argc < 3) throw tw::InvalidArgument("usage: benchmark_runtime DEVICE LINE...");
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  const tw::Device device(argv[1]);
  std::vector<tw::ProblemLine> lines;
  for (int i = 2; i < argc; ++i) lines.push_back(tw::ProblemLine::parse(argv[i]));
  if (const char* cache = std::getenv(kChildVariable)) {
    first_calls_from_cache(lines, cache, device);
    return 0;
  }

  const auto folder =
      std::filesystem::temp_directory_path() / fmt::format("tilewright-{}", getpid());
  const std::string cache = folder / "cache.sqlite";
  warm_calls(device);
  first_calls_with_empty_cache(lines, tw::Runtime({.cache_path = cache}), device);
  run_again_with(cache, argv);
  new_lengths(cache, device);
  std::filesystem::remove_all(folder);
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
