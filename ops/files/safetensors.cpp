// The format: the header's length in 8 little-endian bytes, the header in JSON, then the data.
#include <tilewright/safetensors.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <bit>
#include <set>

#include "core/tensor/element.hpp"
#include "ops/files/file.hpp"
#include "ops/syntax/refusal.hpp"

namespace tilewright {
namespace {

using nlohmann::json;
using ops::quote;
using ops::refuse;

static_assert(std::endian::native == std::endian::little);

constexpr int64_t kLengthBytes = 8;
constexpr uint64_t kMaxHeaderBytes = 100'000'000;  // the format's own limit
constexpr int kMaxNesting = 8;
constexpr const char* kMetadataKey = "__metadata__";

struct Entry {
  std::string dtype;
  std::vector<int64_t> shape;
  int64_t begin = 0;  ///< in the file
  int64_t bytes = 0;
};

std::string read_header_text(const ops::InputFile& file) {
  if (file.size() < kLengthBytes) refuse("it is truncated: it has only {} bytes", file.size());
  uint64_t length = 0;
  file.read(0, &length, kLengthBytes);
  if (length > kMaxHeaderBytes) {
    refuse("it is not a safetensors file: its header would be {} bytes long", length);
  }
  if (std::cmp_greater(length, file.size() - kLengthBytes)) {
    refuse("it is truncated: its header needs {} bytes, but the file has {}", length + kLengthBytes,
           file.size());
  }
  std::string text(length, '\0');
  file.read(kLengthBytes, text.data(), std::ssize(text));
  return text;
}

json parse_header(const std::string& text) {
  std::set<std::string> names;
  const auto watch = [&](int depth, json::parse_event_t event, const json& value) {
    if (depth > kMaxNesting) refuse("its header is nested too deeply");
    if (depth == 1 && event == json::parse_event_t::key && !names.insert(value).second) {
      refuse("it has two tensors named {}", quote(value.get<std::string>()));
    }
    return true;
  };
  json header = json::parse(text, watch, /*allow_exceptions=*/false);
  if (!header.is_object()) refuse("it is not a safetensors file: its header is no JSON object");
  return header;
}

std::vector<int64_t> sizes_in(const json& entry, const std::string& name, const char* field) {
  const auto is_size = [](const json& value) {
    return value.is_number_unsigned() && std::in_range<int64_t>(value.get<uint64_t>());
  };
  const auto list = entry.find(field);
  if (list == entry.end() || !list->is_array() ||
      !std::all_of(list->begin(), list->end(), is_size)) {
    refuse("tensor {} needs \"{}\", a list of whole numbers that are not negative", quote(name),
           field);
  }
  return list->get<std::vector<int64_t>>();
}

Entry parse_entry(const std::string& name, const json& entry, int64_t data_begin,
                  int64_t data_bytes) {
  const auto dtype = entry.find("dtype");
  if (dtype == entry.end() || !dtype->is_string())
    refuse("tensor {} has no \"dtype\"", quote(name));
  const auto offsets = sizes_in(entry, name, "data_offsets");
  if (offsets.size() != 2 || offsets[0] > offsets[1]) {
    refuse("the \"data_offsets\" of tensor {} are not a beginning and an end", quote(name));
  }
  if (offsets[1] > data_bytes) {
    refuse("it is truncated: tensor {} ends at byte {} of the data, of which there are {}",
           quote(name), offsets[1], data_bytes);
  }
  return {*dtype, sizes_in(entry, name, "shape"), data_begin + offsets[0], offsets[1] - offsets[0]};
}

std::map<std::string, std::string> parse_metadata(const json& value) {
  if (value.is_null()) return {};
  const auto is_text = [](const json& item) { return item.is_string(); };
  if (!value.is_object() || !std::all_of(value.begin(), value.end(), is_text)) {
    refuse("its \"{}\" is not a map of strings", kMetadataKey);
  }
  return value;
}

TensorSpec spec_of(const Entry& entry) {
  const auto* info = std::ranges::find(kDTypes, entry.dtype, &DTypeInfo::safetensors_name);
  if (info == std::end(kDTypes)) {
    refuse("its dtype is {}, not {}", quote(entry.dtype),
           core::dtype_names(&DTypeInfo::safetensors_name));
  }
  const auto spec = TensorSpec::contiguous(info->dtype, Dims(entry.shape));
  spec.validate();
  if (spec.span_bytes() != entry.bytes) {
    refuse("{} takes {} bytes, but its \"data_offsets\" give it {}", spec.text(), spec.span_bytes(),
           entry.bytes);
  }
  return spec;
}

Tensor contiguous_on_host(const Tensor& tensor) {
  if (tensor.spec().is_contiguous()) return tensor.to(Device());
  Tensor copy = Tensor::empty(tensor.dtype(), tensor.shape(), Device());
  copy.copy_from(tensor);
  return copy;
}

int64_t bytes_of(const Tensor& tensor) {
  return tensor.spec().elements() * size_of(tensor.dtype());
}

using NamedTensors = std::vector<std::pair<std::string, Tensor>>;

std::string header_text(const NamedTensors& tensors,
                        const std::map<std::string, std::string>& metadata) {
  json header = json::object();
  if (!metadata.empty()) header[kMetadataKey] = metadata;
  int64_t offset = 0;
  for (const auto& [name, tensor] : tensors) {
    if (!tensor.defined()) refuse("write_safetensors: tensor '{}' is not defined", name);
    if (name == kMetadataKey) refuse("write_safetensors: no tensor may be named '{}'", name);
    header[name] = {{"dtype", info_of(tensor.dtype()).safetensors_name},
                    {"shape", std::vector(tensor.shape().begin(), tensor.shape().end())},
                    {"data_offsets", {offset, offset + bytes_of(tensor)}}};
    offset += bytes_of(tensor);
  }
  std::string text = header.dump(-1, ' ', false, json::error_handler_t::replace);
  text.resize((text.size() + 7) / 8 * 8, ' ');
  return text;
}

}  // namespace

struct SafetensorsFile::Contents {
  explicit Contents(const std::string& path) : file(path) {
    ops::concerning(path, [&] {
      const std::string text = read_header_text(file);
      const int64_t data_begin = kLengthBytes + std::ssize(text);
      const json header = parse_header(text);
      for (const auto& [name, value] : header.items()) {
        if (name == kMetadataKey) {
          metadata = parse_metadata(value);
        } else {
          entries[name] = parse_entry(name, value, data_begin, file.size() - data_begin);
        }
      }
    });
  }

  ops::InputFile file;
  std::map<std::string, Entry> entries;
  std::map<std::string, std::string> metadata;
};

SafetensorsFile::SafetensorsFile(const std::string& path)
    : contents_(std::make_shared<Contents>(path)) {}

std::vector<std::string> SafetensorsFile::names() const {
  std::vector<std::string> names;
  names.reserve(contents_->entries.size());
  for (const auto& [name, entry] : contents_->entries) names.push_back(name);
  return names;
}

bool SafetensorsFile::contains(const std::string& name) const {
  return contents_->entries.contains(name);
}

Tensor SafetensorsFile::read(const std::string& name) const {
  const ops::InputFile& file = contents_->file;
  if (!contains(name)) {
    constexpr size_t kNamesShown = 20;
    auto others = names();
    if (others.size() > kNamesShown) {
      others.resize(kNamesShown);
      others.back() = "...";
    }
    std::ranges::transform(others, others.begin(), quote);
    refuse("{} has no tensor named {}; it has [{}]", file.path(), quote(name),
           fmt::join(others, ", "));
  }
  const Entry& entry = contents_->entries.at(name);
  return ops::concerning(fmt::format("{}: tensor {}", file.path(), quote(name)), [&] {
    Tensor tensor = Tensor::empty(spec_of(entry), Device());
    file.read(entry.begin, tensor.data(), entry.bytes);
    return tensor;
  });
}

const std::map<std::string, std::string>& SafetensorsFile::metadata() const {
  return contents_->metadata;
}

void write_safetensors(const std::string& path, const std::map<std::string, Tensor>& tensors,
                       const std::map<std::string, std::string>& metadata) {
  // The format allows no gaps, so only with the widest elements first is every tensor aligned.
  NamedTensors ordered(tensors.begin(), tensors.end());
  std::ranges::stable_sort(ordered, std::greater(),
                           [](const auto& named) { return size_of(named.second.dtype()); });
  const std::string header = header_text(ordered, metadata);
  const int64_t length = std::ssize(header);

  ops::OutputFile file(path);
  file.write(&length, kLengthBytes);
  file.write(header.data(), length);
  for (const auto& [name, tensor] : ordered) {
    file.write(contiguous_on_host(tensor).data(), bytes_of(tensor));
  }
  file.commit();
}

}  // namespace tilewright
