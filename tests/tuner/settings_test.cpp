#include <gmock/gmock.h>

#include <tilewright/error.hpp>
#include <tilewright/runtime.hpp>

#include <cstdlib>
#include <map>
#include <optional>

namespace tilewright {
namespace {

class SettingsTest : public testing::Test {
 protected:
  SettingsTest() {
    for (const char* name : {"TILEWRIGHT_TUNING", "TILEWRIGHT_CACHE", "TILEWRIGHT_CACHE_READONLY",
                             "XDG_CACHE_HOME", "HOME"}) {
      const char* value = std::getenv(name);
      saved_[name] = value ? std::optional<std::string>(value) : std::nullopt;
      unsetenv(name);
    }
  }
  ~SettingsTest() override {
    for (const auto& [name, value] : saved_) {
      value ? setenv(name.c_str(), value->c_str(), 1) : unsetenv(name.c_str());
    }
  }
  static Settings after(const char* name, const char* value) {
    setenv(name, value, 1);
    return Settings::from_environment();
  }

 private:
  std::map<std::string, std::optional<std::string>> saved_;
};

TEST_F(SettingsTest, TheCacheIsWhereTheMostSpecificVariableSays) {
  EXPECT_EQ(Settings::from_environment().cache_path, "");
  EXPECT_EQ(after("HOME", "/h").cache_path, "/h/.cache/tilewright/cache.sqlite");
  EXPECT_EQ(after("XDG_CACHE_HOME", "relative").cache_path, "/h/.cache/tilewright/cache.sqlite");
  EXPECT_EQ(after("XDG_CACHE_HOME", "/x").cache_path, "/x/tilewright/cache.sqlite");
  EXPECT_EQ(after("TILEWRIGHT_CACHE", "mine").cache_path, "mine");
  EXPECT_THAT(after("TILEWRIGHT_CACHE_READONLY", ":a::b c").readonly_caches,
              testing::ElementsAre("a", "b c"));
}

TEST_F(SettingsTest, ModesHaveTheirNames) {
  EXPECT_EQ(after("TILEWRIGHT_TUNING", "").tuning, TuningMode::first_call);
  EXPECT_EQ(after("TILEWRIGHT_TUNING", "first-call").tuning, TuningMode::first_call);
  EXPECT_EQ(after("TILEWRIGHT_TUNING", "background").tuning, TuningMode::background);
  EXPECT_EQ(after("TILEWRIGHT_TUNING", "off").tuning, TuningMode::off);
  EXPECT_EQ(after("TILEWRIGHT_TUNING", "cache-only").tuning, TuningMode::cache_only);
  EXPECT_THROW(after("TILEWRIGHT_TUNING", "never"), InvalidArgument);
}

TEST_F(SettingsTest, LimitsThatMakeNoSenseAreRefused) {
  EXPECT_THROW(Runtime({.budget_seconds = -1}), InvalidArgument);
  EXPECT_THROW(Runtime({.background_share = 0}), InvalidArgument);
  EXPECT_THROW(Runtime({.background_memory_bytes = -1}), InvalidArgument);
  EXPECT_THROW(Runtime({.loaded_problems = 0}), InvalidArgument);
}

}  // namespace
}  // namespace tilewright
