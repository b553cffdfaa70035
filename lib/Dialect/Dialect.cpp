//===- Dialect.cpp - Registration and dialect attributes ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Dialect/Dialect.h"

#include "ParallelDevice/Dialect/Ops.h"
#include "ParallelDevice/Dialect/Utils/Stages.h"
#include "ParallelDevice/Support/DeviceName.h"
#include "ParallelDevice/Support/MeshFlags.h"
#include "Verifiers.h"
#include "mlir/Bytecode/BytecodeImplementation.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Transforms/InliningUtils.h"

using namespace mlir;
using namespace mlir::pdev;

#include "ParallelDevice/Dialect/Dialect.cpp.inc"

namespace {
struct PdevInliner : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;

  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const final {
    return true;
  }
  bool isLegalToInline(Region *, Region *, bool, IRMapping &) const final {
    return true;
  }
};

/// Stamps bytecode, so that a later release can tell what to upgrade.
struct PdevBytecode : BytecodeDialectInterface {
  explicit PdevBytecode(Dialect *dialect) : BytecodeDialectInterface(dialect) {}

  static constexpr uint64_t version = 1;

  void writeVersion(DialectBytecodeWriter &writer) const final {
    writer.writeVarInt(version);
  }
  std::unique_ptr<DialectVersion>
  readVersion(DialectBytecodeReader &reader) const final {
    uint64_t stored = 0;
    if (failed(reader.readVarInt(stored)))
      return nullptr;
    if (stored <= version)
      return std::make_unique<DialectVersion>();
    reader.emitError("the bytecode has version ")
        << stored << " of the pdev dialect, and this release reads up to "
        << version;
    return nullptr;
  }
};
} // namespace

void PdevDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "ParallelDevice/Dialect/Ops.cpp.inc"
      >();
  registerTypesAndAttributes();
  addInterfaces<PdevBytecode, PdevInliner>();
}

LogicalResult pdev::verifyDeviceName(Operation *op, StringAttr name) {
  pd::Result<pd::DeviceName> parsed = pd::DeviceName::parse(name.strref());
  if (!parsed)
    return op->emitError(parsed.error().message);
  return success();
}

LogicalResult pdev::verifyOutsideReplicate(Operation *op) {
  auto replicate = op->getParentOfType<ReplicateOp>();
  if (!replicate)
    return success();
  InFlightDiagnostic error =
      op->emitOpError("cannot be inside 'pdev.replicate'");
  error.attachNote(replicate.getLoc())
      << "this region already runs on every device of "
      << replicate.getMeshAttr();
  return error;
}

static LogicalResult verifyDeviceAttribute(Operation *op,
                                           NamedAttribute attribute) {
  if (attribute.getName() != PdevDialect::deviceAttrName)
    return op->emitError("unknown attribute ") << attribute.getName();
  if (auto name = dyn_cast<StringAttr>(attribute.getValue()))
    return verifyDeviceName(op, name);
  return op->emitError() << attribute.getName()
                         << " must name a device, but is "
                         << attribute.getValue();
}

static LogicalResult verifyKind(Operation *op, NamedAttribute attribute,
                                bool fits, StringRef kind) {
  if (fits)
    return success();
  return op->emitError() << attribute.getName() << " must be " << kind;
}

static LogicalResult verifyRange(Operation *op, NamedAttribute attribute,
                                 int64_t least, int64_t most) {
  auto number = dyn_cast<IntegerAttr>(attribute.getValue());
  if (number && number.getType().isSignlessInteger(64) &&
      least <= number.getInt() && number.getInt() <= most)
    return success();
  return op->emitError() << attribute.getName() << " must be an i64 from "
                         << least << " to " << most;
}

/// The layouts of one stage must serve for all.
static bool areMeshesOfOneShape(Operation *op, ArrayAttr names) {
  auto module = op->getParentOfType<ModuleOp>();
  if (!module || !names || names.empty())
    return false;
  llvm::SetVector<MeshOp> meshes;
  return llvm::all_of(names, [&](Attribute entry) {
    auto name = dyn_cast<FlatSymbolRefAttr>(entry);
    auto mesh = name ? module.lookupSymbol<MeshOp>(name) : nullptr;
    return mesh && meshes.insert(mesh) &&
           mesh.getAxisNames() == MeshOp(meshes.front()).getAxisNames() &&
           mesh.getAxisSizes() == MeshOp(meshes.front()).getAxisSizes();
  });
}

LogicalResult PdevDialect::verifyOperationAttribute(Operation *op,
                                                    NamedAttribute attribute) {
  if (attribute.getName() == microbatchesAttrName)
    return verifyRange(op, attribute, 1, pd::maxMicrobatches);
  if (attribute.getName() == stageAttrName)
    return verifyRange(op, attribute, 0, pd::maxStages - 1);
  if (attribute.getName() == layersAttrName)
    return verifyKind(op, attribute,
                      isa<DenseI64ArrayAttr>(attribute.getValue()),
                      "an array<i64>");
  if (attribute.getName() == stagesAttrName)
    return verifyKind(
        op, attribute,
        areMeshesOfOneShape(op, dyn_cast<ArrayAttr>(attribute.getValue())),
        "a list of distinct meshes with the same axes");
  if (attribute.getName() == devicesAttrName) {
    auto names = dyn_cast<ArrayAttr>(attribute.getValue());
    if (!names || names.empty() ||
        !llvm::all_of(names, llvm::IsaPred<StringAttr>))
      return op->emitError() << attribute.getName() << " must list devices";
    return success(llvm::all_of(names.getAsRange<StringAttr>(), [&](auto name) {
      return succeeded(verifyDeviceName(op, name));
    }));
  }
  if (attribute.getName() == replicasAttrName) {
    if (!isa<FunctionOpInterface>(op) ||
        !isa<DenseI64ArrayAttr>(attribute.getValue()))
      return op->emitError()
             << attribute.getName() << " must be an array<i64> on a function";
    return success();
  }
  if (attribute.getName() == layoutsAttrName) {
    auto layouts = dyn_cast<ArrayAttr>(attribute.getValue());
    return verifyKind(op, attribute,
                      layouts &&
                          llvm::all_of(layouts, llvm::IsaPred<LayoutAttr>),
                      "a list of layouts");
  }
  if (attribute.getName() == causeAttrName)
    return verifyKind(op, attribute, isa<StringAttr>(attribute.getValue()),
                      "a string");
  if (attribute.getName() == bytesAttrName)
    return verifyKind(op, attribute, isa<IntegerAttr>(attribute.getValue()),
                      "an integer");
  auto mesh = dyn_cast<FlatSymbolRefAttr>(attribute.getValue());
  if (!mesh || (attribute.getName() != deviceAttrName &&
                attribute.getName() != meshAttrName))
    return verifyDeviceAttribute(op, attribute);
  // An unregistered parent might be a symbol table, which stops the usual
  // lookup.
  auto module = op->getParentOfType<ModuleOp>();
  if (!module || !module.lookupSymbol<MeshOp>(mesh))
    return op->emitError() << mesh << " is not a mesh";
  return success();
}

LogicalResult PdevDialect::verifyRegionArgAttribute(Operation *op, unsigned,
                                                    unsigned,
                                                    NamedAttribute attribute) {
  if (attribute.getName() == batchAttrName)
    return verifyKind(op, attribute, isa<UnitAttr>(attribute.getValue()),
                      "without a value");
  if (attribute.getName() == stageAttrName)
    return verifyRange(op, attribute, 0,
                       std::max<int64_t>(getNumStages(op), 1) - 1);
  if (attribute.getName() == initialAttrName)
    return verifyKind(op, attribute,
                      isa<DenseIntOrFPElementsAttr>(attribute.getValue()),
                      "a dense tensor of numbers");
  if (attribute.getName() == layoutAttrName)
    return verifyKind(op, attribute, isa<LayoutAttr>(attribute.getValue()),
                      "a layout");
  if (attribute.getName() != inputAttrName)
    return verifyDeviceAttribute(op, attribute);
  auto isTensorType = [](Attribute entry) {
    auto type = dyn_cast<TypeAttr>(entry);
    return type && isa<RankedTensorType>(type.getValue());
  };
  auto types = dyn_cast<ArrayAttr>(attribute.getValue());
  if (!types || types.empty() || !llvm::all_of(types, isTensorType))
    return op->emitError() << attribute.getName()
                           << " must list ranked tensor types";
  return success();
}

LogicalResult
PdevDialect::verifyRegionResultAttribute(Operation *op, unsigned, unsigned,
                                         NamedAttribute attribute) {
  if (attribute.getName() == layoutAttrName)
    return verifyKind(op, attribute, isa<LayoutAttr>(attribute.getValue()),
                      "a layout");
  return verifyDeviceAttribute(op, attribute);
}
