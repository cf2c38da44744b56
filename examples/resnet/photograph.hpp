#pragma once

#include <tilewright/tilewright.hpp>

/// A JPEG file's central square as the network takes it: f16 [1, 3, 224, 224], channels-last.
tilewright::Tensor load_photograph(const std::string& path, tilewright::Device device);
