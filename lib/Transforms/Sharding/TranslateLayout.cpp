//===- TranslateLayout.cpp - A layout on another mesh ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Sharding/TranslateLayout.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace mlir::pdev;

/// The layout that gives each position of `to` the piece that it has in `from`,
/// or null.
static LayoutAttr translateByPosition(LayoutAttr layout, MeshOp from,
                                      MeshOp to) {
  SmallVector<int64_t> fromStrides = computeStrides(from.getAxisSizes()),
                       toStrides = computeStrides(to.getAxisSizes());
  SmallVector<SplitAttr> splits;
  for (SplitAttr split : layout.getSplits()) {
    SmallVector<StringAttr> axes;
    for (ArrayRef<StringAttr> rest = split.getAxes(); !rest.empty();) {
      // Neighbouring axes act as one, which spans these strides.
      size_t axis = *from.findAxis(rest.consume_front());
      int64_t high = fromStrides[axis] * from.getAxisSizes()[axis];
      for (; !rest.empty() && from.findAxis(rest.front()) == axis + 1; ++axis)
        rest.consume_front();
      for (auto [name, size, stride] :
           llvm::zip_equal(to.getAxisNames(), to.getAxisSizes(), toStrides)) {
        if (size > 1 && stride * size == high && stride >= fromStrides[axis]) {
          axes.push_back(cast<StringAttr>(name));
          high = stride;
        }
      }
      if (high != fromStrides[axis])
        return {};
    }
    splits.push_back(SplitAttr::get(layout.getContext(), axes,
                                    axes.empty() ? 1 : split.getBlock()));
  }
  return LayoutAttr::get(layout.getContext(), splits);
}

LayoutAttr sharding::translateLayout(LayoutAttr layout, MeshOp from, MeshOp to,
                                     Location loc) {
  auto getSize = [](MeshOp mesh, StringAttr axis) {
    std::optional<size_t> index = mesh.findAxis(axis);
    return index ? mesh.getAxisSizes()[*index] : 0;
  };
  auto isShared = [&](StringAttr axis) {
    return getSize(from, axis) == getSize(to, axis);
  };
  if (llvm::all_of(layout.getSplits(), [&](SplitAttr split) {
        return llvm::all_of(split.getAxes(), isShared);
      }))
    return llvm::all_of(layout.getPartialAxes(), isShared)
               ? layout
               : LayoutAttr::get(loc.getContext(), layout.getSplits());
  if (LayoutAttr same = translateByPosition(layout, from, to))
    return same;
  auto unused = llvm::to_vector(to.getAxisNames().getAsRange<StringAttr>());
  SmallVector<SplitAttr> splits;
  bool fits = true;
  for (SplitAttr split : layout.getSplits()) {
    int64_t pieces = 1;
    for (StringAttr axis : split.getAxes())
      pieces *= getSize(from, axis);
    auto *exact = llvm::find_if(
        unused, [&](StringAttr axis) { return getSize(to, axis) == pieces; });
    if (exact != unused.end())
      std::rotate(unused.begin(), exact, exact + 1);
    SmallVector<StringAttr> axes;
    llvm::erase_if(unused, [&](StringAttr axis) {
      bool divides = pieces % getSize(to, axis) == 0;
      if (divides) {
        pieces /= getSize(to, axis);
        axes.push_back(axis);
      }
      return divides;
    });
    fits &= pieces == 1;
    splits.push_back(SplitAttr::get(loc.getContext(), axes,
                                    axes.empty() ? 1 : split.getBlock()));
  }
  LayoutAttr nearest = LayoutAttr::get(loc.getContext(), splits);
  if (!fits)
    emitWarning(loc, "the mesh cannot give the layout ")
        << layout << ", so it becomes " << nearest;
  return nearest;
}
