// Matrix products and attention.
#include <cmath>

#include "integrations/onnxruntime/translate/call.hpp"

namespace tilewright::onnx {
namespace {

Value linear(const Value& input, const Value& weight) {
  Builder& builder = *input.builder;
  return builder.call(
      {"linear", {{"input", input}, {"weight", weight}}, {{"allow_tf32", builder.allows_tf32()}}},
      part(input.shape, 0, -1) + Shape{weight.shape[0]});
}

Value matmul(const Value& a, const Value& b) {
  require(a.rank() > 0 && b.rank() > 0, "an input is a scalar");
  Builder& builder = *a.builder;
  Shape shape = broadcast(part(a.shape, 0, -2), part(b.shape, 0, -2));
  if (a.rank() > 1) shape.push_back(a.shape.end()[-2]);
  if (b.rank() > 1) shape.push_back(b.shape.back());
  return builder.call(
      {"matmul", {{"input", a}, {"other", b}}, {{"allow_tf32", builder.allows_tf32()}}}, shape);
}

Value scaled(const Value& x, double factor) {
  return factor == 1 ? x : compute("mul", {x, number_for(x, factor)});
}

// Exporters write a linear layer as a product with its transposed weight.
Results matrix_product(Call& call) {
  const Value a = call.floating(0), b = call.input(1);
  return {b.is_constant && b.rank() == 2 && a.rank() > 0 ? linear(a, transpose(b)) : matmul(a, b)};
}

Results gemm(Call& call) {
  const Value a = call.floating(0, 2), b = call.input(1, 2);
  require(a.rank() == 2 && b.rank() == 2, "its inputs are not matrices");
  call.ignore("broadcast");
  call.ignore(2);
  const Value product =
      scaled(linear(call.flag("transA") ? transpose(a) : a, call.flag("transB") ? b : transpose(b)),
             call.real("alpha", 1));
  const double beta = call.real("beta", 1);
  if (!call.has(2) || beta == 0) return {product};
  return {compute("add", {product, scaled(call.input(2), beta)})};
}

// [batch, heads, sequence, width]
Value by_heads(Call& call, size_t place, const std::string& attribute) {
  Value x = call.floating(place);
  const int64_t heads = call.integer(attribute, 0);
  if (x.rank() == 4) return x;
  require(x.rank() == 3 && heads > 0, "it does not say how many heads there are");
  return permute(reshape(x, {x.shape[0], x.shape[1], heads, x.shape[2] / heads}), {0, 2, 1, 3});
}

Value with_repeated_heads(const Value& x, const Size& heads) {
  if (x.shape[1] == heads) return x;
  const Shape front = part(x.shape, 0, 2), back = part(x.shape, 2);
  const Value copies =
      expand(reshape(x, front + Shape{1} + back), front + Shape{heads / x.shape[1]} + back);
  return reshape(copies, Shape{x.shape[0], heads} + back);
}

Results attention(Call& call) {
  Builder& builder = call.builder;
  call.ignore("qk_matmul_output_mode");
  require(call.real("softcap", 0) == 0, "it has a softcap");
  const Value query = by_heads(call, 0, "q_num_heads");
  const Value key = with_repeated_heads(by_heads(call, 1, "kv_num_heads"), query.shape[1]);
  const Value value = with_repeated_heads(by_heads(call, 2, "kv_num_heads"), query.shape[1]);
  require(value.dtype == query.dtype, "its values have a dtype of their own");
  const std::optional<double> scale = call.find<double>("scale");
  const std::optional<int64_t> width = query.shape[3].number();
  require(scale || width, "its scale depends on a free extent");

  Value scores = scaled(matmul(query, transpose(key)), scale ? *scale : 1 / std::sqrt(*width));
  if (call.has(3)) {
    const Value mask = call.input(3);
    const Size &given = mask.shape[mask.axis(-1)], &keys = key.shape[2];
    require(given == keys || (!given.number() && !keys.number()), "its mask may be too short");
    scores = mask.dtype == DType::boolean ? elementwise("where($1,$0,-inf)", {scores, mask})
                                          : compute("add", {scores, mask});
  }
  if (call.flag("is_causal")) {
    const Value rows = reshape(builder.arange(query.shape[2]), {query.shape[2], 1});
    scores = elementwise("where(le($1,$2),$0,-inf)", {scores, builder.arange(key.shape[2]), rows});
  }
  Value result =
      matmul(builder.call({"softmax", {{"input", scores}}, {{"dim", -1}}}, scores.shape), value);
  if (call.has(3)) {  // a query that may see no key gives zeros
    const Value top = builder.call({"amax", {{"input", scores}}, {{"dim", -1}, {"keepdim", true}}},
                                   part(scores.shape, 0, -1) + Shape{1});
    result = elementwise("where(eq($1,-inf),0.0,$0)", {result, top});
  }
  if (call.input(0).rank() == 4) return {result};
  const Shape& shape = result.shape;
  return {reshape(permute(result, {0, 2, 1, 3}), {shape[0], shape[2], shape[1] * shape[3]})};
}

}  // namespace

Rules product_rules() {
  return {{"MatMul", matrix_product}, {"Gemm", gemm}, {"Attention", attention}};
}

}  // namespace tilewright::onnx
