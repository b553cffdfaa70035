//===- Entry.cpp - The signature of a public function ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Entry.h"

#include "FunctionImporter.h"

#include "Dialects.h"
#include "OpImporter.h"
#include "ParallelDevice/Dialect/Utils/Inputs.h"
#include "ParallelDevice/Support/Strings.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Iterators.h"
#include "llvm/ADT/ScopeExit.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::hlo;

namespace {
class Entry {
public:
  Entry(func::FuncOp function, SymbolTable &symbols, Meshes &meshes,
        const ImportStablehloPassOptions &options)
      : function(function), symbols(symbols), options(options),
        importer(symbols, meshes),
        b(function, OpBuilder(function.getContext())) {}

  LogicalResult run();

private:
  /// Applies the sharding among the attributes of an argument or a result.
  FailureOr<Tensor> applySharding(const Tensor &tensor, Type element,
                                  DictionaryAttr attributes);
  LogicalResult adaptToCaller(Sharding &sharding);
  FailureOr<RankedTensorType> getType(BlockArgument argument);
  void findAliases();
  LogicalResult addArgument(BlockArgument argument);
  LogicalResult addResults(ArrayRef<Tensor> leaves);
  void describeForPjrt();

  func::FuncOp function;
  SymbolTable &symbols;
  const ImportStablehloPassOptions &options;
  FunctionImporter importer;
  TensorBuilder b;
  Region region;
  Tensors arguments;
  SmallVector<NamedAttrList> argumentAttributes;
  SmallVector<std::pair<unsigned, LayoutAttr>> partialResults;
  SmallVector<int64_t> emptyArguments;
  /// For each result: the donated argument that it overwrites, or -1.
  SmallVector<int64_t> aliases;
  /// The one that the layouts of the arguments are on.
  MeshOp mesh;
};
} // namespace

/// Ops keep their order anyway, so a token is a tensor without elements.
static RankedTensorType getTokenType(Builder &b) {
  return RankedTensorType::get(0, b.getI1Type());
}

/// PJRT passes each device's own piece, which must be just as the sharding
/// says. All other callers pass whole values, and no terms of a sum.
LogicalResult Entry::adaptToCaller(Sharding &sharding) {
  if (!options.isForPjrt)
    sharding.layout =
        LayoutAttr::get(b.getContext(), sharding.layout.getSplits());
  else if (mesh && sharding.mesh->op != mesh &&
           !getNamedAxes(sharding.layout).empty())
    return emitError(b.getLoc(),
                     "arguments and results are split over meshes whose axes "
                     "do not nest, such as 2 x 3 and 3 x 2; move them to one "
                     "mesh with jax.device_put");
  return success();
}

FailureOr<Tensor> Entry::applySharding(const Tensor &tensor, Type element,
                                       DictionaryAttr attributes) {
  Tensor result = tensor;
  for (NamedAttribute attribute :
       attributes ? attributes.getValue() : ArrayRef<NamedAttribute>()) {
    if (attribute.getName() == "sdy.sharding") {
      PDEV_TRY(sharding, importer.meshes.getSharding(
                             attribute.getValue(),
                             tensor.getType().clone(element), b.getLoc()));
      if (failed(adaptToCaller(sharding)))
        return failure();
      result = constrain(b, tensor, sharding);
    } else if (attribute.getName() == "mhlo.sharding" && options.isForPjrt &&
               options.devices.size() > 1) {
      return emitError(b.getLoc(),
                       "shardings must be Shardy's; do not turn off "
                       "jax_use_shardy_partitioner");
    } else if (attribute.getName() == "mhlo.layout_mode" && options.isForPjrt) {
      std::string rowMajor =
          "{" + pd::strJoin(llvm::reverse(llvm::seq(tensor.getRank())), ",") +
          "}";
      if (!llvm::is_contained({b.getStringAttr("auto"),
                               b.getStringAttr("default"),
                               b.getStringAttr(rowMajor)},
                              attribute.getValue()))
        return emitError(b.getLoc(), "a layout must be row-major, but is ")
               << attribute.getValue();
    } else if (attribute.getName() != PdevDialect::inputAttrName &&
               attribute.getValue() != b.getStringAttr("{replicated}")) {
      importer.warnOfIgnored(attribute.getName(), b.getLoc());
    }
  }
  return result;
}

FailureOr<RankedTensorType> Entry::getType(BlockArgument argument) {
  unsigned index = argument.getArgNumber();
  auto type = dyn_cast<RankedTensorType>(argument.getType());
  if (!type || !isSupportedElement(type.getElementType()) ||
      !getRuntimeElementType(type.getElementType()))
    return emitError(argument.getLoc(), "argument ")
           << index << " has the unsupported type " << argument.getType();
  type = RankedTensorType::get(type.getShape(), type.getElementType());
  if (SmallVector<RankedTensorType> inputs = getInputTypes(function, index);
      !inputs.empty()) {
    PDEV_TRY(refined, refineInputType(argument, type, inputs.front()));
    type = refined;
  }
  if (!type.hasStaticShape())
    return emitError(argument.getLoc(), "the shape of argument ")
           << index
           << " is unknown; give each argument an input or an input type";
  return type;
}

/// JAX names a donor's result, or leaves the choice to us.
void Entry::findAliases() {
  aliases.assign(function.getNumResults(), -1);
  auto tie = [&](BlockArgument donor, uint64_t result) {
    if (result >= aliases.size() || aliases[result] >= 0 ||
        !isa<RankedTensorType>(donor.getType()) ||
        function.getResultTypes()[result] != donor.getType())
      return false;
    Attribute wanted = function.getResultAttr(result, "sdy.sharding");
    auto given = function.getArgAttrOfType<DictionaryAttr>(donor.getArgNumber(),
                                                           "sdy.sharding");
    if (wanted ? wanted != given : given && given.contains("unreduced"))
      return false;
    aliases[result] = donor.getArgNumber();
    return true;
  };
  for (BlockArgument donor : function.getArguments())
    if (auto named = function.getArgAttrOfType<IntegerAttr>(
            donor.getArgNumber(), "tf.aliasing_output"))
      tie(donor, named.getValue().getLimitedValue());
  for (BlockArgument donor : function.getArguments())
    if (function.getArgAttr(donor.getArgNumber(), "jax.buffer_donor"))
      for (uint64_t result = 0; result < aliases.size() && !tie(donor, result);)
        ++result;
}

LogicalResult Entry::addArgument(BlockArgument argument) {
  unsigned index = argument.getArgNumber();
  NamedAttrList &attributes = argumentAttributes.emplace_back();
  b.setLoc(argument.getLoc());
  if (isToken(argument.getType())) {
    region.addArgument(getTokenType(b), b.getLoc());
    return success();
  }
  PDEV_TRY(type, getType(argument));
  Value given = region.addArgument(type, b.getLoc());
  if (llvm::is_contained(aliases, index)) {
    given.setType(VariableType::get(b.getContext(), type));
    given = ReadVariableOp::create(b, given);
  }
  Tensor stored = toStorage(b, given);
  PDEV_TRY(tensor, applySharding(stored, type.getElementType(),
                                 function.getArgAttrDict(index)));
  // As the argument's own layout, it gives way to --shard.
  auto constraint = tensor.value.getDefiningOp<ConstrainOp>();
  bool isOwn = constraint &&
               (constraint.getOpen().empty() || options.isForPjrt) &&
               (!mesh || mesh.getRef() == constraint.getMeshAttr());
  if (isOwn) {
    mesh = symbols.lookup<MeshOp>(constraint.getMeshAttr().getAttr());
    attributes.set(PdevDialect::layoutAttrName, constraint.getLayout());
    if (type.getNumElements() == 0)
      emptyArguments.push_back(index);
  }
  arguments.push_back(isOwn ? stored : tensor);
  return success();
}

LogicalResult Entry::addResults(ArrayRef<Tensor> leaves) {
  Operation &end = function.front().back();
  b.setLoc(formatLocation(end.getLoc()).empty() ? function.getLoc()
                                                : end.getLoc());
  SmallVector<Value> results;
  for (auto [index, declared] : llvm::enumerate(end.getOperandTypes())) {
    if (isToken(declared))
      results.push_back(
          tensor::EmptyOp::create(b, getTokenType(b), ValueRange()));
    for (RankedTensorType type : getLeafTypes(declared)) {
      if (!getRuntimeElementType(type.getElementType()))
        return emitError(b.getLoc(), "result ")
               << index << " has the unsupported type " << type;
      PDEV_TRY(tensor,
               applySharding(leaves.consume_front(), type.getElementType(),
                             function.getResultAttrDict(index)));
      if (mesh && llvm::is_contained(options.wholeResults, index))
        tensor.value = ConstrainOp::create(b, tensor.value,
                                           LayoutAttr::get(b.getContext(), {}),
                                           mesh.getRef());
      Value result = fromStorage(b, tensor, type.getElementType());
      if (!aliases.empty() && aliases[index] >= 0) {
        AssignVariableOp::create(b, region.getArgument(aliases[index]), result);
        continue;
      }
      if (auto constraint = tensor.value.getDefiningOp<ConstrainOp>();
          constraint && !constraint.getLayout().getPartialAxes().empty() &&
          function.getResultAttr(index, "sdy.sharding"))
        partialResults.emplace_back(results.size(), constraint.getLayout());
      results.push_back(result);
    }
  }
  func::ReturnOp::create(b, results);
  return success();
}

void Entry::describeForPjrt() {
  SmallVector<StringRef> kinds;
  auto addKind = [&](Attribute given) {
    auto kind = dyn_cast_or_null<StringAttr>(given);
    kinds.push_back(kind ? kind.strref() : "");
  };
  for (unsigned index : llvm::seq(function.getNumArguments()))
    addKind(function.getArgAttr(index, "mhlo.memory_kind"));
  for (unsigned index : llvm::seq(function.getNumResults()))
    addKind(function.getResultAttr(index, "mhlo.memory_kind"));
  Operation *module = function->getParentOp();
  module->setAttr(aliasesAttrName, b.getDenseI64ArrayAttr(aliases));
  module->setAttr(emptyArgumentsAttrName,
                  b.getDenseI64ArrayAttr(emptyArguments));
  module->setAttr(memoryKindsAttrName, b.getStrArrayAttr(kinds));
}

LogicalResult Entry::run() {
  Block &body = *b.createBlock(&region);
  importer.isForGpus = llvm::any_of(options.devices, [](StringRef device) {
    return device.contains_insensitive("GPU:");
  });
  if (options.isForPjrt)
    findAliases();
  for (BlockArgument argument : function.getArguments())
    if (failed(addArgument(argument)))
      return failure();
  PDEV_TRY(leaves, importer.importRegion(b, function.getBody(), arguments));
  if (options.isForPjrt && options.devices.size() > 1) {
    if (!mesh) {
      PDEV_TRY(whole, importer.meshes.getWhole(function.getLoc()));
      mesh = whole->op;
    }
    for (NamedAttrList &attributes : argumentAttributes)
      if (attributes.empty())
        attributes.set(PdevDialect::layoutAttrName,
                       LayoutAttr::get(b.getContext(), {}));
  }
  if (failed(addResults(leaves)))
    return failure();
  if (options.isForPjrt)
    describeForPjrt();
  region.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (isOpTriviallyDead(op))
      op->erase();
  });

  function.setType(b.getFunctionType(body.getArgumentTypes(),
                                     body.back().getOperandTypes()));
  function.getBody().takeBody(region);
  function.setAllArgAttrs(
      llvm::map_to_vector(argumentAttributes, [&](NamedAttrList &attributes) {
        return attributes.getDictionary(b.getContext());
      }));
  function.removeResAttrsAttr();
  for (auto [index, layout] : partialResults)
    function.setResultAttr(index, PdevDialect::layoutAttrName, layout);
  if (mesh)
    function->setAttr(PdevDialect::meshAttrName, mesh.getRef());
  return success();
}

LogicalResult hlo::importEntry(func::FuncOp function, SymbolTable &symbols,
                               Meshes &meshes,
                               const ImportStablehloPassOptions &options) {
  return Entry(function, symbols, meshes, options).run();
}
