// All of the public API.
#pragma once

#include <tilewright/cache.hpp>
#include <tilewright/device.hpp>
#include <tilewright/elementwise.hpp>
#include <tilewright/error.hpp>
#include <tilewright/expanded_conv.hpp>
#include <tilewright/files.hpp>
#include <tilewright/gradients.hpp>
#include <tilewright/graph.hpp>
#include <tilewright/log.hpp>
#include <tilewright/matmul.hpp>
#include <tilewright/network.hpp>
#include <tilewright/normalization.hpp>
#include <tilewright/operator.hpp>
#include <tilewright/operators.hpp>
#include <tilewright/own_kernel.hpp>
#include <tilewright/problem_line.hpp>
#include <tilewright/runtime.hpp>
#include <tilewright/safetensors.hpp>
#include <tilewright/squeeze_excite.hpp>
#include <tilewright/tensor.hpp>
#include <tilewright/tuning.hpp>
#include <tilewright/workload.hpp>
