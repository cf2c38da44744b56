// A saved network: a safetensors file of the constants, with the graph's text in its metadata.
#include <tilewright/graph.hpp>
#include <tilewright/safetensors.hpp>

#include "graph/source.hpp"
#include "ops/syntax/refusal.hpp"

namespace tilewright {
namespace {

constexpr const char* kFormatKey = "tilewright.format";
constexpr const char* kGraphKey = "tilewright.graph";
/// New operators and parameters need no new version, since an older release refuses them by name.
constexpr const char* kFormat = "1";

}  // namespace

Graph Graph::load(const std::string& path) {
  const SafetensorsFile file(path);
  return ops::concerning(path, [&] {
    const auto format = file.metadata().find(kFormatKey);
    if (format == file.metadata().end()) {
      ops::refuse("it holds tensors, but no network; tilewright.torch.save writes one");
    }
    if (format->second != kFormat) {
      ops::refuse("it has format {}, and this release reads format {}; it needs a newer Tilewright",
                  ops::quote(format->second), kFormat);
    }
    const auto text = file.metadata().find(kGraphKey);
    if (text == file.metadata().end()) ops::refuse("its metadata lacks {}", kGraphKey);
    std::map<std::string, Tensor> constants;
    for (const std::string& name : file.names()) constants[name] = file.read(name);
    return Graph(std::make_shared<graph::Source>(
        graph::parse_source(text->second, constants, graph::Keeping::itself)));
  });
}

void Graph::save(const std::string& path) const {
  std::map<std::string, Tensor> constants;
  for (const graph::ValueInfo& value : source_->flow.values) {
    if (value.constant) constants[value.name] = value.constant->compute();
  }
  write_safetensors(path, constants, {{kFormatKey, kFormat}, {kGraphKey, text()}});
}

}  // namespace tilewright
