//===- Layers.h - The layers of a forward and backward pass ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_TRANSFORMS_PIPELINING_LAYERS_H
#define PARALLELDEVICE_LIB_TRANSFORMS_PIPELINING_LAYERS_H

#include "Pipelining/Dataflow.h"
#include "llvm/ADT/SetVector.h"

namespace mlir::pdev::pipelining {

/// The ops around a use of a weight, with their gradients.
struct Layer {
  Value weight;
  /// The stage that the user has chosen.
  std::optional<int64_t> request;
  /// For one microbatch on one device.
  double seconds = 0;
  /// Of the weight and its state, and of what the forward pass keeps for the
  /// backward pass.
  double weightBytes = 0, keptBytes = 0;
  /// What a stage that starts here exchanges with those before it.
  double crossingBytes = 0;
};

struct Place {
  int64_t index;
  bool isBackward;
};

struct Layers {
  std::vector<Layer> layers;
  /// An op that depends on no weight has none, and goes with its users.
  DenseMap<Operation *, Place> places;
};

/// `ops` are those that work on the batch, in order, without the copied ones.
/// `batch` are further values that count as their data.
///
/// Values go only to later layers in the forward pass, and only to earlier ones
/// in the backward pass. So any consecutive layers can be a stage.
FailureOr<Layers> findLayers(const Dataflow &flow,
                             const SetVector<Operation *> &ops,
                             ValueRange batch);

/// The stage of each layer, such that the busiest has the least to do. It tries
/// to keep each within `memoryLimit`, unless that is 0.
SmallVector<int64_t> balanceStages(ArrayRef<Layer> layers, int64_t numStages,
                                   int64_t numMicrobatches, double memoryLimit);

} // namespace mlir::pdev::pipelining

#endif // PARALLELDEVICE_LIB_TRANSFORMS_PIPELINING_LAYERS_H
