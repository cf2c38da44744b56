// The graph's text, its file, and what is refused before anything is compiled.
#include <filesystem>

#include "tests/graph/support.hpp"
#include "tests/support/temporary_folder.hpp"

namespace tilewright::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

// Format 1. Files that hold such a text have to load in every later release.
constexpr std::string_view kFormat1 = R"(input %image f16[2,4,6,6]:channels_last free=0,2
constant %Stem.weight
%stem = conv2d input=%image weight=%Stem.weight padding=1
%most, %at = max_pool2d_with_indices input=%stem kernel_size=%image[3]/3
%left = slice input=%most dim=-1 end=1
%both = concat inputs=%most,%left dim=3
%turned = permute input=%both dims=0,2,1,3
%flat = reshape input=%turned shape=(%image[0]+1)*1-1,-1
%wide = expand input=%flat shape=5,-1,-1
output y %wide
output at %at
)";

TEST(GraphText, IsWrittenAsItIsReadAndSurvivesAFile) {
  const TemporaryFolder folder;
  graph_of(std::string(kFormat1).erase(kFormat1.find("constant"), 22),
           {{"Stem.weight", {8, 4, 3, 3}}})
      .save(folder / "net.safetensors");
  const Network network = Network::load(folder / "net.safetensors");
  EXPECT_EQ(network.graph().text(), kFormat1);
  const TensorSpec input = TensorSpec::contiguous(DType::f16, {7, 4, 10, 6});
  EXPECT_THAT(network.output_specs({&input, 1}),
              ElementsAre(TensorSpec::contiguous(DType::f16, {5, 7, 160}),
                          TensorSpec::contiguous(DType::i64, {7, 8, 5, 3})));
}

TEST(GraphText, TakesLinesInAnyOrderWithCommentsAndCarriageReturns) {
  EXPECT_THAT(lines_of(graph_of("output y %y\r\n\r\n%y=softmax  input=%a dim=0 # last\r\n"
                                "\t%a = cumsum input=%x\r\ninput %x f32[3]")),
              ElementsAre("cumsum input=f32[3]", "softmax input=f32[3] dim=-1"));
}

TEST(GraphText, NamesTheNodeAndTheCauseOfEachFault) {
  const std::pair<const char*, const char*> faults[] = {
      {"%y = softmox input=%x", "did you mean 'softmax'"},
      {"%y = softmax input=%z dim=0", "no value called 'z'"},
      {"%y = softmax input=%x dim=7", "dim"},
      {"%y = softmax input=f16[2] dim=%x[0]-2", "has to be a value"},
      {"%y = softmax input=%x dim=0 target=cuda", "one device"},
      {"%y = cumsum input=%z\n%z = cumsum input=%y", "cycle"},
      {"%y = reshape input=%x shape=%y[0]", "cycle"},
      {"%y = reshape input=%x shape=5,-1", "cannot be made from [2,6]"},
      {"%y = reshape input=%x shape=%x[2]", "axis that the value lacks"},
      {"%y = reshape input=%x shape=%x[0]/0", "not positive"},
      {"%y = reshape input=%x shape=9000000000000000000*2", "overflows"},
      {"%y = reshape input=%x", "needs shape="},
      {"%y = permute input=%x dims=1,1", "each of 2 axes once"},
      {"%y = expand input=%x shape=4,6", "cannot be expanded"},
      {"%y = slice input=%x dim=0 step=0", "positive"},
      {"%z = sum input=%x\n%y = concat inputs=%x,%z dim=0", "cannot be joined"},
      {"%y = reshape input=%x shape=min(12)", "second argument"},
      {"%y = sizes values=1 input=%x", "takes values=, and nothing else"},
      {"%y = arange end=2,3", "one integer"},
      {"%y, %z = cumsum input=%x", "has 1 outputs"},
  };
  for (const auto& [nodes, cause] : faults) {
    const std::string text = std::string("input %x f16[2,6]\noutput y %y\n") + nodes;
    EXPECT_THAT(refusal_of([&] { Network(graph_of(text)); }),
                AllOf(HasSubstr("%y"), HasSubstr(cause)))
        << nodes;
  }
  EXPECT_THAT(refusal_of([] { graph_of("input %x f16[2]\nconstant %w"); }),
              HasSubstr("line 2: there is no tensor for '%w'"));
  EXPECT_THAT(refusal_of([] { graph_of("input %x f16[2]\ninput %x f16[2]"); }),
              HasSubstr("two values called %x"));
}

TEST(GraphText, MakesTensorsOfEachCallsExtents) {
  const Network network(
      graph_of("input %x f32[1] free=0\noutput n %n\noutput r %r\n"
               "%n = sizes values=min(%x[0],3),-7,max(%x[0]-4,0)*2\n"
               "%r = arange end=%x[0]-3"));
  const auto call = [&](int64_t extent) {
    const Tensor x = Tensor::empty(DType::f32, {extent}, Device());
    const std::vector<Tensor> outputs = network.call({&x, 1});
    return std::pair(outputs[0].values(), outputs[1].values());
  };
  EXPECT_THAT(call(2), testing::Pair(ElementsAre(2, -7, 0), ElementsAre()));
  EXPECT_THAT(call(6), testing::Pair(ElementsAre(3, -7, 4), ElementsAre(0, 1, 2)));
}

TEST(GraphText, NoNameReachesAProblemLine) {
  EXPECT_THAT(lines_of(graph_of("input %first f16[4]\noutput last %y\n"
                                "%y = elementwise expression=exp(secret) secret=%first")),
              ElementsAre("elementwise a=f16[4] expression=exp(a)"));
}

TEST(GraphFile, OneThatIsNewerTruncatedOrNoNetworkIsRefused) {
  const TemporaryFolder folder;
  const std::string path = folder / "net.safetensors";
  const auto refusal = [&] { return refusal_of([&] { Graph::load(path); }); };
  write_safetensors(path, {}, {{"tilewright.format", "2"}});
  EXPECT_THAT(refusal(), HasSubstr("needs a newer Tilewright"));
  write_safetensors(path, {});
  EXPECT_THAT(refusal(), HasSubstr("no network"));
  graph_of("input %x f16[2]\noutput y %w", {{"w", {64}}}).save(path);
  std::filesystem::resize_file(path, std::filesystem::file_size(path) - 1);
  EXPECT_THAT(refusal(), HasSubstr(path));
}

TEST(GraphBuilder, RefusesAValueOfAnotherGraph) {
  const Value a = Graph().input("a", DType::f32, {2});
  const Value b = Graph().input("b", DType::f32, {2});
  EXPECT_THAT(refusal_of([&] { return a + b; }), HasSubstr("another graph"));
}

}  // namespace
}  // namespace tilewright::test
