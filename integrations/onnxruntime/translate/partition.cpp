#include "integrations/onnxruntime/translate/partition.hpp"

#include <algorithm>

#include "integrations/onnxruntime/translate/translator.hpp"

namespace tilewright::onnx {
namespace {

using Groups = std::map<int, std::vector<size_t>>;
using Reasons = std::map<size_t, std::string>;

// A node's stage is the most times that a path to it passes from a served node to an unserved one.
// No path leaves a stage's served nodes and comes back to them, so each stage can be one node.
Groups group_by_stage(const Analysis& analysis, const Reasons& unserved) {
  const std::vector<Node>& nodes = analysis.model.nodes;
  Groups groups;
  std::vector<int> stages(nodes.size());
  for (size_t place = 0; place < nodes.size(); ++place) {
    const bool is_served = !unserved.contains(place);
    if (is_served) groups[stages[place]].push_back(place);
    for (const std::string& name : nodes[place].outputs) {
      const auto readers = analysis.readers.find(name);
      if (readers == analysis.readers.end()) continue;
      for (const size_t reader : readers->second) {
        const bool leaves = is_served && unserved.contains(reader);
        stages[reader] = std::max(stages[reader], stages[place] + (leaves ? 1 : 0));
      }
    }
  }
  return groups;
}

}  // namespace

// At first all nodes are one group. A node may fail only once it is cut off from the shape
// arithmetic that it needs, so the groups are made again until all of theirs translate.
Partitioning partition(const Model& model, Precision precision) {
  Analysis analysis(model);
  Partitioning result;
  Groups groups;
  std::map<int, Translator> translators;
  for (size_t known = SIZE_MAX; known != result.unserved.size();) {
    known = result.unserved.size();
    groups = group_by_stage(analysis, result.unserved);
    translators.clear();
    for (const auto& [stage, places] : groups) {
      Translator& translator = translators.try_emplace(stage, analysis, precision).first->second;
      for (const size_t place : places) {
        try {
          translator.add(model.nodes[place]);
        } catch (const InvalidArgument& reason) {
          result.unserved[place] = reason.what();
        }
      }
    }
  }
  for (const auto& [stage, places] : groups) {
    try {
      result.partitions.push_back(translators.at(stage).finish(places));
    } catch (const InvalidArgument& reason) {
      for (const size_t place : places) result.unserved[place] = reason.what();
    }
  }
  return result;
}

}  // namespace tilewright::onnx
