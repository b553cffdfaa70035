//===- ReadPass.cpp - One form for text and bytecode ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Common/Frames.h"
#include "Common/OpReader.h"
#include "Dialects.h"
#include "ParallelDevice/Dialect/Utils/Values.h"
#include "ParallelDevice/Import/StableHLO/Passes.h"
#include "Registry.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_READSTABLEHLOPASS
#include "ParallelDevice/Import/StableHLO/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::hlo;

/// Its name, and the innermost line that the user has written.
static Location simplifyLocation(Location loc) {
  SmallVector<FileLineColLoc> frames = frontend::getUserFrames(loc);
  Location line = frames.empty() ? loc : frames.front();
  StringRef name = getName(loc);
  return name.empty() || frames.empty()
             ? line
             : NameLoc::get(StringAttr::get(loc.getContext(), name), line);
}

/// Empty for a version that we do not know.
static std::string getUnversionedName(Operation *op) {
  constexpr StringLiteral withVersion2[] = {"all_gather",
                                            "all_reduce",
                                            "all_to_all",
                                            "cbrt",
                                            "collective_broadcast",
                                            "composite",
                                            "cosine",
                                            "custom_call",
                                            "dot_general",
                                            "dynamic_conv",
                                            "dynamic_gather",
                                            "exponential",
                                            "exponential_minus_one",
                                            "gather",
                                            "log",
                                            "log_plus_one",
                                            "logistic",
                                            "recv",
                                            "rsqrt",
                                            "scatter",
                                            "send",
                                            "sine",
                                            "sqrt",
                                            "tan",
                                            "tanh"};
  auto [stem, version] = op->getName().stripDialect().rsplit("_v");
  if (version != "1" &&
      !(version == "2" && llvm::is_contained(withVersion2, stem)) &&
      !(version == "3" && stem == "dot_general"))
    return "";
  return ((stem == "func" || stem == "call" ? "func." : "stablehlo.") + stem)
      .str();
}

/// Bytecode has strings for symbols, and a value for each absent attribute.
static Attribute convertVersioned(NamedAttribute attribute) {
  StringRef name = attribute.getName();
  Attribute value = attribute.getValue();
  auto toSymbol = [](Attribute entry) -> Attribute {
    auto text = dyn_cast<StringAttr>(entry);
    return text ? FlatSymbolRefAttr::get(text) : entry;
  };
  auto list = dyn_cast<ArrayAttr>(value);
  auto type = dyn_cast<TypeAttr>(value);
  if (name == "callee" || name == "decomposition")
    return toSymbol(value);
  if (name == "called_computations" && list)
    return ArrayAttr::get(value.getContext(),
                          llvm::map_to_vector(list, toSymbol));
  if ((type && isa<NoneType>(type.getValue())) || (list && list.empty()) ||
      (name == "sym_visibility" &&
       value == StringAttr::get(value.getContext(), "")))
    return nullptr;
  return value;
}

static NamedAttrList getFlatAttributes(Operation *op, bool isVersioned) {
  NamedAttrList flat;
  for (NamedAttribute attribute : frontend::getAllAttributes(op)) {
    StringRef name = attribute.getName();
    Attribute value =
        isVersioned ? convertVersioned(attribute) : attribute.getValue();
    auto fields = dyn_cast_or_null<DictionaryAttr>(value);
    if (fields && name == "channel_handle" && fields.contains("handle"))
      flat.set("channel_id", fields.get("handle"));
    else if (fields &&
             (name.ends_with("dimension_numbers") || name == "algorithm"))
      for (NamedAttribute field : fields)
        flat.set(field.getName(), field.getValue());
    else if (name == "use_global_device_ids" &&
             isa_and_nonnull<UnitAttr>(value))
      flat.set(name, BoolAttr::get(op->getContext(), true));
    else if (value)
      flat.set(name, value);
  }
  return flat;
}

static LogicalResult rebuild(Operation *op) {
  bool isVersioned = op->getName().getDialectNamespace() == "vhlo";
  std::string name =
      isVersioned ? getUnversionedName(op) : op->getName().getStringRef().str();
  if (name.empty())
    return op->emitError("unsupported op: ") << op->getName();
  if (op->getNumSuccessors() > 0)
    return op->emitOpError("cannot branch");
  if (name == "stablehlo.return" &&
      (isNamed(op->getParentOp(), "vhlo.func_v1") ||
       isa<func::FuncOp>(op->getParentOp())))
    name = func::ReturnOp::getOperationName();
  NamedAttrList attributes = getFlatAttributes(op, isVersioned);
  if (auto type = dyn_cast_or_null<TypeAttr>(attributes.get("function_type"));
      name == func::FuncOp::getOperationName() &&
      (!type || !isa<FunctionType>(type.getValue()) ||
       op->getNumRegions() != 1 ||
       !isa_and_nonnull<StringAttr>(attributes.get("sym_name"))))
    return op->emitOpError("is no function");
  // They give the results' shapes, which we derive from the other operands.
  SmallVector<Value> operands(op->getOperands());
  if (auto shapes = dyn_cast_or_null<DenseIntElementsAttr>(
          attributes.erase("indices_of_shape_operands")))
    operands.pop_back_n(std::min<size_t>(shapes.size(), operands.size()));
  OperationState state(op->getLoc(), name, operands, op->getResultTypes(),
                       attributes);
  for (Region &region : op->getRegions())
    state.addRegion()->takeBody(region);
  IRRewriter rewriter(op);
  rewriter.replaceOp(op, rewriter.create(state));
  return success();
}

namespace {
struct ReadStablehlo : pdev::impl::ReadStablehloPassBase<ReadStablehlo> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    auto find = [](Operation *op) {
      return isStablehloOp(op) ? WalkResult::interrupt()
                               : WalkResult::advance();
    };
    if (!module.walk(find).wasInterrupted())
      return markAllAnalysesPreserved();
    DenseMap<Location, LocationAttr> simplified;
    auto locate = [&](Location loc) -> Location {
      LocationAttr &known = simplified[loc];
      return known ? known : known = simplifyLocation(loc);
    };
    WalkResult walk = module.walk([&](Operation *op) -> WalkResult {
      op->setLoc(locate(op->getLoc()));
      for (Region &region : op->getRegions())
        for (BlockArgument argument : region.getArguments())
          argument.setLoc(locate(argument.getLoc()));
      // Bytecode has these between versioned and builtin types, which we read
      // alike.
      if (isa<UnrealizedConversionCastOp>(op) &&
          llvm::equal(op->getOperandTypes(), op->getResultTypes()) &&
          llvm::none_of(op->getOperands(),
                        [&](Value x) { return x.getDefiningOp() == op; })) {
        IRRewriter(op).replaceOp(op, op->getOperands());
        return success();
      }
      return isStablehloOp(op) ? rebuild(op) : success();
    });
    if (walk.wasInterrupted())
      return signalPassFailure();
    auto functions = module.getOps<func::FuncOp>();
    auto isMain = [](func::FuncOp function) {
      return function.getSymName() == "main";
    };
    if (llvm::any_of(functions, isMain))
      for (func::FuncOp function : functions)
        if (!isMain(function))
          function.setPrivate();
  }
};
} // namespace
