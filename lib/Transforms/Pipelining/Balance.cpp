//===- Balance.cpp - Consecutive layers for each stage --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Pipelining/Layers.h"
#include "Sharding/CostModel.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::pipelining;
using namespace mlir::pdev::sharding;

/// Time decides, until a stage has this many times its share of the memory.
constexpr double memorySlack = 1.5;

namespace {

/// The figures of the layers before some layer.
struct Totals {
  double seconds = 0, weightBytes = 0, keptBytes = 0;
};

/// Less is better. The sum of squares evens out the stages below the busiest.
struct Score {
  auto operator<=>(const Score &) const = default;

  int64_t numEmpty = 0;
  double mostLoad = 0, squares = 0;
};

} // namespace

SmallVector<int64_t> pipelining::balanceStages(ArrayRef<Layer> layers,
                                               int64_t numStages,
                                               int64_t numMicrobatches,
                                               double memoryLimit) {
  std::vector<Totals> before(1);
  for (const Layer &layer : layers) {
    Totals next = before.back();
    // The update reads and writes the weight's state, once in a step.
    next.seconds += layer.seconds + 2 * layer.weightBytes /
                                        memoryBytesPerSecond /
                                        static_cast<double>(numMicrobatches);
    next.weightBytes += layer.weightBytes;
    next.keptBytes += layer.keptBytes;
    before.push_back(next);
  }
  auto getBytes = [&](int64_t stage, size_t begin, size_t end) {
    return before[end].weightBytes - before[begin].weightBytes +
           static_cast<double>(std::min(numStages - stage, numMicrobatches)) *
               (before[end].keptBytes - before[begin].keptBytes);
  };
  auto getCrossing = [&](size_t border) {
    return border == 0 || border == layers.size()
               ? 0
               : layers[border].crossingBytes / linkBytesPerSecond;
  };
  double allSeconds = std::max(before.back().seconds, 1e-12),
         allBytes = std::max(getBytes(numStages / 2, 0, layers.size()), 1.0);
  auto getLoad = [&](int64_t stage, size_t begin, size_t end) {
    double seconds = before[end].seconds - before[begin].seconds +
                     getCrossing(begin) + getCrossing(end),
           bytes = getBytes(stage, begin, end);
    return std::max(seconds / allSeconds, bytes / allBytes / memorySlack) +
           (memoryLimit > 0 && bytes > memoryLimit ? 1 + bytes / allBytes : 0);
  };

  // By stage and end: the best way to have the layers so far, and where that
  // stage then begins.
  using Choice = std::optional<std::pair<Score, size_t>>;
  std::vector best(numStages + 1, std::vector<Choice>(layers.size() + 1));
  best[0][0] = {{}, 0};
  for (int64_t stage : llvm::seq(numStages)) {
    for (size_t end = 0; end <= layers.size(); ++end) {
      Choice &choice = best[stage + 1][end];
      for (size_t begin = end + 1; begin-- > 0;) {
        if (begin < end && layers[begin].request.value_or(stage) != stage)
          break;
        if (!best[stage][begin])
          continue;
        Score score = best[stage][begin]->first;
        double load = begin == end ? 0 : getLoad(stage, begin, end);
        score = {score.numEmpty + (begin == end ? 1 : 0),
                 std::max(score.mostLoad, load), score.squares + load * load};
        if (!choice || score < choice->first)
          choice = {score, begin};
        // A longer stage would only be busier.
        if (choice->first.numEmpty == 0 &&
            before[end].seconds - before[begin].seconds >
                choice->first.mostLoad * allSeconds)
          break;
      }
    }
  }

  SmallVector<int64_t> stages(layers.size());
  size_t end = layers.size();
  for (int64_t stage : llvm::reverse(llvm::seq(numStages)))
    for (size_t begin = best[stage + 1][end]->second; end > begin;)
      stages[--end] = stage;
  return stages;
}
