// Workload files: one problem a line, with comments, labels and ranges.
#pragma once

#include <tilewright/problem_line.hpp>

#include <iosfwd>
#include <span>
#include <string>
#include <vector>

namespace tilewright {

/// A problem line in which a number may be a range, as in `f16[1,80,100..3000]`. Ranges with the
/// same ends move together, and different ones give every combination, unless the operator ties
/// them to each other: then they move in step.
class TILEWRIGHT_API WorkloadLine {
 public:
  /// `place` says where the line is from. Throws InvalidArgument, which begins with it.
  WorkloadLine(std::string text, std::string place);

  /// As it was written.
  const std::string& text() const { return text_; }
  /// "resnet.txt:12"
  const std::string& place() const { return place_; }
  bool is_range() const { return problems_.size() > 1; }
  /// The problem or, of a range, the buckets: its ends and the powers of two between them.
  const std::vector<ProblemLine>& problems() const { return problems_; }
  /// What `cover_range` takes: every valid problem of the range or, of one that has more than
  /// 20,000, evenly spread runs of neighbours.
  std::vector<ProblemLine> members() const;

 private:
  std::string text_;
  std::string place_;
  std::vector<ProblemLine> problems_;
};

/// Reads UTF-8, UTF-16 or Latin-1 with any line endings. Throws InvalidArgument, giving the file,
/// the line and the cause for each of the first bad lines.
TILEWRIGHT_API std::vector<WorkloadLine> read_workload(const std::string& path);
/// `name` stands for the file in messages.
TILEWRIGHT_API std::vector<WorkloadLine> read_workload(std::istream& text, const std::string& name);

/// The comment that TILEWRIGHT_CAPTURE writes for a call of an application's own kernel.
struct OwnKernelLine {
  std::string text;  ///< without the #
  std::string place;
};

struct CapturedWorkload {
  std::vector<WorkloadLine> lines;
  std::vector<OwnKernelLine> own_kernels;
};

/// Like `read_workload`, with the own kernels too.
TILEWRIGHT_API CapturedWorkload read_capture(const std::string& path);
TILEWRIGHT_API CapturedWorkload read_capture(std::istream& text, const std::string& name);

/// What `tune` and `preload` take: the problems of all the lines, in order.
TILEWRIGHT_API std::vector<ProblemLine> problems_of(std::span<const WorkloadLine> workload);

}  // namespace tilewright
