//===- Layout.cpp - Layouts, in the form that algorithms use --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Transforms/Sharding/Layout.h"

#include "ParallelDevice/Dialect/Utils/Values.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::sharding;

AxisSet sharding::toSet(ArrayRef<Axis> axes) {
  AxisSet set = 0;
  for (Axis axis : axes)
    set |= 1U << axis;
  return set;
}

Axes sharding::toList(AxisSet axes) {
  Axes list;
  for (; axes; axes &= axes - 1)
    list.push_back(llvm::countr_zero(axes));
  return list;
}

AxisSet Layout::getSplitAxes() const {
  AxisSet set = 0;
  for (const Split &split : dims)
    set |= toSet(split.axes);
  return set;
}

bool sharding::hasLayout(Type type) {
  return isa<TensorType>(getValueType(type));
}

ArrayRef<int64_t> sharding::getShape(Type type) {
  auto ranked = dyn_cast<RankedTensorType>(getValueType(type));
  return ranked ? ranked.getShape() : ArrayRef<int64_t>();
}

LayoutAttr sharding::getLayoutOf(ParallelTensorType type) {
  return LayoutAttr::get(type.getContext(), type.getSplits(),
                         type.getPartialReduction(), type.getPartialAxes());
}

//===----------------------------------------------------------------------===//
// Axes and pieces
//===----------------------------------------------------------------------===//

Grid::Grid(MeshOp mesh) : mesh(mesh) {
  for (auto [name, size, stride] :
       llvm::zip_equal(mesh.getAxisNames(), mesh.getAxisSizes(),
                       computeStrides(mesh.getAxisSizes()))) {
    if (size == 1)
      continue;
    names.push_back(cast<StringAttr>(name));
    sizes.push_back(size);
    strides.push_back(stride);
  }
}

std::optional<Axis> Grid::find(Attribute name) const {
  const auto *found = llvm::find(names, name);
  if (found == names.end())
    return std::nullopt;
  return found - names.begin();
}

ArrayAttr Grid::getNames(ArrayRef<Axis> axes) const {
  return ArrayAttr::get(mesh->getContext(),
                        llvm::map_to_vector(axes, [&](Axis axis) -> Attribute {
                          return names[axis];
                        }));
}

int64_t Grid::getCount(ArrayRef<Axis> axes) const {
  int64_t count = 1;
  for (Axis axis : axes)
    count *= sizes[axis];
  return count;
}

int64_t Grid::getPosition(ArrayRef<Axis> axes, int64_t rank) const {
  int64_t position = 0;
  for (Axis axis : llvm::reverse(axes)) {
    position += rank % sizes[axis] * strides[axis];
    rank /= sizes[axis];
  }
  return position;
}

Split Grid::normalize(Split split, int64_t size) const {
  if (size <= 0)
    return {};
  if (split.block < 1 || size % split.block != 0 || isEven(split, size))
    split.block = 1;
  return split;
}

bool Grid::refines(const Split &fine, const Split &coarse, int64_t size) const {
  return coarse.isWhole() ||
         (ArrayRef(fine.axes).take_front(coarse.axes.size()) ==
              ArrayRef(coarse.axes) &&
          normalize({coarse.axes, fine.block}, size) == coarse);
}

bool Grid::extend(Split &split, const Split &goal, int64_t size,
                  AxisSet &used) const {
  size_t known = split.axes.size(), count = known;
  if (size <= 0 || goal.axes.size() <= known || !refines(goal, split, size))
    return false;
  while (count < goal.axes.size() && !(used & toSet(goal.axes[count])))
    used |= toSet(goal.axes[count++]);
  if (count != known)
    split = normalize({Axes(ArrayRef(goal.axes).take_front(count)), goal.block},
                      size);
  return count != known;
}

pd::Interval Grid::getInterval(const Split &split, int64_t size,
                               int64_t position) const {
  pd::Interval piece{0, size};
  for (Axis axis : split.axes)
    piece = pd::splitInterval(piece, sizes[axis], getCoordinate(axis, position),
                              split.block);
  return piece;
}

double Grid::getBytes(Type type, const Layout &layout) const {
  Type element = getStorageType(getElementTypeOrSelf(getValueType(type)));
  double bytes = element.isIntOrFloat()
                     ? llvm::divideCeil(element.getIntOrFloatBitWidth(), 8)
                     : sizeof(int64_t);
  for (auto [size, split] : llvm::zip_equal(getShape(type), layout.dims))
    if (ShapedType::isStatic(size))
      bytes *= static_cast<double>(getInterval(split, size, 0).size);
  return bytes;
}

//===----------------------------------------------------------------------===//
// Attributes and types
//===----------------------------------------------------------------------===//

Layout Grid::read(LayoutAttr attribute, Type type) const {
  ArrayRef<int64_t> shape = getShape(type);
  Layout layout(shape.size());
  if (!attribute)
    return layout;
  AxisSet used = 0;
  auto take = [&](ArrayRef<StringAttr> named) {
    Axes axes;
    for (StringAttr name : named) {
      if (std::optional<Axis> axis = find(name);
          axis && !(used & toSet(*axis))) {
        axes.push_back(*axis);
        used |= toSet(*axis);
      }
    }
    return axes;
  };
  for (auto [split, size, given] :
       llvm::zip(layout.dims, shape, attribute.getSplits()))
    split = normalize({take(given.getAxes()), given.getBlock()}, size);
  layout.setPartial(toSet(take(attribute.getPartialAxes())),
                    attribute.getPartialReduction());
  return layout;
}

LayoutAttr Grid::write(const Layout &layout) const {
  auto name = [&](ArrayRef<Axis> axes) {
    return llvm::map_to_vector(axes, [&](Axis axis) { return names[axis]; });
  };
  MLIRContext *context = mesh->getContext();
  SmallVector<SplitAttr> splits;
  if (layout.getSplitAxes())
    for (const Split &split : layout.dims)
      splits.push_back(SplitAttr::get(context, name(split.axes), split.block));
  auto partial = name(toList(layout.partial));
  llvm::sort(partial,
             [](StringAttr a, StringAttr b) { return a.compare(b) < 0; });
  return LayoutAttr::get(context, splits, layout.reduction, partial);
}

Type Grid::getParallelType(Type type, const Layout &layout) const {
  LayoutAttr written = write(layout);
  return withValueType(
      type, ParallelTensorType::get(type.getContext(),
                                    cast<TensorType>(getValueType(type)),
                                    getMesh().getRef(), written.getSplits(),
                                    written.getPartialReduction(),
                                    written.getPartialAxes(), {}, {}));
}

std::string Grid::describe(ArrayRef<Axis> axes) const {
  if (axes.empty())
    return "_";
  return llvm::join(
      llvm::map_range(axes, [&](Axis axis) { return names[axis].strref(); }),
      "+");
}

std::string Grid::describe(const Layout &layout) const {
  auto dims = llvm::map_to_vector(layout.dims, [&](const Split &split) {
    return describe(split.axes) +
           (split.block == 1 ? ""
                             : " in blocks of " + std::to_string(split.block));
  });
  return "[" + llvm::join(dims, ", ") + "]";
}

/// The op whose `pdev.layouts` has a value's layout, and its place there.
static std::pair<Operation *, unsigned> locate(Value value) {
  if (auto result = dyn_cast<OpResult>(value))
    return {result.getOwner(), result.getResultNumber()};
  auto argument = cast<BlockArgument>(value);
  Operation *owner = argument.getOwner()->getParentOp();
  if (auto loop = dyn_cast<scf::ForOp>(owner))
    return locate(loop.getTiedLoopResult(argument));
  auto loop = dyn_cast<scf::WhileOp>(owner);
  bool isFirst = isa<ManualOp>(owner) ||
                 (loop && argument.getOwner() == loop.getBeforeBody());
  return {owner,
          argument.getArgNumber() + (isFirst ? owner->getNumResults() : 0)};
}

Layout Grid::getLayout(Value value) const {
  auto [owner, index] = locate(value);
  if (auto function = dyn_cast<func::FuncOp>(owner))
    return read(function.getArgAttrOfType<LayoutAttr>(
                    index, PdevDialect::layoutAttrName),
                value.getType());
  if (auto constraint = dyn_cast<ConstrainOp>(owner))
    return read(constraint.getLayout(), value.getType());
  if (isa<ReadVariableOp>(owner))
    return getLayout(owner->getOperand(0));
  auto layouts = owner->getAttrOfType<ArrayAttr>(PdevDialect::layoutsAttrName);
  if (auto manual = dyn_cast<ManualOp>(owner); manual && !layouts)
    layouts = manual.getResultLayouts();
  return read(layouts && index < layouts.size()
                  ? cast<LayoutAttr>(layouts[index])
                  : nullptr,
              value.getType());
}

void Grid::setLayout(Value value, const Layout &layout) const {
  auto [owner, index] = locate(value);
  if (auto function = dyn_cast<func::FuncOp>(owner))
    return function.setArgAttr(index, PdevDialect::layoutAttrName,
                               write(layout));
  if (auto constraint = dyn_cast<ConstrainOp>(owner)) {
    constraint.setMeshAttr(getMesh().getRef());
    constraint.setOpen({});
    return constraint.setLayoutAttr(write(layout));
  }
  SmallVector<Attribute> layouts;
  if (auto old = owner->getAttrOfType<ArrayAttr>(PdevDialect::layoutsAttrName))
    llvm::append_range(layouts, old);
  if (layouts.size() <= index) {
    if (layout.isWhole())
      return;
    layouts.resize(index + 1, write(Layout()));
  }
  layouts[index] = write(layout);
  owner->setAttr(PdevDialect::layoutsAttrName,
                 ArrayAttr::get(owner->getContext(), layouts));
}
