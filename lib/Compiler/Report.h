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
#include "mlir/Dialect/Func/IR/FuncOps.h"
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
    std::optional<int64_t> stage = {};
  };

  /// Its figures include those of the layers inside it.
  struct Layer {
    /// Empty for the whole function.
    std::string name;
    /// On the first device of each stage.
    double flops = 0, movedBytes = 0, weightBytes = 0;
    /// Indices into `layers` and `arguments`.
    std::vector<size_t> children = {}, variables = {};
  };

  struct Stage {
    /// A pass over one microbatch. The whole call lasts from 0 to 1.
    struct Span {
      std::string label;
      int64_t microbatch;
      double start, end;
    };

    /// Indices into the report's.
    std::vector<int64_t> devices = {};
    std::vector<std::string> layers = {};
    std::vector<Span> spans = {};
    /// Of its busiest device.
    double flops = 0;
    int64_t peakBytes = 0;
    /// What that may have been sent and not be done with.
    int64_t inboxBytes = 0;
    /// If every FLOP took the same time, and messages none.
    double idleShare = 1;
  };

  // Each of these reads the module at one point of the pipeline.

  /// After the import, while only the user's layouts are there.
  void addGivenLayouts(ModuleOp module);
  /// After distribution, while collectives still name their axes.
  void addTraffic(ModuleOp module);
  /// After outlining.
  void addWork(ModuleOp module);
  /// After lowering.
  void addMemory(const pd::pdx::File &file);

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
  /// The arguments, the results, the arena and the messages from other stages.
  /// What has a dynamic size is left out.
  std::vector<int64_t> peakBytes;
  int64_t microbatches = 1;
  std::vector<Stage> stages;
  /// The first is the whole function, and each follows the one that it is in.
  std::vector<Layer> layers = {{}};

private:
  void addStages(func::FuncOp entry);
  void addFlops(Block &block, double runs);

  /// Adds to a layer and to those around it. Returns its index.
  size_t addToLayer(StringRef name, double Layer::*figure, double amount);

  LayerNames layerNames;
  llvm::StringMap<size_t> layerIndices;
  /// By argument: the axes of the user's layout.
  std::vector<SmallVector<StringAttr>> givenAxes;
};

/// Joins the first and the last few.
std::string abridgeList(ArrayRef<std::string> items);

/// As in `1.5 KiB` and `2.0 GFLOP`.
std::string formatBytes(double bytes);
std::string formatFlops(double flops);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_LIB_COMPILER_REPORT_H
