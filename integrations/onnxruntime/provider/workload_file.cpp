#include "integrations/onnxruntime/provider/workload_file.hpp"

#include <tilewright/error.hpp>

#include <algorithm>
#include <utility>

namespace tilewright::onnx {

WorkloadFile::WorkloadFile(std::string path) : path_(std::move(path)), file_(path_, std::ios::app) {
  if (!file_) throw Error("cannot open " + path_);
}

void WorkloadFile::add(const NetworkPlan& plan) {
  for (const NetworkPlan::Step& step : plan.steps_to_tune()) {
    if (!step.problem) continue;
    write(step.problem->text() + (step.nodes.empty() ? "" : "  # " + step.nodes[0]));
  }
}

void WorkloadFile::add_comment(const std::string& text) { write("# " + text); }

void WorkloadFile::write(std::string line) {
  // A node's name may hold anything.
  std::ranges::replace_if(line, [](unsigned char c) { return c < ' '; }, ' ');
  const std::lock_guard lock(mutex_);
  if (!(file_ << line << '\n' << std::flush)) throw Error("cannot write " + path_);
}

}  // namespace tilewright::onnx
