//===- ControlFlow.cpp - Calls, branches and loops ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialects.h"
#include "Lists.h"
#include "OpImporter.h"
#include "ParallelDevice/Dialect/Utils/Values.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::tf;

using Tensors = SmallVector<Tensor>;

static FailureOr<Region *> getCallee(OpImporter &op, Attribute name) {
  auto symbol = dyn_cast_or_null<FlatSymbolRefAttr>(name);
  if (Region *body = symbol ? op.state.findFunction(symbol) : nullptr)
    return body;
  return op.error() << "names a function that the module does not define";
}

/// The op's regions, or else the functions that `names` refer to.
static FailureOr<SmallVector<Region *>> getBodies(OpImporter &op,
                                                  ArrayRef<StringRef> names) {
  op.ignore({"is_stateless", "output_shapes", "parallel_iterations",
             "shape_invariant"});
  auto bodies =
      llvm::to_vector(llvm::make_pointer_range(op.getSource()->getRegions()));
  SmallVector<Attribute> symbols;
  for (StringRef name : bodies.empty() ? names : ArrayRef<StringRef>()) {
    Attribute symbol = op.getAttribute<Attribute>(name);
    if (auto list = dyn_cast_or_null<ArrayAttr>(symbol))
      llvm::append_range(symbols, list);
    else
      symbols.push_back(symbol);
  }
  for (Attribute symbol : symbols) {
    PDEV_TRY(body, getCallee(op, symbol));
    bodies.push_back(body);
  }
  if (bodies.empty() || (names.size() > 1 && bodies.size() != names.size()))
    return op.error() << "has the wrong number of bodies";
  return bodies;
}

static Lowering call(StringRef attribute) {
  return [=](OpImporter &op) -> Lowered {
    op.ignore({"config", "config_proto", "executor_type",
               "disable_call_shape_inference"});
    PDEV_TRY(callee, getCallee(op, op.getAttribute<Attribute>(attribute)));
    return op.state.importRegion(op, *callee, op.operands);
  };
}

//===----------------------------------------------------------------------===//
// What control flow carries
//===----------------------------------------------------------------------===//

namespace {
/// The form of a value that may come from several places. What is the same in
/// all of them is not carried, and so stays known at compile time.
class Carrier {
public:
  explicit Carrier(const Tensor &first) : first(first) {
    for (size_t level : llvm::seq(first.innerLengths.size()))
      inner.emplace_back(getLengths(first, level));
    for (const Tensor &alternative : first.alternatives)
      alternatives.emplace_back(alternative);
  }

  /// Widens the form to cover `other`. Returns whether it changed.
  FailureOr<bool> cover(OpImporter &op, const Tensor &other);
  /// Expects values of the first's type, before any has been seen.
  void expectChange() {
    if (first.value && isa<RankedTensorType>(first.value.getType()))
      type = first.getType();
  }

  void appendTypes(SmallVectorImpl<Type> &types) const;
  void appendValues(OpImporter &op, const Tensor &value,
                    SmallVectorImpl<Value> &values) const;
  /// Consumes its part of `values`.
  Tensor take(ValueRange &values) const;

private:
  /// One level of the inner lengths of a list, as a list of fixed length.
  Tensor getLengths(const Tensor &list, size_t level) const {
    return makeList(level < list.innerLengths.size() ? list.innerLengths[level]
                                                     : nullptr,
                    first.length);
  }

  Tensor first;
  /// Until a list has items, they may all be the same.
  bool hasItems = !isEmpty(first);
  std::vector<Carrier> inner, alternatives;
  /// Null unless the tensor, or the list's storage, is carried.
  RankedTensorType type;
  bool carriesLength = false;
  /// Null unless the list has `itemShapes` on some path.
  RankedTensorType shapesType;
};

using Carriers = SmallVector<Carrier>;
} // namespace

FailureOr<bool> Carrier::cover(OpImporter &op, const Tensor &other) {
  bool changed = !carriesLength && other.length != first.length;
  carriesLength |= changed;
  if (!first.length != !other.length || first.text != other.text ||
      !llvm::equal(first.formatted, other.formatted, std::equal_to<Value>()))
    return op.error()
           << "needs values of one kind, and constant strings, on all paths";
  if (other.length && !isEmpty(other)) {
    DenseElementsAttr common = !hasItems || other.commonItem == first.commonItem
                                   ? other.commonItem
                                   : nullptr;
    changed |= std::exchange(first.commonItem, common) != common;
    hasItems = true;
  }
  bool areSame =
      other.value == first.value && other.itemShapes == first.itemShapes;
  if (Value shapes = other.itemShapes ? other.itemShapes : first.itemShapes;
      shapes && !shapesType && !areSame) {
    auto known = cast<RankedTensorType>(shapes.getType());
    SmallVector<int64_t> shape(known.getRank(), ShapedType::kDynamic);
    shape.back() = known.getShape().back();
    shapesType = known.clone(shape);
    changed = true;
  }
  while (inner.size() < other.innerLengths.size())
    inner.emplace_back(makeList(nullptr, first.length));
  for (auto [level, lengths] : llvm::enumerate(inner)) {
    PDEV_TRY(widened, lengths.cover(op, getLengths(other, level)));
    changed |= widened;
  }
  while (alternatives.size() < other.alternatives.size()) {
    alternatives.emplace_back(getAlternative(first, alternatives.size()));
    first.alternativeDepth = other.alternativeDepth;
  }
  for (auto [branch, alternative] : llvm::enumerate(alternatives)) {
    PDEV_TRY(widened, alternative.cover(op, getAlternative(other, branch)));
    changed |= widened;
  }
  if (!type && other.value == first.value)
    return changed;
  // A list without storage can take any.
  if (!other.value) {
    if (type)
      return changed;
    expectChange();
    return true;
  }
  if (!isa<RankedTensorType>(other.value.getType()))
    return op.error()
           << "chooses a variable at run time, which is not supported";

  RankedTensorType known = type;
  if (!known)
    known = first.value ? dyn_cast<RankedTensorType>(first.value.getType())
                        : other.getType();
  if (!known || known.getRank() != other.getRank() ||
      known.getElementType() != other.getType().getElementType())
    return op.error()
           << "needs one rank and element type on all paths, but has " << known
           << " and " << other.getType();
  auto joined = cast<RankedTensorType>(joinShapes({known, other.getType()}));
  return std::exchange(type, joined) != joined || changed;
}

void Carrier::appendTypes(SmallVectorImpl<Type> &types) const {
  if (type)
    types.push_back(type);
  if (shapesType)
    types.push_back(shapesType);
  if (carriesLength)
    types.push_back(first.length.getType());
  for (const Carrier &part : llvm::concat<const Carrier>(inner, alternatives))
    part.appendTypes(types);
}

void Carrier::appendValues(OpImporter &op, const Tensor &value,
                           SmallVectorImpl<Value> &values) const {
  if (type)
    values.push_back(
        castValue(op, op.getLoc(), type,
                  value.value ? value : addStorage(op, value, type)));
  if (shapesType)
    values.push_back(castValue(op, op.getLoc(), shapesType,
                               value.value
                                   ? getItemShapes(op, value)
                                   : addStorage(op, value, shapesType)));
  if (carriesLength)
    values.push_back(value.length);
  for (auto [level, lengths] : llvm::enumerate(inner))
    lengths.appendValues(op, getLengths(value, level), values);
  for (auto [branch, alternative] : llvm::enumerate(alternatives))
    alternative.appendValues(op, getAlternative(value, branch), values);
}

Tensor Carrier::take(ValueRange &values) const {
  auto next = [&] {
    return std::exchange(values, values.drop_front()).front();
  };
  Tensor result = first;
  if (type)
    result.value = next();
  if (shapesType)
    result.itemShapes = next();
  if (carriesLength)
    result.length = next();
  result.innerLengths.clear();
  for (const Carrier &lengths : inner)
    result.innerLengths.push_back(lengths.take(values).value);
  result.alternatives.clear();
  for (const Carrier &alternative : alternatives)
    result.alternatives.push_back(alternative.take(values));
  return result;
}

static FailureOr<bool> cover(OpImporter &op, Carriers &carriers,
                             ArrayRef<Tensor> values) {
  if (values.size() != carriers.size())
    return op.error() << "has a body with " << values.size() << " results, not "
                      << carriers.size();
  bool changed = false;
  for (auto [carrier, value] : llvm::zip_equal(carriers, values)) {
    PDEV_TRY(widened, carrier.cover(op, value));
    changed |= widened;
  }
  return changed;
}

static SmallVector<Type> getTypes(const Carriers &carriers) {
  SmallVector<Type> types;
  for (const Carrier &carrier : carriers)
    carrier.appendTypes(types);
  return types;
}

static SmallVector<Value> flatten(OpImporter &op, const Carriers &carriers,
                                  ArrayRef<Tensor> tensors) {
  SmallVector<Value> values;
  for (auto [carrier, tensor] : llvm::zip_equal(carriers, tensors))
    carrier.appendValues(op, tensor, values);
  return values;
}

static Tensors unflatten(const Carriers &carriers, ValueRange values) {
  return llvm::map_to_vector(
      carriers, [&](const Carrier &carrier) { return carrier.take(values); });
}

/// As in Python, a scalar is true unless it is zero, and a tensor unless it is
/// empty.
static FailureOr<Scalar> getTruth(OpImporter &op, const Tensor &condition) {
  if (!condition.value || condition.length ||
      !isa<RankedTensorType>(condition.value.getType()))
    return op.error() << "needs a numeric condition";
  if (condition.getRank() == 0)
    return convert(op.getElement(condition, {}), op.getI1Type());
  return op.product(op.getSizes(condition)) != 0;
}

//===----------------------------------------------------------------------===//
// Branches
//===----------------------------------------------------------------------===//

static Lowered importBranch(OpImporter &op, ArrayRef<Region *> bodies,
                            size_t index) {
  llvm::SaveAndRestore branch(op.state.branch, index);
  return op.state.importRegion(op, *bodies[index],
                               ArrayRef(op.operands).drop_front());
}

/// For a gradient, each branch returns its intermediate values as optionals,
/// and unrelated ones share a result. Those become alternatives of it. `none`
/// is the length 0.
static void separateOptionals(ArrayRef<Region *> bodies,
                              MutableArrayRef<Tensors> results, Value none) {
  for (size_t index : llvm::seq(results.front().size())) {
    SmallVector<size_t> filled;
    for (auto [branch, body] : llvm::enumerate(bodies))
      if (Operation &end = body->front().back();
          index < end.getNumOperands() &&
          hasName(skipIdentities(end.getOperand(index)).getDefiningOp(),
                  "tf.OptionalFromValue"))
        filled.push_back(branch);
    auto isLikeFirst = [&](size_t branch) {
      const Tensor &own = results[branch][index],
                   &first = results[filled.front()][index];
      return own.innerLengths.empty() && first.innerLengths.empty() &&
             own.getType() == first.getType() && own.getType().hasStaticShape();
    };
    if (filled.size() < 2 || llvm::all_of(filled, isLikeFirst))
      continue;
    for (size_t branch : filled) {
      Tensor &optional = results[branch][index],
             choice = makeList(nullptr, optional.length);
      choice.alternatives.assign(bodies.size(), makeList(nullptr, none));
      choice.alternatives[branch] = optional;
      optional = choice;
    }
  }
}

/// Whether lists take the value as the shape of their items, and nothing else
/// uses it.
static bool isOnlyItemShape(Value value) {
  return llvm::all_of(value.getUses(), [](OpOperand &use) {
    Operation *user = use.getOwner();
    if (hasName(user, "tf.Identity"))
      return isOnlyItemShape(user->getResult(0));
    unsigned index = use.getOperandNumber();
    StringRef name = user->getName().getStringRef();
    return (index == 0 &&
            (name == "tf.EmptyTensorList" || name == "tf.TensorListReserve")) ||
           (index == 1 &&
            (name == "tf.TensorListFromTensor" ||
             name == "tf.TensorListStack" || name == "tf.TensorListPopBack")) ||
           (index == 2 &&
            (name == "tf.TensorListGetItem" || name == "tf.TensorListGather"));
  });
}

/// A vectorised loop chooses between a vector of sizes and the scalar -1, which
/// says that the shape is unknown. Lists learn it from their items anyway.
static void forgetItemShapes(OpImporter &op, MutableArrayRef<Tensors> results,
                             Value unknown) {
  for (OpResult result : op.getSource()->getResults()) {
    unsigned index = result.getResultNumber();
    auto hasRank = [&](int64_t rank) {
      return llvm::any_of(results, [&](const Tensors &yielded) {
        return index < yielded.size() && yielded[index].value &&
               !yielded[index].length &&
               getElementTypeOrSelf(yielded[index].value).isInteger(32) &&
               yielded[index].getRank() == rank;
      });
    };
    if (hasRank(0) && hasRank(1) && isOnlyItemShape(result))
      for (Tensors &yielded : results)
        if (index < yielded.size())
          yielded[index] = {unknown};
  }
}

/// `create` makes the op, and returns a region for each branch.
static Lowered importBranches(OpImporter &op, ArrayRef<Region *> bodies,
                              function_ref<Operation *(TypeRange)> create,
                              ArrayRef<unsigned> regionOfBranch) {
  Value none = op.size(0),
        unknown = op.fill({}, convert(op.size(-1), op.getI32Type()));
  OpBuilder::InsertPoint outside = op.saveInsertionPoint();
  std::vector<Region> branches(bodies.size());
  SmallVector<Tensors> results;
  for (auto [index, branch] : llvm::enumerate(branches)) {
    op.createBlock(&branch);
    PDEV_TRY(yielded, importBranch(op, bodies, index));
    results.push_back(yielded);
  }
  separateOptionals(bodies, results, none);
  forgetItemShapes(op, results, unknown);
  Carriers carriers = llvm::to_vector_of<Carrier>(results.front());
  for (const Tensors &yielded : llvm::drop_begin(results))
    if (failed(cover(op, carriers, yielded)))
      return failure();
  for (auto [branch, yielded] : llvm::zip_equal(branches, results)) {
    op.setInsertionPointToEnd(&branch.front());
    scf::YieldOp::create(op, flatten(op, carriers, yielded));
  }
  op.restoreInsertionPoint(outside);
  Operation *choice = create(getTypes(carriers));
  for (auto [branch, region] : llvm::zip_equal(branches, regionOfBranch))
    choice->getRegion(region).takeBody(branch);
  return unflatten(carriers, choice->getResults());
}

static Lowered lowerIf(OpImporter &op) {
  PDEV_TRY(bodies, getBodies(op, {"then_branch", "else_branch"}));
  PDEV_TRY(condition, getTruth(op, op.operands[0]));
  if (std::optional<int64_t> known = getConstantIntValue(condition.value))
    return importBranch(op, bodies, *known ? 0 : 1);
  auto create = [&](TypeRange types) {
    return scf::IfOp::create(op, types, condition.value, /*addThenBlock=*/false,
                             /*addElseBlock=*/false);
  };
  return importBranches(op, bodies, create, {0, 1});
}

/// An index out of range takes the last branch.
static Lowered lowerCase(OpImporter &op) {
  PDEV_TRY(bodies, getBodies(op, {"branches"}));
  PDEV_TRY(selector, op.getScalarOperand(0));
  int64_t last = std::ssize(bodies) - 1;
  std::optional<int64_t> known = getConstantIntValue(selector.value);
  if (known || last == 0)
    return importBranch(op, bodies,
                        known && *known >= 0 ? std::min(*known, last) : last);
  // The default region comes first.
  auto regions = llvm::to_vector(llvm::seq<unsigned>(1, last + 1));
  regions.push_back(0);
  auto create = [&](TypeRange types) {
    return scf::IndexSwitchOp::create(
        op, types, convert(selector, op.getIndexType()).value,
        op.getLoops(0, last), last);
  };
  return importBranches(op, bodies, create, regions);
}

//===----------------------------------------------------------------------===//
// Loops
//===----------------------------------------------------------------------===//

/// Whether the body plainly hands its argument back.
static bool passesThrough(Block &body, unsigned index) {
  if (index >= body.getNumArguments() || index >= body.back().getNumOperands())
    return false;
  return skipIdentities(body.back().getOperand(index)) ==
         body.getArgument(index);
}

/// Imports the body for the types that the loop starts with, and again with
/// wider ones for as long as it gives others.
static Lowered lowerWhile(OpImporter &op) {
  PDEV_TRY(bodies, getBodies(op, {"cond", "body"}));
  if (bodies[1]->empty() || bodies[1]->front().empty())
    return op.error() << "has an empty body";
  Carriers carriers = llvm::to_vector_of<Carrier>(op.operands);
  for (auto [index, carrier] : llvm::enumerate(carriers))
    if (!passesThrough(bodies[1]->front(), index))
      carrier.expectChange();

  OpBuilder::InsertPoint outside = op.saveInsertionPoint();
  Region before, after;
  auto enter = [&](Region &region) {
    SmallVector<Type> types = getTypes(carriers);
    return op.createBlock(&region, {}, types,
                          SmallVector<Location>(types.size(), op.getLoc()));
  };
  while (true) {
    Tensors current = unflatten(carriers, enter(after)->getArguments());
    PDEV_TRY(next, op.state.importRegion(op, *bodies[1], current));
    PDEV_TRY(changed, cover(op, carriers, next));
    if (!changed) {
      scf::YieldOp::create(op, flatten(op, carriers, next));
      break;
    }
    // Each level of nested loops multiplies the attempts.
    constexpr int64_t maxRetries = 10'000;
    if (++op.state.loopRetries > maxRetries)
      return op.error()
             << "changes its shapes, and loops have been imported again "
             << maxRetries << " times for that; give them shape invariants";
    after.dropAllReferences();
    after.getBlocks().clear();
    op.state.evaluator = Evaluator();
  }

  ValueRange arguments = enter(before)->getArguments();
  PDEV_TRY(answer, op.state.importRegion(op, *bodies[0],
                                         unflatten(carriers, arguments)));
  if (answer.size() != 1)
    return op.error() << "needs a condition with one result";
  PDEV_TRY(condition, getTruth(op, answer.front()));
  scf::ConditionOp::create(op, condition.value, arguments);

  op.restoreInsertionPoint(outside);
  auto loop = scf::WhileOp::create(op, getTypes(carriers),
                                   flatten(op, carriers, op.operands));
  loop.getBefore().takeBody(before);
  loop.getAfter().takeBody(after);
  return unflatten(carriers, loop.getResults());
}

static Lowered lowerToBool(OpImporter &op) {
  PDEV_TRY(truth, getTruth(op, op.operands[0]));
  return op.fill({}, truth);
}

OpFamily mlir::pdev::tf::getControlFlowOps() {
  return {"Control flow",
          {
              {"PartitionedCall", "?*->?*", AllTypes, call("f")},
              {"StatefulPartitionedCall", "?*->?*", AllTypes, call("f")},
              {"LegacyCall", "?*->?*", AllTypes, call("f")},
              {"func.call", "?*->?*", AllTypes, call("callee")},
              {"If", "T?*->?*", AllTypes, lowerIf},
              {"IfRegion", "T->?*", AllTypes, lowerIf},
              {"Case", "i?*->?*", AllTypes, lowerCase},
              {"CaseRegion", "i->?*", AllTypes, lowerCase},
              {"While", "?*->?*", AllTypes, lowerWhile},
              {"WhileRegion", "?*->?*", AllTypes, lowerWhile},
              {"ToBool", "T->b", Plain, lowerToBool},
          }};
}
