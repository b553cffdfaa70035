//===- RegionOps.cpp - Replicate, launch and executable -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Dialect/Mesh.h"
#include "Syntax.h"
#include "Verifiers.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

using namespace mlir;
using namespace mlir::pdev;

//===----------------------------------------------------------------------===//
// ReplicateOp
//===----------------------------------------------------------------------===//

/// Parses what follows `body`, and notes the positions after `on`.
static ParseResult parseBody(OpAsmParser &parser, OperationState &state,
                             SmallVectorImpl<int64_t> &bodyOfDevice) {
  SmallVector<OpAsmParser::Argument> arguments;
  if (parser.parseArgumentList(arguments, AsmParser::Delimiter::Paren,
                               /*allowType=*/true))
    return failure();
  SMLoc loc = parser.getCurrentLocation();
  SmallVector<int64_t> positions;
  if (succeeded(parser.parseOptionalKeyword("on")) &&
      parseIntegers(parser, positions))
    return failure();
  for (int64_t position : positions) {
    if (position < 0 || position >= pd::maxDeviceCount)
      return parser.emitError(loc, "invalid position ") << position;
    if (position >= std::ssize(bodyOfDevice))
      bodyOfDevice.resize(position + 1, -1);
    if (bodyOfDevice[position] != -1)
      return parser.emitError(loc, "two bodies for position ") << position;
    bodyOfDevice[position] = state.regions.size();
  }
  Region *body = state.addRegion();
  if (parser.parseRegion(*body, arguments))
    return failure();
  ReplicateOp::ensureTerminator(*body, parser.getBuilder(), state.location);
  return success();
}

ParseResult ReplicateOp::parse(OpAsmParser &parser, OperationState &state) {
  auto &properties = state.getOrAddProperties<Properties>();
  SmallVector<OpAsmParser::UnresolvedOperand> inputs;
  FunctionType type;
  SMLoc loc = parser.getCurrentLocation();
  if (parser.parseAttribute(properties.mesh) ||
      parser.parseOperandList(inputs, AsmParser::Delimiter::Paren) ||
      parser.parseOptionalAttrDict(state.attributes) ||
      parser.parseColonType(type) ||
      parser.resolveOperands(inputs, type.getInputs(), loc, state.operands) ||
      parser.parseKeyword("body"))
    return failure();
  state.addTypes(type.getResults());
  SmallVector<int64_t> bodyOfDevice;
  do {
    if (parseBody(parser, state, bodyOfDevice))
      return failure();
  } while (succeeded(parser.parseOptionalKeyword("body")));
  if (!bodyOfDevice.empty())
    properties.body_of_device =
        parser.getBuilder().getDenseI64ArrayAttr(bodyOfDevice);
  return success();
}

void ReplicateOp::print(OpAsmPrinter &printer) {
  printer << ' ' << getMeshAttr() << '(' << getInputs() << ')';
  printer.printOptionalAttrDict((*this)->getAttrs(), getAttributeNames());
  printer << " : ";
  printer.printFunctionalType(*this);
  for (Region &body : getBodies()) {
    printer << " body(";
    llvm::interleaveComma(body.getArguments(), printer, [&](BlockArgument arg) {
      printer.printRegionArgument(arg);
    });
    printer << ") ";
    if (getBodyOfDevice()) {
      auto runsBody = [&](size_t position) {
        return getBodyIndex(position) == body.getRegionNumber();
      };
      auto positions = llvm::seq(getBodyOfDevice()->size());
      printer << "on [";
      llvm::interleaveComma(llvm::make_filter_range(positions, runsBody),
                            printer);
      printer << "] ";
    }
    printer.printRegion(body, /*printEntryBlockArgs=*/false,
                        /*printBlockTerminators=*/getNumResults() > 0);
  }
}

LogicalResult ReplicateOp::verify() {
  // C1
  for (auto [index, type] : llvm::enumerate(getOperandTypes()))
    if (!getParallelType(type))
      return emitOpError("operand ")
             << index << " is not on " << getMeshAttr()
             << ", and nothing is copied on implicitly; first pack, broadcast "
                "or distribute it";
  // C2
  for (TypeRange types :
       {TypeRange(getOperandTypes()), TypeRange(getResultTypes())})
    for (Type type : types)
      if (getParallelType(type).getMesh() != getMeshAttr())
        return emitOpError("cannot mix meshes ")
               << getMeshAttr() << " and " << getParallelType(type).getMesh();
  // C5
  if ((*this)->getParentOfType<LaunchOp>())
    return emitOpError("cannot be inside 'pdev.launch'");
  return verifyOutsideReplicate(*this);
}

/// C4, for the arguments or the yielded values of one device.
static LogicalResult verifyLocalTypes(ReplicateOp op, MeshOp mesh,
                                      int64_t position, StringRef role,
                                      TypeRange local, TypeRange parallel) {
  if (local.size() != parallel.size())
    return op.emitOpError("body needs ")
           << parallel.size() << " " << role << "s, but has " << local.size();
  for (auto [index, actual, type] : llvm::enumerate(local, parallel)) {
    Type expected = getLocalType(type, mesh, position);
    if (!areCompatible(actual, expected))
      return op.emitOpError()
             << role << " " << index << " is " << actual << ", but position "
             << position << " holds " << expected;
  }
  return success();
}

LogicalResult ReplicateOp::verifySymbolUses(SymbolTableCollection &symbols) {
  auto mesh = symbols.lookupNearestSymbolFrom<MeshOp>(*this, getMeshAttr());
  if (!mesh)
    return emitError() << getMeshAttr() << " is not a mesh";
  for (TypeRange types :
       {TypeRange(getOperandTypes()), TypeRange(getResultTypes())})
    for (Type type : types)
      if (failed(verifyOnMesh(getParallelType(type), *this, symbols)))
        return failure();

  // C3
  auto isBody = [&](int64_t index) {
    return index >= 0 && index < std::ssize(getBodies());
  };
  std::optional<ArrayRef<int64_t>> bodies = getBodyOfDevice();
  if (bodies ? std::ssize(*bodies) != mesh.getSize() ||
                   !llvm::all_of(*bodies, isBody)
             : getBodies().size() != 1)
    return emitOpError("needs one body for each of the ")
           << mesh.getSize() << " positions of " << getMeshAttr();

  for (int64_t position : llvm::seq(mesh.getSize())) {
    Block *body = getBody(getBodyIndex(position));
    if (failed(verifyLocalTypes(*this, mesh, position, "argument",
                                body->getArgumentTypes(), getOperandTypes())) ||
        failed(verifyLocalTypes(*this, mesh, position, "yielded value",
                                body->getTerminator()->getOperandTypes(),
                                getResultTypes())))
      return failure();
  }
  return success();
}

//===----------------------------------------------------------------------===//
// LaunchOp
//===----------------------------------------------------------------------===//

LogicalResult LaunchOp::verifyRegions() {
  // C2
  TypeRange yielded = getBody()->getTerminator()->getOperandTypes();
  if (!llvm::equal(yielded, getResultTypes()))
    return emitOpError("yields (")
           << yielded << "), but its results are (" << getResultTypes() << ")";
  if (llvm::any_of(yielded, getParallelType))
    return emitOpError("runs on one device, so no result can be parallel");
  // C1, C3
  if (failed(verifyDeviceName(*this, getDeviceAttr())))
    return failure();
  return verifyOutsideReplicate(*this);
}

LogicalResult LaunchOp::canonicalize(LaunchOp op, PatternRewriter &rewriter) {
  BitVector unused;
  for (Value result : op.getResults())
    unused.push_back(result.use_empty());
  if (unused.none())
    return failure();
  Operation *yield = op.getBody()->getTerminator();
  rewriter.modifyOpInPlace(yield, [&] { yield->eraseOperands(unused); });
  rewriter.eraseOpResults(op, unused);
  return success();
}

//===----------------------------------------------------------------------===//
// ExecutableOp
//===----------------------------------------------------------------------===//

/// Counts the components on each device.
static FailureOr<SmallVector<unsigned>>
countComponents(ExecutableOp op, TypeRange types, ArrayAttr deviceLists,
                SymbolTableCollection &symbols) {
  if (deviceLists.size() != types.size())
    return op.emitOpError("needs devices for each argument and result");
  SmallVector<unsigned> counts(op.getDevices().size());
  for (auto [type, devices] :
       llvm::zip_equal(types, deviceLists.getAsRange<DenseI64ArrayAttr>())) {
    int64_t expected = 1;
    if (ParallelTensorType parallel = getParallelType(type)) {
      FailureOr<MeshOp> mesh = verifyOnMesh(parallel, op, symbols);
      if (failed(mesh))
        return failure();
      expected = mesh->getSize();
    }
    if (devices.size() != expected)
      return op.emitOpError() << type << " needs " << expected << " devices";
    for (int64_t device : devices.asArrayRef()) {
      if (device < 0 || device >= std::ssize(counts))
        return op.emitOpError("has no device ") << device;
      ++counts[device];
    }
  }
  return counts;
}

LogicalResult ExecutableOp::verifySymbolUses(SymbolTableCollection &symbols) {
  // C1
  if (getPrograms().size() != getDevices().size())
    return emitOpError("needs a program, or 'unit', for each device");
  for (StringAttr name : getDevices().getAsRange<StringAttr>())
    if (failed(verifyDeviceName(*this, name)))
      return failure();
  auto arguments = countComponents(*this, getSignature().getInputs(),
                                   getArgumentDevices(), symbols);
  if (failed(arguments))
    return failure();
  auto results = countComponents(*this, getSignature().getResults(),
                                 getResultDevices(), symbols);
  if (failed(results))
    return failure();

  // C2
  for (auto [device, program] : llvm::enumerate(getPrograms())) {
    std::pair<unsigned, unsigned> actual = {0, 0};
    if (!isa<UnitAttr>(program)) {
      auto name = dyn_cast<FlatSymbolRefAttr>(program);
      auto function =
          name ? symbols.lookupNearestSymbolFrom<FunctionOpInterface>(*this,
                                                                      name)
               : nullptr;
      if (!function)
        return emitOpError() << program << " is not a function";
      actual = {function.getNumArguments(), function.getNumResults()};
    }
    if (actual != std::pair((*arguments)[device], (*results)[device]))
      return emitOpError("program of device ")
             << device << " needs " << (*arguments)[device] << " arguments and "
             << (*results)[device] << " results";
  }
  return success();
}
