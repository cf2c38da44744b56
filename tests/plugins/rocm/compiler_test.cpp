// The real HIPRTC, which needs no device.
#include <tilewright/error.hpp>
#include <tilewright/workload.hpp>

#include <gmock/gmock.h>

#include <filesystem>
#include <set>

#include "core/device/registry.hpp"
#include "core/dispatch/jit.hpp"
#include "ops/call/request.hpp"

namespace tilewright {
namespace {

using testing::HasSubstr;
using testing::StartsWith;
using testing::ThrowsMessage;

constexpr const char* kElfMark = "\177ELF";

class Hiprtc : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    ASSERT_NE(plugin, nullptr);
    if (!plugin->compiler_version()) GTEST_SKIP() << "HIPRTC is not installed";
  }

  std::string compile(const char* target, const char* text) const {
    constexpr const char* kDefinitions =
        "#define KERNEL_NAME probe\n#define WORKGROUP_SIZE 64\n#define SUBGROUP_SIZE 64\n"
        "#define RESIDENT_WORKGROUPS 0\n#define ARGUMENT_BYTES 8\n";
    return plugin->compile({sizeof(TwSource), target, "probe", kDefinitions, text});
  }

  const core::Plugin* plugin = core::find_plugin("rocm");
};

std::vector<core::Request> conformance_requests() {
  std::set<std::filesystem::path> files;
  for (const auto& file : std::filesystem::directory_iterator(TILEWRIGHT_CONFORMANCE_FOLDER)) {
    files.insert(file);
  }
  std::vector<core::Request> requests;
  for (const auto& file : files) {
    for (const ProblemLine& line : problems_of(read_workload(file))) {
      requests.push_back(ops::make_request(line));
    }
  }
  std::erase_if(requests, [](const auto& request) { return request.problem->has_empty_outputs(); });
  return requests;
}

TEST_F(Hiprtc, ReportsAnErrorWithItsLine) {
  EXPECT_THAT([&] { compile("gfx942", "KERNEL {\n  no_such_function();\n}"); },
              ThrowsMessage<CompileError>(HasSubstr("probe:2")));
}

TEST_F(Hiprtc, SurvivesAnArchitectureThatItDoesNotKnow) {
  EXPECT_FALSE(plugin->find_target("gfx9999"));
  EXPECT_THROW(compile("gfx9999", "KERNEL {}"), CompileError);
}

TEST_F(Hiprtc, WorksBesideLavapipe) {
  core::find_device("vulkan").allocate(4);
  EXPECT_THAT(compile("gfx90a", "KERNEL {}"), StartsWith(kElfMark));
}

/// Each variant on the first problem that it takes or, with TILEWRIGHT_TEST_ALL_CONFIGS, on all.
TEST_P(Hiprtc, CompilesEveryVariant) {
  if (!std::filesystem::exists(TILEWRIGHT_CONFORMANCE_FOLDER)) GTEST_SKIP() << "no source tree";
  const core::Target target = plugin->find_target(GetParam()).value();
  const bool tries_all = std::getenv("TILEWRIGHT_TEST_ALL_CONFIGS") != nullptr;
  std::set<const core::Variant*> compiled;
  std::set<std::string> sources;
  bool used_matrices = false;
  for (const core::Request& request : conformance_requests()) {
    for (const core::Offer& offer : core::offers(request, target)) {
      if (offer.configs.empty() || (!compiled.insert(offer.variant).second && !tries_all)) continue;
      const core::Candidate candidate{offer.variant, offer.configs.front()};
      SCOPED_TRACE(candidate.text() + " on " + request.line);
      core::Plan plan = candidate.plan(*request.problem, target);
      plan.launches.insert(plan.launches.end(), plan.packing.begin(), plan.packing.end());
      for (const core::Launch& launch : plan.launches) {
        if (!sources.insert(core::binary_key(*plugin, target, launch)).second) continue;
        used_matrices |= launch.definitions(target).find("MATRIX_TYPE") != std::string::npos;
        EXPECT_NO_THROW(
            EXPECT_THAT(core::compile(*plugin, target, launch).bytes, StartsWith(kElfMark)));
      }
    }
  }
  EXPECT_GE(compiled.size(), 10U);
  EXPECT_EQ(used_matrices, !target.matrix_shapes.empty());
}

INSTANTIATE_TEST_SUITE_P(, Hiprtc,
                         testing::Values("gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1201"),
                         [](const auto& target) { return target.param; });

}  // namespace
}  // namespace tilewright
