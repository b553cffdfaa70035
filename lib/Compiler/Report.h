//===- Report.h - What a compiled program costs ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_COMPILER_REPORT_H
#define PARALLELDEVICE_LIB_COMPILER_REPORT_H

#include "LayerNames.h"
#include "ParallelDevice/Dialect/Mesh.h"
#include "ParallelDevice/Support/Pdx.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::pdev {

struct Report {
  struct Collective {
    double getTotalBytes() const {
      return static_cast<double>(bytes) * static_cast<double>(runs.value_or(1));
    }

    std::string kind;
    std::vector<std::string> axes;
    /// The larger of what a device gives and gets; for a fetch, what it takes
    /// from others.
    int64_t bytes;
    /// In one call, unless that depends on the inputs.
    std::optional<int64_t> runs;
    std::string location, cause;
    /// The name of the op that needs it, and the user's layout that led to it.
    /// Either may be empty.
    std::string op = {}, origin = {};
  };

  struct Value {
    std::string type, layout;
    /// What each device of the mesh holds, if they hold pieces of one tensor.
    std::vector<SmallVector<pd::Interval>> pieces;
    std::string name = {};
    /// Set for a variable.
    std::optional<std::string> layer = {};
    int64_t bytes = 0;
  };

  /// Its figures include those of the layers inside it.
  struct Layer {
    /// Empty for the whole function.
    std::string name;
    /// On the first device.
    double flops = 0, movedBytes = 0, weightBytes = 0;
    /// Indices into `layers` and `arguments`.
    std::vector<size_t> children = {}, variables = {};
  };

  // Each of these reads the module at one point of the pipeline.

  /// After the import, while only the user's layouts are there.
  void addGivenLayouts(ModuleOp module);
  /// After distribution, while collectives still name their axes.
  void addTraffic(ModuleOp module);
  /// After outlining.
  void addWork(ModuleOp module);

  std::vector<const Collective *> getCostliestFirst() const;

  std::string toText() const;
  std::string toJson() const;
  /// One page, without scripts or links.
  std::string toHtml() const;

  std::string function;
  /// Of the first mesh, if there is one.
  std::vector<std::pair<std::string, int64_t>> axes;
  std::vector<std::string> meshDevices;
  std::vector<Value> arguments, results;
  std::vector<Collective> collectives;
  /// These have an entry for each device of the executable.
  std::vector<std::string> devices;
  std::vector<double> flops;
  std::vector<int64_t> peakBytes;
  /// The first is the whole function, and each follows the one that it is in.
  std::vector<Layer> layers = {{}};

private:
  /// Adds to a layer and to those around it. Returns its index.
  size_t addToLayer(StringRef name, double Layer::*figure, double amount);

  LayerNames layerNames;
  llvm::StringMap<size_t> layerIndices;
  /// By argument: the axes of the user's layout.
  std::vector<SmallVector<StringAttr>> givenAxes;
};

/// The arguments, the results and the arena of each device. What has a dynamic
/// size is left out.
std::vector<int64_t> getPeakBytes(const pd::pdx::File &file);

/// As in `1.5 KiB` and `2.0 GFLOP`.
std::string formatBytes(double bytes);
std::string formatFlops(double flops);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_LIB_COMPILER_REPORT_H
