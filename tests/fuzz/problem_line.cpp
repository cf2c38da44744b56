// Any bytes are either refused as a workload, or give problems whose canonical lines are stable.
#include <tilewright/error.hpp>
#include <tilewright/workload.hpp>

#include <cstdlib>
#include <sstream>

namespace tw = tilewright;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  std::istringstream text(std::string(bytes, bytes + size));
  std::vector<tw::WorkloadLine> workload;
  try {
    workload = tw::read_workload(text, "input");
  } catch (const tw::InvalidArgument&) {
    return 0;
  }
  for (const tw::ProblemLine& problem : problems_of(workload)) {
    if (tw::ProblemLine::parse(problem.text()).text() != problem.text()) std::abort();
  }
  return 0;
}
