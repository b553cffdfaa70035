//===- HoistWeights.cpp - Computing on weights before the call ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Codegen/Arena.h"
#include "ParallelDevice/Codegen/Constants.h"
#include "ParallelDevice/Dialect/Utils/FunctionUniquer.h"
#include "ParallelDevice/Dialect/Utils/Values.h"
#include "ParallelDevice/Support/Hash.h"
#include "PassDetail.h"
#include "Tensors/Weights/WeightAnalysis.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Iterators.h"

using namespace mlir;
using namespace mlir::pdev;

namespace mlir::pdev {
#define GEN_PASS_DEF_HOISTWEIGHTSPASS
#include "ParallelDevice/Codegen/Passes.h.inc"
} // namespace mlir::pdev

static int64_t getTensorBytes(Value tensor) {
  auto type = cast<ShapedType>(tensor.getType());
  return type.getNumElements() * getByteWidth(type.getElementType());
}

namespace {
/// The ops that some values are computed by, in an order that they can run in.
struct WeightSlice {
  /// Fails beyond a size, which keeps the pass linear on a long chain of ops.
  bool add(Value value, size_t depth = 0) {
    constexpr size_t maxOps = 256;
    Operation *op = value.getDefiningOp();
    if (!op)
      arguments.insert(cast<BlockArgument>(value));
    if (!op || ops.contains(op))
      return true;
    if (ops.size() + depth > maxOps ||
        !llvm::all_of(getOuterUses(op), [&](OpOperand *use) {
          return add(use->get(), depth + 1);
        }))
      return false;
    ops.insert(op);
    return true;
  }

  /// Of the arguments and the constants.
  int64_t getSourceBytes() const {
    int64_t bytes = 0;
    for (Value argument : arguments)
      bytes += getTensorBytes(argument);
    for (Operation *op : ops)
      if (op->hasTrait<OpTrait::ConstantLike>() &&
          isa<ShapedType>(op->getResult(0).getType()))
        bytes += getTensorBytes(op->getResult(0));
    return bytes;
  }

  llvm::SetVector<Operation *> ops;
  llvm::SetVector<BlockArgument> arguments;
};

class Hoister {
public:
  explicit Hoister(ModuleOp module) : symbols(module) {}

  /// Returns the number of preparations.
  size_t run(func::FuncOp program);

private:
  /// Adds what is worth keeping of that which `value` is computed from.
  void choose(Value value, bool isMultiplied, SmallVectorImpl<Value> &group,
              int depth = 0);
  func::FuncOp outline(const WeightSlice &slice, ArrayRef<Value> results);

  SymbolTable symbols;
  // A check must report its own location.
  FunctionUniquer anywhere{symbols, OperationEquivalence::IgnoreLocations},
      located{symbols, OperationEquivalence::None};
  DenseMap<Operation *, std::string> keys;
  DenseSet<Value> visited;
};
} // namespace

/// A kept value costs memory for good. So it must be small, or stand in for the
/// weights that a contraction would read.
void Hoister::choose(Value value, bool isMultiplied,
                     SmallVectorImpl<Value> &group, int depth) {
  constexpr int64_t leastElements = 16, smallBytes = 64 << 10, maxDepth = 8;
  Operation *op = value.getDefiningOp();
  if (!op || !isa<ShapedType>(value.getType()) || depth > maxDepth ||
      !visited.insert(value).second)
    return;
  bool isView = isa<tensor::CollapseShapeOp, tensor::ExpandShapeOp,
                    tensor::ExtractSliceOp>(op);
  WeightSlice slice;
  if (!isView && getTensorSpec(value.getType()) &&
      cast<ShapedType>(value.getType()).getNumElements() >= leastElements &&
      !op->hasTrait<OpTrait::ConstantLike>() && slice.add(value)) {
    int64_t bytes = getTensorBytes(value), source = slice.getSourceBytes();
    if (source > 0 &&
        (bytes <= smallBytes || bytes <= source / (isMultiplied ? 1 : 8)))
      return group.push_back(value);
  }
  for (OpOperand *use : getOuterUses(op))
    choose(use->get(), isMultiplied && isView, group, depth + 1);
}

/// A hash of what the function computes.
static std::string getPreparationKey(func::FuncOp function) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  function.print(stream, OpPrintingFlags()
                             .useLocalScope()
                             .assumeVerified()
                             .elideLargeElementsAttrs()
                             .elideLargeResourceString(0));
  text.erase(0, text.find('('));
  function.walk([&](arith::ConstantOp op) {
    std::string bytes;
    if (auto elements = dyn_cast<ElementsAttr>(op.getValue());
        elements && succeeded(appendElements(elements, bytes)))
      text += pd::fingerprint(bytes);
  });
  return pd::fingerprint(text);
}

func::FuncOp Hoister::outline(const WeightSlice &slice,
                              ArrayRef<Value> results) {
  ImplicitLocOpBuilder b(results.front().getLoc(),
                         results.front().getContext());
  SmallVector<Value> arguments(slice.arguments.begin(), slice.arguments.end());
  auto function = func::FuncOp::create(
      b, "prepare",
      b.getFunctionType(ValueRange(arguments), ValueRange(results)));
  b.setInsertionPointToStart(function.addEntryBlock());
  IRMapping values;
  values.map(arguments, function.getArguments());
  for (Operation *op : slice.ops)
    b.clone(*op, values);
  func::ReturnOp::create(b, llvm::map_to_vector(results, [&](Value result) {
                           return values.lookup(result);
                         }));
  function = (llvm::all_of(slice.ops, isMemoryEffectFree) ? anywhere : located)
                 .insert(function);
  if (auto [key, isNew] = keys.try_emplace(function); isNew)
    key->second = getPreparationKey(function);
  return function;
}

size_t Hoister::run(func::FuncOp program) {
  WeightAnalysis weights(program);
  // Each is one preparation. A packed weight stands alone, so that programs
  // share it even if they differ in the rest.
  SmallVector<SmallVector<Value>> groups;
  program.walk([&](IndexingMapOpInterface kernel) {
    if (kernel->getNumResults() == 0 || weights.isWeight(kernel->getResult(0)))
      return;
    SmallVector<Value> group;
    auto contraction = dyn_cast<exec::ContractOp>(*kernel);
    for (OpOperand *use : getOuterUses(kernel)) {
      bool isMultiplied = contraction && use->getOwner() == kernel &&
                          use->getOperandNumber() < 2;
      auto owner = dyn_cast<DestinationStyleOpInterface>(use->getOwner());
      if (!weights.isWeight(use->get()) || (owner && owner.isDpsInit(use)))
        continue;
      if (isMultiplied && use->getOperandNumber() == 1 &&
          contraction.getPanel() && use->get().getDefiningOp()) {
        if (visited.insert(use->get()).second)
          groups.push_back({use->get()});
      } else {
        choose(use->get(), isMultiplied, group);
      }
    }
    if (!group.empty())
      groups.push_back(group);
  });

  Builder b(program.getContext());
  llvm::MapVector<Attribute, unsigned> preparations;
  SmallVector<std::pair<Value, Value>> replacements;
  DenseSet<Operation *> hoisted;
  Block &body = program.front();
  for (ArrayRef<Value> group : groups) {
    WeightSlice slice;
    if (!llvm::all_of(group, [&](Value value) { return slice.add(value); }))
      continue;
    func::FuncOp function = outline(slice, group);
    auto positions = llvm::map_to_vector(slice.arguments,
                                         [](BlockArgument argument) -> int64_t {
                                           return argument.getArgNumber();
                                         });
    Attribute description = b.getDictionaryAttr(
        {{"function", SymbolRefAttr::get(function)},
         {"arguments", b.getDenseI64ArrayAttr(positions)},
         {"results", b.getTypeArrayAttr(function.getResultTypes())},
         {"key", b.getStringAttr(keys[function])}});
    auto [first, isNew] =
        preparations.try_emplace(description, body.getNumArguments());
    for (auto [index, value] : llvm::enumerate(group))
      replacements.emplace_back(
          value, isNew ? body.addArgument(value.getType(), value.getLoc())
                       : body.getArgument(first->second + index));
    hoisted.insert_range(slice.ops);
  }
  if (preparations.empty())
    return 0;

  SmallVector<DictionaryAttr> attributes;
  program.getAllArgAttrs(attributes);
  attributes.resize(body.getNumArguments());
  program.setType(
      b.getFunctionType(body.getArgumentTypes(), program.getResultTypes()));
  program.setAllArgAttrs(attributes);
  program->setAttr(exec::ExecDialect::preparationsAttrName,
                   b.getArrayAttr(llvm::to_vector(preparations.keys())));
  for (auto [value, argument] : replacements)
    value.replaceAllUsesWith(argument);
  // Those with checks would not count as dead.
  program.walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    if (op->use_empty() && hoisted.contains(op))
      op->erase();
  });
  return preparations.size();
}

namespace {
struct HoistWeights : pdev::impl::HoistWeightsPassBase<HoistWeights> {
  void runOnOperation() override {
    Hoister hoister(getOperation());
    for (func::FuncOp program :
         llvm::to_vector(getOperation().getOps<func::FuncOp>()))
      if (program.isPublic() && program.getBody().hasOneBlock())
        numPreparations += hoister.run(program);
  }
};
} // namespace
