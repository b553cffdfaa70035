//===- Sharding.cpp - Shardy's constraints and manual computations --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Ops/Shared.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::hlo;

static Lowered lowerConstraint(OpImporter &op) {
  Tensor input = op.operands[0];
  PDEV_TRY(sharding,
           op.state.meshes.getSharding(
               op.getAttribute<Attribute>("sharding", false),
               input.getType().clone(op.getOperandType()), op.getLoc()));
  // No op keeps other terms apart, so each would add them up once more.
  if (!op.getOperandType().isF32() && !op.getOperandType().isF64())
    sharding.layout =
        LayoutAttr::get(op.getContext(), sharding.layout.getSplits());
  return constrain(op, input, sharding);
}

static FailureOr<SmallVector<Sharding>>
getShardings(OpImporter &op, StringRef name, TypeRange types) {
  auto list = op.getAttribute<ArrayAttr>(name, /*isRequired=*/false);
  SmallVector<Sharding> shardings;
  if (failed(op.require((list ? list.size() : 0) == types.size(),
                        "an entry in '" + name + "' for each tensor")))
    return failure();
  for (auto [index, type] : llvm::enumerate(types)) {
    PDEV_TRY(sharding, op.state.meshes.getSharding(list[index],
                                                   cast<RankedTensorType>(type),
                                                   op.getLoc()));
    shardings.push_back(sharding);
  }
  return shardings;
}

/// The part of a layout that is along the manual axes. Divides `shape` by it,
/// or with `isWhole` unset multiplies it.
static FailureOr<Attribute> getCut(OpImporter &op, const Sharding &sharding,
                                   ArrayRef<StringAttr> manual, Shape &shape,
                                   bool isWhole) {
  MeshOp mesh = sharding.mesh->op;
  SmallVector<SplitAttr> splits;
  for (auto [size, split] :
       llvm::zip_equal(shape, sharding.layout.getSplits())) {
    ArrayRef<StringAttr> axes = split.getAxes().take_while(
        [&](StringAttr axis) { return llvm::is_contained(manual, axis); });
    int64_t count = 1;
    for (StringAttr axis : axes)
      count *= mesh.getAxisSizes()[*mesh.findAxis(axis)];
    if (failed(op.require(!isWhole || size % count == 0,
                          "dimensions that their manual axes divide")) ||
        failed(
            op.require(llvm::none_of(split.getAxes().drop_front(axes.size()),
                                     [&](StringAttr axis) {
                                       return llvm::is_contained(manual, axis);
                                     }),
                       "manual axes to come before the others in a dimension")))
      return failure();
    size = isWhole ? size / count : size * count;
    splits.push_back(SplitAttr::get(op.getContext(), axes, 1));
  }
  if (failed(op.requireValid(shape)))
    return failure();
  auto partial = llvm::filter_to_vector(
      sharding.layout.getPartialAxes(),
      [&](StringAttr axis) { return llvm::is_contained(manual, axis); });
  return Attribute(
      LayoutAttr::get(op.getContext(), splits, Reduction::Sum, partial));
}

static Lowered lowerManual(OpImporter &op) {
  Operation *source = op.getSource();
  PDEV_TRY(body, op.getRegion(0));
  PDEV_TRY(inputs, getShardings(op, "in_shardings", source->getOperandTypes()));
  PDEV_TRY(outputs,
           getShardings(op, "out_shardings", source->getResultTypes()));
  auto names = op.getAttribute<ArrayAttr>("manual_axes", /*isRequired=*/false);
  // With neither operands nor results it names no mesh, and is there for a
  // callback.
  bool namesMesh = !inputs.empty() || !outputs.empty();
  PDEV_TRY(mesh, namesMesh
                     ? FailureOr<MergedMesh *>(
                           (outputs.empty() ? inputs : outputs).front().mesh)
                     : op.state.meshes.getWhole(op.getLoc()));
  if (!mesh->op || !names || names.empty())
    return op.state.importRegion(op, *body, op.operands);
  SmallVector<StringAttr> axes =
      llvm::to_vector(mesh->op.getAxisNames().getAsRange<StringAttr>());
  if (namesMesh) {
    auto shardings = source->getAttrOfType<ArrayAttr>(
        outputs.empty() ? "in_shardings" : "out_shardings");
    PDEV_TRY(named, op.state.meshes.getAxes(
                        cast<DictionaryAttr>(shardings[0]).get("mesh"), names,
                        op.getLoc()));
    axes = named;
  }
  if (failed(
          op.require(llvm::all_of(llvm::concat<Sharding>(inputs, outputs),
                                  [&](const Sharding &each) {
                                    return each.mesh == mesh;
                                  }) &&
                         (!op.state.manualMesh || op.state.manualMesh == mesh),
                     "all its shardings on one mesh")))
    return failure();

  Region region;
  Block &block = region.emplaceBlock();
  SmallVector<Value> operands;
  SmallVector<Attribute> inputCuts, outputCuts;
  Tensors pieces;
  for (auto [operand, sharding] : llvm::zip_equal(op.operands, inputs)) {
    Shape shape(operand.getShape());
    PDEV_TRY(cut, getCut(op, sharding, axes, shape, /*isWhole=*/true));
    inputCuts.push_back(cut);
    operands.push_back(constrain(op, operand, sharding));
    pieces.push_back(operand.like(
        block.addArgument(operand.getType().clone(shape), op.getLoc())));
  }
  llvm::SaveAndRestore inside(op.state.manualMesh, mesh);
  OpBuilder builder(op.getContext());
  builder.setInsertionPointToEnd(&block);
  PDEV_TRY(yielded, op.state.importRegion(builder, *body, pieces));
  YieldOp::create(builder, op.getLoc(), llvm::to_vector_of<Value>(yielded));
  if (failed(op.require(yielded.size() == outputs.size(),
                        "a body that gives a piece of each result")))
    return failure();
  SmallVector<Type> types;
  for (auto [piece, sharding] : llvm::zip_equal(yielded, outputs)) {
    Shape shape(piece.getShape());
    if (failed(op.require(shape.size() == sharding.layout.getSplits().size(),
                          "a body that gives a piece of each result")))
      return failure();
    PDEV_TRY(cut, getCut(op, sharding, axes, shape, /*isWhole=*/false));
    outputCuts.push_back(cut);
    types.push_back(piece.getType().clone(shape));
  }
  auto manual = ManualOp::create(
      op, types, mesh->op.getRef(),
      op.getArrayAttr(llvm::to_vector_of<Attribute>(axes)), operands,
      op.getArrayAttr(inputCuts), op.getArrayAttr(outputCuts));
  manual.getRegion().takeBody(region);
  Tensors results;
  for (auto [result, sharding] : llvm::zip_equal(manual.getResults(), outputs))
    results.push_back(constrain(op, {result}, sharding));
  return results;
}

static Lowered lowerNamed(OpImporter &op) {
  op.ignore({"name"});
  PDEV_TRY(body, op.getRegion(0));
  auto constrainAll = [&](StringRef name, TypeRange types,
                          Tensors tensors) -> Lowered {
    if (!op.getSource()->hasAttr(name))
      return tensors;
    PDEV_TRY(shardings, getShardings(op, name, types));
    if (failed(op.require(tensors.size() == types.size(),
                          "a body that gives each result")))
      return failure();
    for (auto [tensor, sharding] : llvm::zip_equal(tensors, shardings))
      tensor = constrain(op, tensor, sharding);
    return tensors;
  };
  PDEV_TRY(arguments,
           constrainAll("in_shardings", op.getSource()->getOperandTypes(),
                        op.operands));
  PDEV_TRY(results, op.state.importRegion(op, *body, arguments));
  return constrainAll("out_shardings", op.getSource()->getResultTypes(),
                      results);
}

/// These only steer Shardy's own propagation.
static Lowered ignoreHint(OpImporter &op) {
  op.ignore({"allowed_direction", "group_id"});
  op.state.warnOfIgnored(op.getSource()->getName().getStringRef(), op.getLoc());
  return Tensors(
      ArrayRef(op.operands).take_front(op.getSource()->getNumResults()));
}

OpFamily hlo::getShardingOps() {
  return {"Sharding",
          {
              {"sdy.sharding_constraint", "T->T", AllTypes, lowerConstraint},
              {"sdy.reshard", "T->T", AllTypes, lowerConstraint},
              {"sdy.manual_computation", "a*->a*", AllTypes, lowerManual},
              {"sdy.named_computation", "a*->a*", AllTypes, lowerNamed},
              {"sdy.propagation_barrier", "T->T", AllTypes, ignoreHint},
              {"sdy.sharding_group", "T->", AllTypes, ignoreHint},
          }};
}
