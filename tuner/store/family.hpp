#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tilewright::tuner {

/// A canonical line, split so that problems which differ only in their numbers can be compared.
struct FamilyMember {
  static FamilyMember of(std::string_view line);

  /// Whether their first tensors differ in exactly one extent and the items after those, such as
  /// two filters, in none. So do the calls of one layer whose batch or length varies.
  bool is_resized(const FamilyMember& other) const;

  std::string family;  ///< "softmax input=f16[#,#] dim=#"
  std::vector<int64_t> numbers;
};

/// The sum of the logarithms of the numbers' ratios; infinite between lists of different lengths.
double distance(const std::vector<int64_t>& a, const std::vector<int64_t>& b);

/// Lines of one family, among which the nearest is found without visiting them all.
class FamilyIndex {
 public:
  bool empty() const { return lines_.empty(); }
  void add(const std::string& line);
  /// Of two that are as near, the first in the alphabet.
  std::optional<std::string> nearest(const std::vector<int64_t>& numbers) const;

 private:
  /// By their distance from all zeros. Two lines are at least as far apart as those differ.
  std::map<std::pair<double, std::string>, std::vector<int64_t>> lines_;
};

}  // namespace tilewright::tuner
