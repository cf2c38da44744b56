// The file of the option `workload`: the problems that a session runs, and the nodes that it
// leaves.
#pragma once

#include <tilewright/network.hpp>

#include <fstream>
#include <mutex>
#include <string>

namespace tilewright::onnx {

/// Every function throws Error if the file cannot be written.
class WorkloadFile {
 public:
  explicit WorkloadFile(std::string path);

  void add(const NetworkPlan& plan);
  void add_comment(const std::string& text);

 private:
  void write(std::string line);

  std::string path_;
  std::mutex mutex_;
  std::ofstream file_;
};

}  // namespace tilewright::onnx
