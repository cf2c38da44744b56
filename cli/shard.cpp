#include "cli/shard.hpp"

#include <tilewright/error.hpp>

#include <fmt/format.h>

#include <charconv>
#include <cstdlib>
#include <string_view>

namespace tilewright::cli {
namespace {

struct Launcher {
  const char* rank;
  const char* size;
  const char* local_rank;
};

// Slurm comes last: under mpirun in an allocation its variables count hosts, not processes.
constexpr Launcher kLaunchers[] = {
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK"},
    {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_LOCAL_RANK"},
    {"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID"},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID"},
    {"SLURM_PROCID", "SLURM_NTASKS", "SLURM_LOCALID"},
};

std::optional<int> parse_count(std::string_view text) {
  int value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || value < 0) return std::nullopt;
  return value;
}

std::optional<int> count_in_variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? std::nullopt : parse_count(value);
}

Shard from_launcher() {
  for (const Launcher& launcher : kLaunchers) {
    const auto rank = count_in_variable(launcher.rank);
    const auto size = count_in_variable(launcher.size);
    if (!rank || !size) continue;
    if (*rank >= *size) {
      throw InvalidArgument(fmt::format("--shard auto: {}={} is not below {}={}", launcher.rank,
                                        *rank, launcher.size, *size));
    }
    const auto local_rank = count_in_variable(launcher.local_rank);
    return {*rank, *size, local_rank ? local_rank : count_in_variable("SLURM_LOCALID")};
  }
  throw InvalidArgument(
      "--shard auto: no rank is set. Start the command with srun or mpirun, or give --shard I/N");
}

}  // namespace

Shard Shard::parse(const std::string& text) {
  if (text.empty()) return {};
  if (text == "auto") return from_launcher();
  const size_t slash = text.find('/');
  const auto index = parse_count(text.substr(0, slash));
  const auto count = parse_count(text.substr(slash + 1));
  if (slash == std::string::npos || !index || !count || *index >= *count) {
    throw InvalidArgument(
        fmt::format("--shard is '{}', but must be auto or I/N with I from 0 to N - 1", text));
  }
  return {*index, *count, std::nullopt};
}

std::string Shard::own_path(std::string path) const {
  constexpr std::string_view kMark = "{shard}";
  for (size_t at = path.find(kMark); at != std::string::npos; at = path.find(kMark)) {
    path.replace(at, kMark.size(), std::to_string(index));
  }
  return path;
}

}  // namespace tilewright::cli
