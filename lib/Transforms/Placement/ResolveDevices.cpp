//===- ResolveDevices.cpp - Bind names to devices -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Utils/PassDetail.h"
#include "llvm/ADT/TypeSwitch.h"

#include <set>

namespace mlir::pdev {
#define GEN_PASS_DEF_RESOLVEDEVICESPASS
#include "ParallelDevice/Transforms/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;

static pd::Result<pd::DeviceName> complete(const pd::DeviceName &name,
                                           ArrayRef<std::string> customTypes) {
  pd::DeviceName device = name.completed();
  if (pd::Status exists = pd::checkDeviceExists(device);
      !exists && !llvm::is_contained(customTypes, *device.type))
    return exists.error();
  return device;
}

namespace {
class Resolver {
public:
  Resolver(ArrayRef<pd::DeviceName> available,
           ArrayRef<std::string> customTypes, bool isSoft)
      : available(available), customTypes(customTypes), isSoft(isSoft) {}

  void resolveNames(Operation *op);
  bool hasFailed() const { return failed; }
  const std::set<pd::DeviceName> &getUsed() const { return used; }

private:
  /// Reports only the first name that fails, and returns it unchanged.
  Attribute resolve(Attribute name, Location loc);
  pd::Result<pd::DeviceName> find(const pd::DeviceName &wanted) const;

  ArrayRef<pd::DeviceName> available;
  ArrayRef<std::string> customTypes;
  bool isSoft;
  DenseMap<Attribute, StringAttr> resolved;
  std::set<pd::DeviceName> used;
  bool failed = false;
};
} // namespace

pd::Result<pd::DeviceName> Resolver::find(const pd::DeviceName &wanted) const {
  // Only a list of devices can tell the compiler that a GPU or a task is there.
  if (available.empty() && isSoft &&
      (wanted.type == "GPU" || !wanted.isLocal()))
    return pd::DeviceName().completed();
  if (available.empty())
    return complete(wanted, customTypes);
  std::string names;
  for (const pd::DeviceName &device : available) {
    if (wanted.matches(device))
      return device;
    names += (names.empty() ? "" : ", ") + device.shortStr();
  }
  return pd::invalidArgument("unknown device '" + wanted.shortStr() +
                             "'; the devices are " + names);
}

Attribute Resolver::resolve(Attribute name, Location loc) {
  if (failed || !isa<StringAttr>(name))
    return name;
  StringAttr &result = resolved[name];
  if (result)
    return result;
  pd::Result<pd::DeviceName> device =
      find(parseDeviceName(cast<StringAttr>(name)));
  if (!device && isSoft)
    device = find(pd::DeviceName());
  if (!device) {
    emitError(loc, device.error().message);
    failed = true;
    return name;
  }
  used.insert(*device);
  return result = StringAttr::get(name.getContext(), device->shortStr());
}

void Resolver::resolveNames(Operation *op) {
  Location loc = op->getLoc();
  StringRef key = PdevDialect::deviceAttrName;
  if (Attribute name = op->getAttr(key))
    op->setAttr(key, resolve(name, loc));
  llvm::TypeSwitch<Operation *>(op)
      .Case<CopyOp, LaunchOp>([&](auto op) {
        op.setDeviceAttr(cast<StringAttr>(resolve(op.getDeviceAttr(), loc)));
      })
      .Case<RecvOp, SendOp>(
          [&](auto op) { op.setPeerAttr(resolve(op.getPeer(), loc)); })
      .Case([&](MeshOp mesh) {
        auto names =
            llvm::map_to_vector(mesh.getDevices(), [&](Attribute name) {
              return resolve(name, loc);
            });
        mesh.setDevicesAttr(ArrayAttr::get(op->getContext(), names));
      })
      .Case([&](func::FuncOp function) {
        for (unsigned index : llvm::seq(function.getNumArguments()))
          if (Attribute name = function.getArgAttr(index, key))
            function.setArgAttr(index, key, resolve(name, loc));
        for (unsigned index : llvm::seq(function.getNumResults()))
          if (Attribute name = function.getResultAttr(index, key))
            function.setResultAttr(index, key, resolve(name, loc));
      });
}

namespace {
struct ResolveDevices : pdev::impl::ResolveDevicesPassBase<ResolveDevices> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    SmallVector<pd::DeviceName, 0> available;
    for (StringRef text : devices) {
      pd::Result<pd::DeviceName> name = pd::DeviceName::parse(text);
      if (name)
        name = complete(*name, deviceTypes);
      if (!name) {
        emitError(UnknownLoc::get(&getContext()), name.error().message);
        return signalPassFailure();
      }
      available.push_back(*name);
    }

    Resolver resolver(available, deviceTypes, softPlacement);
    module.walk<WalkOrder::PreOrder>(
        [&](Operation *op) { resolver.resolveNames(op); });
    if (resolver.hasFailed())
      return signalPassFailure();

    if (available.empty())
      llvm::append_range(available, resolver.getUsed());
    if (available.empty())
      available.push_back(pd::DeviceName().completed());
    Builder builder(&getContext());
    SmallVector<Attribute> names;
    for (const pd::DeviceName &device : available)
      names.push_back(builder.getStringAttr(device.shortStr()));
    module->setAttr(PdevDialect::devicesAttrName, builder.getArrayAttr(names));
  }
};
} // namespace
