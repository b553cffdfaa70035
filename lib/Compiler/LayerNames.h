//===- LayerNames.h - The layers that names belong to ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_COMPILER_LAYERNAMES_H
#define PARALLELDEVICE_LIB_COMPILER_LAYERNAMES_H

#include "mlir/IR/Operation.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/StringSet.h"

namespace mlir::pdev {

/// A framework names an op by the scopes around it, as in `block/dense/MatMul`.
/// Not every scope is a layer: gradients and composite ops open their own. The
/// paths of the weights tell which are.
class LayerNames {
public:
  LayerNames() = default;
  /// Learns the scopes from the ops in `root`.
  explicit LayerNames(Operation *root);

  /// Returns the weight's layer. The empty string is the whole function.
  std::string addWeight(StringRef path);
  /// For an op with this name, once all weights have been added.
  std::string find(StringRef name) const;

private:
  /// By each of their endings, since a weight's path may leave out the model.
  llvm::StringMap<std::string> scopes;
  /// The scopes with weights, and those around them.
  llvm::StringSet<> owners, ancestors;
};

/// The scope around a name, or the empty string.
inline StringRef getScope(StringRef name) {
  return name.contains('/') ? name.rsplit('/').first : "";
}

} // namespace mlir::pdev

#endif // PARALLELDEVICE_LIB_COMPILER_LAYERNAMES_H
