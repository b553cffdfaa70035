//===- Meshes.cpp - Shardy's meshes and shardings as ours -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Meshes.h"

#include "Common/OpReader.h"
#include "Dialects.h"
#include "ParallelDevice/Dialect/Utils/Terms.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::hlo;

template <typename AttrTy>
static AttrTy getField(Attribute structure, StringRef name) {
  auto fields = dyn_cast_or_null<DictionaryAttr>(structure);
  return fields ? dyn_cast_or_null<AttrTy>(fields.get(name)) : nullptr;
}

/// 0 unless it could be a number of devices.
static int64_t getCount(Attribute structure, StringRef name) {
  auto number = getField<IntegerAttr>(structure, name);
  uint64_t count = number ? number.getValue().getLimitedValue() : 0;
  return count <= pd::maxDeviceCount ? static_cast<int64_t>(count) : 0;
}

bool Meshes::cut(MergedMesh &mesh, Span span, StringRef name) {
  for (int64_t stride : llvm::make_first_range(mesh.axes))
    for (int64_t end : {span.low, span.high})
      if (std::max(stride, end) % std::min(stride, end) != 0)
        return false;
  for (int64_t end : {span.low, span.high})
    if (end < mesh.size && !mesh.axes.contains(end)) {
      std::string own = name.str();
      for (int number = 1;
           llvm::is_contained(llvm::make_second_range(mesh.axes), own);
           ++number)
        own = (name + "_" + Twine(number)).str();
      mesh.axes[end] = own;
    }
  return true;
}

FailureOr<Meshes::Declared *> Meshes::declare(Attribute mesh, Location loc) {
  StringAttr name = dyn_cast_or_null<StringAttr>(mesh);
  if (auto symbol = dyn_cast_or_null<FlatSymbolRefAttr>(mesh))
    name = symbol.getAttr();
  if (name)
    mesh = named.lookup(name);
  if (name && !mesh)
    return emitError(loc) << "there is no mesh " << name;
  if (auto known = declared.find(mesh); known != declared.end())
    return known->second.get();

  auto axes = getField<ArrayAttr>(mesh, "axes"),
       ids = getField<ArrayAttr>(mesh, "device_ids");
  auto reject = [&] {
    return emitError(loc, "a mesh needs distinct axes, at most ")
           << pd::maxDeviceCount
           << " devices, and a distinct id for each or none";
  };
  if (!axes)
    return reject();
  Declared own{{}, nullptr, name};
  MergedMesh fresh;
  for (Attribute axis : llvm::reverse(axes)) {
    auto title = getField<StringAttr>(axis, "name");
    int64_t low =
        std::exchange(fresh.size, fresh.size * getCount(axis, "size"));
    if (!title || fresh.size < 1 ||
        fresh.size > static_cast<int64_t>(pd::maxDeviceCount) ||
        !own.axes.insert({title, {low, fresh.size}}).second)
      return reject();
  }
  fresh.deviceIds = llvm::to_vector(llvm::seq(fresh.size));
  if (ids && !ids.empty() && fresh.size > 1) {
    SmallVector<int64_t> given;
    for (Attribute id : ids)
      given.push_back(getConstantIntValue(id).value_or(-1));
    if (given.size() != fresh.deviceIds.size() ||
        !std::is_permutation(given.begin(), given.end(),
                             fresh.deviceIds.begin()))
      return reject();
    fresh.deviceIds = given;
  }

  auto cutAll = [&](MergedMesh &target) {
    MergedMesh trial = target;
    // Each axis names the stride at which it starts.
    for (auto [title, span] : own.axes)
      if (span.low < span.high && !cut(trial, {span.low, span.low}, title))
        return false;
    if (target.op && trial.axes != target.axes)
      return false;
    target = trial;
    return true;
  };
  auto same = llvm::find_if(merged, [&](MergedMesh &other) {
    return other.deviceIds == fresh.deviceIds && cutAll(other);
  });
  own.merged = same != merged.end() ? &*same : &merged.emplace_back(fresh);
  cutAll(*own.merged);
  return (declared[mesh] = std::make_unique<Declared>(own)).get();
}

FailureOr<Meshes::Span> Meshes::getSpan(const Declared &mesh, Attribute axis,
                                        Location loc) {
  StringAttr name = isa<StringAttr>(axis) ? cast<StringAttr>(axis)
                                          : getField<StringAttr>(axis, "name");
  const auto *found = mesh.axes.find(name);
  if (found == mesh.axes.end())
    return emitError(loc, "the mesh has no axis ") << (name ? name : axis);
  Span span = found->second;
  if (auto part = getField<DictionaryAttr>(axis, "sub_axis_info")) {
    int64_t before = getCount(part, "pre_size"), size = getCount(part, "size");
    if (before * size == 0 || span.high / span.low % (before * size) != 0)
      return emitError(loc, "a sub-axis does not divide the axis ") << name;
    span = {span.high / before / size, span.high / before};
  }
  MergedMesh trial = *mesh.merged;
  if (!cut(trial, span, name) || (trial.op && trial.axes != mesh.merged->axes))
    return emitError(loc, "the sub-axes of ") << name << " overlap";
  *mesh.merged = trial;
  return span;
}

LogicalResult Meshes::read() {
  for (Operation &op : llvm::make_early_inc_range(module.getOps())) {
    if (!isNamed(&op, "sdy.mesh"))
      continue;
    auto name = op.getAttrOfType<StringAttr>("sym_name");
    if (!name || op.getNumResults() > 0)
      return op.emitOpError("needs a name");
    named[name] = op.getAttr("mesh");
    if (failed(declare(name, op.getLoc())))
      return failure();
    symbols.erase(&op);
  }
  // All sub-axes must be known before the first mesh is made.
  Operation *current = nullptr;
  AttrTypeWalker walker;
  walker.addWalk([&](DictionaryAttr user) -> WalkResult {
    Attribute mesh = user.get("mesh");
    if (!mesh || !(user.contains("dims") || user.contains("axes")))
      return success();
    FailureOr<Declared *> own = declare(mesh, current->getLoc());
    if (failed(own))
      return failure();
    return Attribute(user).walk([&](DictionaryAttr axis) -> WalkResult {
      return success(!axis.contains("sub_axis_info") ||
                     succeeded(getSpan(**own, axis, current->getLoc())));
    });
  });
  return failure(module
                     .walk([&](Operation *op) {
                       current = op;
                       return walker.walk(op->getAttrDictionary());
                     })
                     .wasInterrupted());
}

FailureOr<MergedMesh *> Meshes::getMerged(Attribute mesh, Location loc) {
  PDEV_TRY(own, declare(mesh, loc));
  MergedMesh &result = *own->merged;
  if (result.op || result.size == 1)
    return &result;
  bool hasEnough = std::ssize(devices) >= result.size;
  if (!hasEnough && !devices.empty() && !allowsMore)
    return emitError(loc, "the program's mesh has ")
           << result.size << " devices, but --devices lists " << devices.size()
           << "; give another mesh with --mesh, or --one-device";
  OpBuilder b(module.getContext());
  SmallVector<Attribute> names, members;
  SmallVector<int64_t> sizes;
  int64_t high = result.size;
  for (const auto &[stride, name] : llvm::reverse(result.axes)) {
    names.push_back(b.getStringAttr(name));
    sizes.push_back(std::exchange(high, stride) / stride);
  }
  for (int64_t id : result.deviceIds)
    members.push_back(
        b.getStringAttr(hasEnough ? devices[id] : "CPU:" + std::to_string(id)));
  result.op =
      MeshOp::create(b, loc, own->name ? own->name.strref() : "mesh",
                     b.getArrayAttr(names), sizes, b.getArrayAttr(members));
  symbols.insert(result.op, module.getBody()->begin());
  return &result;
}

FailureOr<MergedMesh *> Meshes::getWhole(Location loc) {
  for (MergedMesh &mesh : merged)
    if (mesh.op && mesh.size == std::ssize(devices))
      return &mesh;
  Builder b(loc.getContext());
  Attribute axis =
      b.getDictionaryAttr({{"name", b.getStringAttr("devices")},
                           {"size", b.getI64IntegerAttr(std::ssize(devices))}});
  return getMerged(b.getDictionaryAttr({{"axes", b.getArrayAttr(axis)}}), loc);
}

FailureOr<SmallVector<StringAttr>>
Meshes::getAxes(Attribute mesh, Attribute list, Location loc) {
  PDEV_TRY(own, declare(mesh, loc));
  if (!isa_and_nonnull<ArrayAttr>(list))
    return emitError(loc, "expected a list of axes");
  SmallVector<StringAttr> axes;
  for (Attribute axis : cast<ArrayAttr>(list)) {
    PDEV_TRY(span, getSpan(*own, axis, loc));
    for (const auto &[stride, name] : llvm::reverse(own->merged->axes))
      if (span.low <= stride && stride < span.high)
        axes.push_back(StringAttr::get(loc.getContext(), name));
  }
  return axes;
}

FailureOr<Sharding> Meshes::getSharding(Attribute sharding,
                                        RankedTensorType type, Location loc) {
  int64_t rank = type.getRank();
  auto dims = getField<ArrayAttr>(sharding, "dims");
  if (!dims)
    return emitError(loc, "expected a sharding");
  for (NamedAttribute field : cast<DictionaryAttr>(sharding))
    if (!llvm::is_contained({"mesh", "dims", "replicated", "unreduced"},
                            field.getName().strref()))
      return emitError(loc, "a sharding with ")
             << field.getName().strref() << " axes is not supported";
  Attribute mesh = getField<Attribute>(sharding, "mesh");
  PDEV_TRY(own, getMerged(mesh, loc));
  Sharding result{own, {}, {}};
  // That of a single device has no dimensions.
  if (std::ssize(dims) != rank && (own->size > 1 || !dims.empty()))
    return emitError(loc, "a sharding has ")
           << dims.size() << " dimensions, but its tensor has " << rank;
  SmallVector<SplitAttr> splits;
  for (auto [index, dim] : llvm::enumerate(dims)) {
    PDEV_TRY(axes, getAxes(mesh, getField<Attribute>(dim, "axes"), loc));
    splits.push_back(SplitAttr::get(loc.getContext(), axes, 1));
    if (auto isOpen = getField<BoolAttr>(dim, "open");
        isOpen && isOpen.getValue())
      result.openDims.push_back(static_cast<int64_t>(index));
  }
  SmallVector<StringAttr> partial;
  if (auto unreduced = getField<Attribute>(sharding, "unreduced")) {
    PDEV_TRY(axes, getAxes(mesh, unreduced, loc));
    partial = axes;
    llvm::sort(partial,
               [](StringAttr a, StringAttr b) { return a.compare(b) < 0; });
  }
  if (!partial.empty() && !canBeTerm(type))
    return emitError(loc, "a tensor of ")
           << type.getElementType() << " cannot be unreduced";
  result.layout =
      LayoutAttr::get(loc.getContext(), splits, Reduction::Sum, partial);
  if (own->op &&
      failed(verifyLayout([&] { return emitError(loc, "a sharding "); },
                          result.layout, rank, own->op)))
    return failure();
  return result;
}
