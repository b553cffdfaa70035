//===- Regions.cpp - Regions that combine or compare elements -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Regions.h"

#include "Dialects.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::hlo;

static bool isOneElement(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && llvm::all_of(tensor.getShape(),
                                [](int64_t size) { return size == 1; });
}

static bool forwardsElement(Operation *op) {
  return op->getNumOperands() == 1 && op->getNumResults() == 1 &&
         getElementTypeOrSelf(op->getOperand(0)) ==
             getElementTypeOrSelf(op->getResult(0)) &&
         llvm::is_contained({"broadcast_in_dim", "convert",
                             "optimization_barrier", "reshape", "reshard",
                             "sharding_constraint"},
                            op->getName().stripDialect());
}

Value hlo::skipForwarding(Value value) {
  // `Computation::get` has found that there is no cycle.
  while (value.getDefiningOp() && forwardsElement(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return value;
}

namespace {
/// Builds a region's ops on scalars.
class Interpreter {
public:
  explicit Interpreter(OpImporter &owner) : owner(owner) {}
  using Scalars = SmallVector<Scalar>;

  /// Gives the values of `wanted`, or else the region's results.
  FailureOr<Scalars> run(Region &region, ArrayRef<Scalar> arguments,
                         std::optional<ValueRange> wanted = std::nullopt);

private:
  FailureOr<Scalars> get(Operation *user, ValueRange wanted);
  FailureOr<Scalars> runBranches(Operation *op, const Scalar &selector);
  FailureOr<Scalars> runOp(Operation *op);
  void define(ValueRange defined, ArrayRef<Scalar> scalars) {
    for (auto [value, scalar] : llvm::zip_equal(defined, scalars))
      values[value] = scalar.value;
  }

  OpImporter &owner;
  DenseMap<Value, Value> values;
};
} // namespace

static bool haveTypes(ArrayRef<Scalar> scalars, TypeRange types) {
  return llvm::equal(scalars, types, [](const Scalar &x, Type type) {
    return isOneElement(type) &&
           x.getType() == getStorageType(getElementTypeOrSelf(type));
  });
}

FailureOr<Interpreter::Scalars> Interpreter::get(Operation *user,
                                                 ValueRange wanted) {
  Scalars scalars;
  for (Value value : wanted) {
    const Tensors *outside = owner.state.find(value);
    if (Value known = values.lookup(value))
      scalars.push_back(
          {&owner, known, isStoredUnsigned(getElementTypeOrSelf(value))});
    else if (outside && isOneElement(value.getType()))
      scalars.push_back(owner.getElement(outside->front(),
                                         Shape(outside->front().getRank())));
    else
      return user->emitOpError(
          "can only use scalars that are defined before it, in this region");
  }
  return scalars;
}

/// No op has an effect, so all branches run.
FailureOr<Interpreter::Scalars>
Interpreter::runBranches(Operation *op, const Scalar &selector) {
  Scalars chosen;
  for (Region &branch : llvm::reverse(op->getRegions())) {
    PDEV_TRY(own, run(branch, {}));
    if (!haveTypes(own, op->getResultTypes()))
      return op->emitOpError("has a branch whose results do not fit its own");
    Scalar isTaken = selector.getType().isInteger(1)
                         ? selector
                         : selector == branch.getRegionNumber();
    for (auto [scalar, other] : llvm::zip(own, chosen))
      scalar = select(isTaken, scalar, other);
    chosen = own;
  }
  return chosen;
}

FailureOr<Interpreter::Scalars> Interpreter::runOp(Operation *op) {
  PDEV_TRY(operands, get(op, op->getOperands()));
  std::string name = getRuleName(op);
  const OpRule *rule = findRule(name);
  if (forwardsElement(op))
    return operands;
  if (rule && failed(verifySignature(op, *rule)))
    return failure();
  if (name == "if" || name == "case")
    return runBranches(op, operands.front());
  if (name == "func.call" || name == "composite") {
    Region *body = owner.state.findFunction(
        op, op->getAttr(name == "composite" ? "decomposition" : "callee"));
    if (!body)
      return failure();
    return run(*body, operands);
  }
  OpImporter inner(op, owner, {}, owner.state);
  inner.setLoc(owner.getLoc());
  if (auto value = op->getAttrOfType<DenseIntOrFPElementsAttr>("value");
      op->getName().stripDialect() == "constant" && value &&
      op->getNumResults() == 1 && isOneElement(value.getType()) &&
      isSupportedElement(value.getElementType())) {
    Operation *tensor = createConstant(inner, value).value.getDefiningOp();
    auto element =
        cast<DenseElementsAttr>(cast<arith::ConstantOp>(tensor).getValue())
            .getSplatValue<TypedAttr>();
    tensor->erase();
    return Scalars{{&owner, arith::ConstantOp::create(inner, element)}};
  }
  if (!rule || !rule->formula)
    return op->emitOpError(
        "cannot be in a region that works on single elements");
  for (Scalar &operand : operands)
    operand.builder = &inner;
  Value result = rule->formula(inner, operands);
  inner.ignore({"broadcast_dimensions", "sdy.sharding"});
  if (failed(inner.verifyAttributes()))
    return failure();
  return Scalars{{&owner, result}};
}

FailureOr<Interpreter::Scalars>
Interpreter::run(Region &region, ArrayRef<Scalar> arguments,
                 std::optional<ValueRange> wanted) {
  PDEV_TRY(end, FunctionImporter::getReturn(region));
  if (!haveTypes(arguments, region.getArgumentTypes()))
    return region.getParentOp()->emitOpError(
        "has a body whose arguments do not fit its operands");
  if (!owner.state.active.insert(&region).second)
    return region.getParentOp()->emitError(
        "recursive call; use a loop instead");
  llvm::scope_exit leave([&] { owner.state.active.erase(&region); });
  define(region.getArguments(), arguments);
  for (Operation &op : llvm::drop_end(region.front())) {
    PDEV_TRY(results, runOp(&op));
    if (!haveTypes(results, op.getResultTypes()))
      return op.emitOpError(
          "must give scalars of its operands' types, in this region");
    define(op.getResults(), results);
  }
  return get(end, wanted.value_or(end->getOperands()));
}

FailureOr<Computation> Computation::get(OpImporter &op, Region &region,
                                        ArrayRef<Type> arguments,
                                        ArrayRef<Type> results) {
  PDEV_TRY(end, FunctionImporter::getReturn(region));
  auto areScalars = [](TypeRange types, ArrayRef<Type> elements) {
    return llvm::equal(types, elements, [](Type type, Type element) {
      return type == RankedTensorType::get({}, element);
    });
  };
  if (!areScalars(region.getArgumentTypes(), arguments) ||
      !areScalars(end->getOperandTypes(), results))
    return op.error() << "needs a region from scalars of (" << arguments
                      << ") to scalars of (" << results << ")";

  // A trial finds all errors now, so that formulas need not fail.
  Region scratch;
  OpBuilder::InsertionGuard guard(op);
  Block *block = op.createBlock(&scratch);
  auto scalars = llvm::map_to_vector(arguments, [&](Type type) {
    return Scalar{&op, block->addArgument(getStorageType(type), op.getLoc())};
  });
  if (failed(Interpreter(op).run(region, scalars)))
    return failure();
  return Computation(op, region);
}

FailureOr<Computation> Computation::getReducer(OpImporter &op, Region &region,
                                               ArrayRef<Type> given,
                                               MutableArrayRef<Tensor> inputs) {
  SmallVector<Type> types(given);
  for (auto [type, argument] : llvm::zip(types, region.getArgumentTypes()))
    if (Type own = getElementTypeOrSelf(argument);
        isSupportedElement(own) && own.isInteger() == type.isInteger() &&
        own.isFloat() == type.isFloat())
      type = own;
  for (auto [index, input] : llvm::enumerate(inputs))
    input = op.convertElements(input, given[index % given.size()],
                               types[index % given.size()]);
  return get(op, region, llvm::to_vector(llvm::concat<Type>(types, types)),
             types);
}

SmallVector<Scalar> Computation::evaluate(ArrayRef<Scalar> arguments,
                                          ValueRange wanted) const {
  return *Interpreter(*op).run(*region, arguments, wanted);
}

Tensors Computation::map(ArrayRef<Tensor> arguments) const {
  return llvm::map_to_vector(getResults(), [&](Value result) {
    return op->map(arguments, [&](ArrayRef<Scalar> x) {
      return evaluate(x, result).front();
    });
  });
}

std::optional<Combiner> Computation::findCombiner() const {
  std::string text =
      getResults().size() == 1 ? describe(getResults().front()) : "";
  StringRef name = text;
  if (!name.consume_back("(0,1)") && !name.consume_back("(1,0)"))
    return std::nullopt;
  using Found = std::optional<Combiner>;
  if (getType().isInteger(1))
    return llvm::StringSwitch<Found>(name)
        .Cases({"add", "maximum", "or"}, Combiner::Max)
        .Cases({"and", "minimum", "multiply"}, Combiner::Min)
        .Default(std::nullopt);
  if (isa<ComplexType>(getType()))
    return name == "add" ? Found(Combiner::Sum) : std::nullopt;
  return llvm::StringSwitch<Found>(name)
      .Case("add", Combiner::Sum)
      .Case("multiply", Combiner::Product)
      .Case("maximum", Combiner::Max)
      .Case("minimum", Combiner::Min)
      .Default(std::nullopt);
}

static void describeInto(std::string &text, Value given, Region *region,
                         function_ref<std::string(unsigned)> name) {
  constexpr size_t maxLength = 4096;
  llvm::raw_string_ostream stream(text);
  Value value = skipForwarding(given);
  Operation *op = value.getDefiningOp();
  if (auto argument = dyn_cast<BlockArgument>(value);
      argument && value.getParentRegion() == region) {
    stream << (name ? name(argument.getArgNumber())
                    : std::to_string(argument.getArgNumber()));
    return;
  }
  // JAX may put a constant outside.
  bool isConstant = op && op->getName().stripDialect() == "constant";
  if (!isConstant &&
      (value.getParentRegion() != region || op->getNumRegions() > 0 ||
       op->getNumResults() > 1 || text.size() > maxLength)) {
    stream << (value.getParentRegion() == region ? "!" : "")
           << value.getAsOpaquePointer();
    return;
  }
  stream << op->getName().stripDialect();
  if (isNamed(op, "stablehlo.compare")) {
    stream << op->getAttrOfType<StringAttr>("comparison_direction").strref();
    if (op->getAttr("compare_type") ==
        StringAttr::get(op->getContext(), "TOTALORDER"))
      stream << "total";
  } else if (!op->getAttrs().empty()) {
    stream << op->getAttrDictionary();
  }
  if (op->getName().stripDialect().ends_with("convert"))
    stream << value.getType();
  text += '(';
  llvm::interleave(
      op->getOperands(),
      [&](Value operand) { describeInto(text, operand, region, name); },
      [&] { text += ','; });
  text += ')';
}

std::string
Computation::describe(Value value,
                      function_ref<std::string(unsigned)> name) const {
  std::string text;
  describeInto(text, value, region, name);
  return text;
}
