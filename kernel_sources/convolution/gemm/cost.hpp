// Whether a compute unit has room for a product, and about how long the product takes.
#pragma once

#include "kernel_sources/convolution/gemm/product.hpp"

namespace tilewright::kernels::gemm {

bool fits(const Product& product);
/// Good for ranking the products of one source and engine, and for no more.
double cycles_of(const Product& product);

}  // namespace tilewright::kernels::gemm
