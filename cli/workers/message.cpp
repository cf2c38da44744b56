#include "cli/workers/message.hpp"

#include <nlohmann/json.hpp>

namespace tilewright {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DeviceDescription, name, model, driver, target, unusable_reason,
                                   is_gpu, compute_units, subgroup_size, memory_bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CandidateName, variant, config, generic)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CandidateReport, name, status, seconds, reason)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(VariantRefusal, variant, reason)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ProblemReport, line, kind, bytes, flops, choice, origin, seconds,
                                   best_guess, best_guess_seconds, scratch_bytes, launches,
                                   candidates, refusals, tuning_seconds, error)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TuneProgress, problem, candidates_done, candidates)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CheckPosition, problem, candidate)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CheckResult, position, name, failure)

namespace cli {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DeviceOpened, device)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CandidateStarted, position, name)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ProblemTuned, problem, report)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(WorkEnded, error, bad_input)

namespace {

using nlohmann::json;

template <size_t Index = 0>
Message alternative_from(size_t index, const json& body) {
  if constexpr (Index + 1 < std::variant_size_v<Message>) {
    if (index != Index) return alternative_from<Index + 1>(index, body);
  }
  return body.get<std::variant_alternative_t<Index, Message>>();
}

}  // namespace

std::string encode(const Message& message) {
  const json body = std::visit([](const auto& alternative) { return json(alternative); }, message);
  return json::array({message.index(), body}).dump(-1, ' ', false, json::error_handler_t::replace);
}

Message decode(std::string_view line) {
  const json pair = json::parse(line);
  return alternative_from(pair.at(0).get<size_t>(), pair.at(1));
}

}  // namespace cli
}  // namespace tilewright
