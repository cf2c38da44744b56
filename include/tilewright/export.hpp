#pragma once

#define TILEWRIGHT_API __attribute__((visibility("default")))
