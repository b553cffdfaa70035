//===- Resampling.cpp - The weights by which images are resized -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Positions are computed in f32 and in TensorFlow's order, because their
// rounding decides which elements are read.
//
//===----------------------------------------------------------------------===//

#include "Resampling.h"

#include "llvm/ADT/Sequence.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

using namespace mlir::pdev;
using namespace mlir::pdev::tf;

float Grid::getScale() const {
  int64_t corner = alignsCorners && to > 1 ? 1 : 0;
  return static_cast<float>(from - corner) / static_cast<float>(to - corner);
}

/// Stored, so that no compiler fuses the product with the sum that follows.
static float multiplyAlone(float x, float y) {
  volatile float product = x * y;
  return product;
}

static float getCenter(int64_t position) {
  return static_cast<float>(position) + 0.5f;
}

float Grid::locate(int64_t position) const {
  if (hasHalfPixelCenters)
    return multiplyAlone(getCenter(position), getScale()) - 0.5f;
  return multiplyAlone(static_cast<float>(position), getScale());
}

int64_t Grid::clamp(float index) const {
  return static_cast<int64_t>(
      std::clamp(index, 0.0f, static_cast<float>(from - 1)));
}

/// Weights that add up to almost nothing are dropped.
static Taps normalize(Taps taps) {
  float total = 0;
  for (const Tap &tap : taps)
    total += tap.weight;
  if (std::abs(total) < 1000 * std::numeric_limits<float>::min())
    return {};
  for (Tap &tap : taps)
    tap.weight /= total;
  return taps;
}

Taps tf::sampleNearest(const Grid &grid, int64_t position) {
  float at = grid.hasHalfPixelCenters ? getCenter(position) * grid.getScale()
                                      : grid.locate(position);
  return {
      {grid.clamp(grid.alignsCorners ? std::round(at) : std::floor(at)), 1}};
}

Taps tf::sampleLinear(const Grid &grid, int64_t position) {
  float at = grid.locate(position), fraction = at - std::floor(at);
  int64_t below = grid.clamp(std::floor(at)), above = grid.clamp(std::ceil(at));
  if (below == above)
    return {{below, 1}};
  return {{below, 1 - fraction}, {above, fraction}};
}

/// Keys's cubic, whose slope at a distance of 1 is `a`.
static float weighCubic(float x, float a) {
  if (x >= 2)
    return 0;
  return x > 1 ? ((a * x - 5 * a) * x + 8 * a) * x - 4 * a
               : ((a + 2) * x - (a + 3)) * x * x + 1;
}

Taps tf::sampleCubic(const Grid &grid, int64_t position) {
  // TensorFlow looks the weights up in a table with this many steps.
  constexpr float steps = 1024;
  float at = grid.locate(position), base = std::floor(at);
  float fraction = std::rint((at - base) * steps) / steps;
  Taps taps;
  for (float offset : {-1.0f, 0.0f, 1.0f, 2.0f}) {
    int64_t index = grid.clamp(base + offset);
    float distance = std::abs(offset - fraction);
    if (!grid.hasHalfPixelCenters)
      taps.push_back({index, weighCubic(distance, -0.75f)});
    else if (static_cast<float>(index) == base + offset)
      taps.push_back({index, weighCubic(distance, -0.5f)});
  }
  return grid.hasHalfPixelCenters ? normalize(taps) : taps;
}

Taps tf::sampleArea(const Grid &grid, int64_t position) {
  float start = grid.locate(position), end = grid.locate(position + 1);
  Taps taps;
  for (int64_t index : llvm::seq(static_cast<int64_t>(std::floor(start)),
                                 static_cast<int64_t>(std::ceil(end)))) {
    auto left = static_cast<float>(index);
    float overlap = left < start && left + 1 > end
                        ? grid.getScale()
                        : std::min(left + 1, end) - std::max(left, start);
    taps.push_back({grid.clamp(left), overlap / grid.getScale()});
  }
  return taps;
}

template <int Radius>
static float weighLanczos(float x) {
  if (x > Radius)
    return 0;
  if (x <= 1e-3f)
    return 1;
  float angle = std::numbers::pi_v<float> * x;
  return Radius * std::sin(angle) * std::sin(angle / Radius) / (angle * angle);
}

static float weighMitchell(float x) {
  if (x >= 2)
    return 0;
  return x >= 1 ? ((-7.0f / 18 * x + 2) * x - 10.0f / 3) * x + 16.0f / 9
                : (7.0f / 6 * x - 2) * x * x + 8.0f / 9;
}

static float weighBox(float x) {
  if (x == 0.5f)
    return 0.5f;
  return x < 0.5f ? 1 : 0;
}

llvm::ArrayRef<SamplingKernel> tf::getSamplingKernels() {
  static const SamplingKernel kernels[] = {
      {"lanczos3", 3, weighLanczos<3>},
      {"lanczos1", 1, weighLanczos<1>},
      {"lanczos5", 5, weighLanczos<5>},
      {"gaussian", 1.5f,
       [](float x) { return x < 1.5f ? std::exp(-2 * x * x) : 0; }},
      {"box", 1, weighBox},
      {"triangle", 1, [](float x) { return std::max(1 - x, 0.0f); }},
      {"keyscubic", 2, [](float x) { return weighCubic(x, -0.5f); }},
      {"mitchellcubic", 2, weighMitchell}};
  return kernels;
}

Taps tf::sampleKernel(const SamplingKernel &kernel, const Transform &transform,
                      int64_t from, int64_t position) {
  float step = 1 / transform.scale;
  float width = transform.antialiases ? std::max(step, 1.0f) : 1;
  float at = multiplyAlone(getCenter(position), step) -
             multiplyAlone(step, transform.translation);
  if (std::isnan(at) || at < 0 || at > static_cast<float>(from))
    return {};
  Grid source{from, from, false, false};
  float reach = multiplyAlone(kernel.radius, width);
  Taps taps;
  for (int64_t index = source.clamp(std::ceil(at - reach - 0.5f));
       index <= source.clamp(std::floor(at + reach - 0.5f)); ++index)
    taps.push_back(
        {index, kernel.weigh(std::abs((getCenter(index) - at) * (1 / width)))});
  return normalize(taps);
}
