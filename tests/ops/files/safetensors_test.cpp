#include <tilewright/error.hpp>
#include <tilewright/safetensors.hpp>

#include <gmock/gmock.h>
#include <unistd.h>

#include <cstdio>
#include <fstream>
#include <iterator>

namespace tilewright {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

class Safetensors : public testing::Test {
 protected:
  void TearDown() override { std::remove(path.c_str()); }

  void store(const std::string& bytes) const { std::ofstream(path, std::ios::binary) << bytes; }

  void store(const std::string& header, const std::string& data) const {
    const uint64_t length = header.size();
    store(std::string(reinterpret_cast<const char*>(&length), 8) + header + data);
  }

  std::string stored() const {
    std::ifstream file(path, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
  }

  static Tensor counting(DType dtype, const Dims& shape) {
    constexpr float kValues[] = {0, 1, 2, 3, 4, 5};
    return Tensor::from_values(std::span(kValues, shape.product()), dtype, shape, Device());
  }

  const std::string path = testing::TempDir() + std::to_string(getpid()) + ".safetensors";
};

TEST_F(Safetensors, WritesTheFormatByteForByte) {
  write_safetensors(path, {{"a", counting(DType::boolean, {2})}, {"b", counting(DType::i32, {2})}});
  const std::string written = stored();
  store(R"({"a":{"data_offsets":[8,10],"dtype":"BOOL","shape":[2]},)"
        R"("b":{"data_offsets":[0,8],"dtype":"I32","shape":[2]}}   )",
        std::string("\0\0\0\0\1\0\0\0\0\1", 10));
  EXPECT_EQ(written, stored());
}

TEST_F(Safetensors, ReadsBackViewsScalarsAndEmptyTensors) {
  write_safetensors(path,
                    {{"transposed", counting(DType::bf16, {2, 3}).as_strided({3, 2}, {1, 3})},
                     {"scalar", counting(DType::i64, {6}).as_strided({}, {}, 5)},
                     {"empty", counting(DType::f16, {3, 0})}},
                    {{"call", "sum"}});
  const SafetensorsFile file(path);
  EXPECT_THAT(file.names(), ElementsAre("empty", "scalar", "transposed"));
  EXPECT_THAT(file.read("transposed").values(), ElementsAre(0, 3, 1, 4, 2, 5));
  EXPECT_EQ(file.read("transposed").spec().text(), "bf16[3,2]");
  EXPECT_THAT(file.read("scalar").values(), ElementsAre(5));
  EXPECT_EQ(file.read("empty").spec().text(), "f16[3,0]");
  EXPECT_EQ(file.metadata().at("call"), "sum");
}

TEST_F(Safetensors, RefusesAFileThatIsCutAnywhere) {
  write_safetensors(path, {{"x", counting(DType::f32, {6})}});
  const std::string whole = stored();
  for (size_t size = 0; size < whole.size(); ++size) {
    store(whole.substr(0, size));
    EXPECT_THAT([&] { SafetensorsFile{path}; },
                ThrowsMessage<InvalidArgument>(HasSubstr("truncated")));
  }
}

TEST_F(Safetensors, NamesWhatIsWrongWithAHeader) {
  const auto tensor = [](const std::string& dtype, const std::string& shape,
                         const std::string& offsets) {
    return R"("x":{"dtype":")" + dtype + R"(","shape":)" + shape + R"(,"data_offsets":)" + offsets +
           "}";
  };
  const std::string good = tensor("F32", "[1]", "[0,4]");
  const std::pair<std::string, std::string> cases[] = {
      {good + ",", "no JSON object"},
      {good + "," + good, "two tensors named 'x'"},
      {good + R"(,"__metadata__":{"a":1})", "map of strings"},
      {R"("x":)" + std::string(1000, '['), "nested"},
      {R"("x":7)", "dtype"},
      {R"("y":{"dtype":"F32","shape":[1],"data_offsets":[0,4]})",
       "no tensor named 'x'; it has ['y']"},
      {tensor("F64", "[1]", "[0,8]"), "'F64'"},
      {tensor("F32", "[-1]", "[0,4]"), "shape"},
      {tensor("F32", "[2]", "[0,4]"), "takes 8 bytes"},
      {tensor("F32", "[1]", "[4,0]"), "data_offsets"},
      {tensor("F32", "[4294967296,4294967296]", "[0,0]"), "tensor 'x'"},
  };
  for (const auto& [entries, cause] : cases) {
    store("{" + entries + "}", "12345678");
    EXPECT_THAT([&] { SafetensorsFile(path).read("x"); },
                ThrowsMessage<InvalidArgument>(testing::AllOf(HasSubstr(path), HasSubstr(cause))));
  }
}

TEST_F(Safetensors, KeepsTheOlderFileWhenAWriteIsRefused) {
  store("older");
  EXPECT_THROW(write_safetensors(path, {{"x", Tensor()}}), InvalidArgument);
  EXPECT_EQ(stored(), "older");
  EXPECT_THAT([&] { write_safetensors("/dev/full", {}); },
              ThrowsMessage<Error>(HasSubstr("space")));
}

}  // namespace
}  // namespace tilewright
