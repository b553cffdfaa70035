//===- Layout.h - Layouts, in the form that algorithms use ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_TRANSFORMS_SHARDING_LAYOUT_H
#define PARALLELDEVICE_TRANSFORMS_SHARDING_LAYOUT_H

#include "ParallelDevice/Dialect/Mesh.h"

namespace mlir::pdev::sharding {

/// An axis of a `Grid`, and a mask of them.
using Axis = uint8_t;
using AxisSet = uint32_t;
using Axes = SmallVector<Axis, 8>;

AxisSet toSet(ArrayRef<Axis> axes);
Axes toList(AxisSet axes);

/// As `#pdev.split`.
struct Split {
  bool operator==(const Split &) const = default;
  bool isWhole() const { return axes.empty(); }

  Axes axes = {};
  int64_t block = 1;
};

/// As `#pdev.layout`, with a split for every dimension.
struct Layout {
  explicit Layout(size_t rank = 0) : dims(rank) {}
  bool operator==(const Layout &) const = default;
  AxisSet getSplitAxes() const;
  bool isWhole() const { return !partial && !getSplitAxes(); }
  void setPartial(AxisSet axes, Reduction how) {
    partial = axes;
    reduction = axes ? how : Reduction::Sum;
  }

  SmallVector<Split, 4> dims;
  AxisSet partial = 0;
  Reduction reduction = Reduction::Sum;
};

/// Whether values of this type have a layout: tensors and variables.
bool hasLayout(Type type);
/// Of a tensor or a variable. An unranked one has no dimension to split.
ArrayRef<int64_t> getShape(Type type);

/// The axes of a mesh that have several devices. Layouts on a grid are normal,
/// so two that give the same pieces along the same axes are equal.
class Grid {
public:
  explicit Grid(MeshOp mesh);

  MeshOp getMesh() const { return mesh; }
  Axis getNumAxes() const { return names.size(); }
  std::optional<Axis> find(Attribute name) const;
  ArrayAttr getNames(ArrayRef<Axis> axes) const;
  /// The devices in a group over `axes`.
  int64_t getCount(ArrayRef<Axis> axes) const;
  int64_t getCoordinate(Axis axis, int64_t position) const {
    return position / strides[axis] % sizes[axis];
  }
  /// The position of the device with this rank in the first group over `axes`.
  int64_t getPosition(ArrayRef<Axis> axes, int64_t rank) const;

  Split normalize(Split split, int64_t size) const;
  bool isEven(const Split &split, int64_t size) const {
    return size / split.block % getCount(split.axes) == 0;
  }
  /// Whether `fine` only cuts the pieces of `coarse` further.
  bool refines(const Split &fine, const Split &coarse, int64_t size) const;
  /// Refines `split` towards `goal`, up to the first axis that is `used`, and
  /// adds what it takes to those. Returns whether it changed.
  bool extend(Split &split, const Split &goal, int64_t size,
              AxisSet &used) const;

  pd::Interval getInterval(const Split &split, int64_t size,
                           int64_t position) const;
  /// Of the largest piece. A dynamic size counts as 1.
  double getBytes(Type type, const Layout &layout) const;

  /// Leaves out what `type` cannot have.
  Layout read(LayoutAttr attribute, Type type) const;
  LayoutAttr write(const Layout &layout) const;
  /// The parallel tensor or variable that holds a plain one.
  Type getParallelType(Type type, const Layout &layout) const;
  /// `[x+y, _]`, as on the command line.
  std::string describe(const Layout &layout) const;
  std::string describe(ArrayRef<Axis> axes) const;

  /// The layout that attributes give a value of a function that is being
  /// partitioned.
  Layout getLayout(Value value) const;
  void setLayout(Value value, const Layout &layout) const;

private:
  MeshOp mesh;
  SmallVector<StringAttr> names;
  SmallVector<int64_t> sizes, strides;
};

LayoutAttr getLayoutOf(ParallelTensorType type);

} // namespace mlir::pdev::sharding

#endif // PARALLELDEVICE_TRANSFORMS_SHARDING_LAYOUT_H
