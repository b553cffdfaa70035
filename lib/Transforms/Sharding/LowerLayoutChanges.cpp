//===- LowerLayoutChanges.cpp - Reshards as collectives -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Utils/PassDetail.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_LOWERLAYOUTCHANGESPASS
#include "ParallelDevice/Transforms/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;

namespace {
/// The steps from one layout to another: reduce, gather each dimension, slice.
class Resharder {
public:
  Resharder(MeshOp mesh, ParallelTensorType from, ParallelTensorType to);

  /// What a device holds after each step. Devices that agree share a body.
  SmallVector<Type> getLocalTypes(int64_t position) const;
  void buildBody(Region &body, Location loc, int64_t position) const;

private:
  struct Gather {
    int64_t dim;
    ArrayRef<StringAttr> axes;
    ParallelTensorType result;
  };

  Value slice(OpBuilder &builder, Location loc, Value value,
              RankedTensorType type) const;

  MeshOp mesh;
  ParallelTensorType from, gathered, to;
  SmallVector<Gather> gathers;
};
} // namespace

Resharder::Resharder(MeshOp mesh, ParallelTensorType from,
                     ParallelTensorType to)
    : mesh(mesh), from(from), gathered(from), to(to) {
  SmallVector<SplitAttr> splits(from.getSplits());
  for (auto [dim, split] : llvm::enumerate(splits)) {
    // The major axes that both layouts share cut the dimension alike.
    ArrayRef<StringAttr> axes = split.getAxes();
    size_t kept = 0;
    if (!to.getSplits().empty() &&
        to.getSplits()[dim].getBlock() == split.getBlock())
      kept = llvm::mismatch(axes, to.getSplits()[dim].getAxes()).first -
             axes.begin();
    if (kept == axes.size())
      continue;
    split = SplitAttr::get(from.getContext(), axes.take_front(kept),
                           split.getBlock());
    gathered = ParallelTensorType::get(from.getContext(), from.getGlobalType(),
                                       from.getMesh(), splits, Reduction::Sum,
                                       {}, {}, {});
    gathers.push_back(
        {static_cast<int64_t>(dim), axes.drop_front(kept), gathered});
  }
}

SmallVector<Type> Resharder::getLocalTypes(int64_t position) const {
  SmallVector<Type> types = {getLocalType(from, mesh, position)};
  for (const Gather &gather : gathers)
    types.push_back(getLocalType(gather.result, mesh, position));
  types.push_back(getLocalType(to, mesh, position));
  return types;
}

Value Resharder::slice(OpBuilder &builder, Location loc, Value value,
                       RankedTensorType type) const {
  SmallVector<SmallVector<int64_t>> starts(type.getRank());
  for (int64_t position : llvm::seq(MeshOp(mesh).getSize()))
    for (auto [table, held, wanted] :
         llvm::zip_equal(starts, getPieces(gathered, mesh, position),
                         getPieces(to, mesh, position)))
      table.push_back(wanted.offset - held.offset);

  Value position = DeviceIdOp::create(builder, loc, nullptr, nullptr);
  SmallVector<OpFoldResult> offsets;
  SmallVector<OpFoldResult> sizes = tensor::getMixedSizes(builder, loc, value);
  for (auto [dim, table] : llvm::enumerate(starts)) {
    if (llvm::all_equal(table)) {
      offsets.push_back(builder.getIndexAttr(table.front()));
    } else {
      Value constant = arith::ConstantOp::create(
          builder, loc, builder.getIndexTensorAttr(table));
      offsets.push_back(
          tensor::ExtractOp::create(builder, loc, constant, position)
              .getResult());
    }
    if (!type.isDynamicDim(dim))
      sizes[dim] = builder.getIndexAttr(type.getDimSize(dim));
  }
  SmallVector<OpFoldResult> strides(type.getRank(), builder.getIndexAttr(1));
  return tensor::ExtractSliceOp::create(builder, loc, type, value, offsets,
                                        sizes, strides);
}

void Resharder::buildBody(Region &body, Location loc, int64_t position) const {
  SmallVector<Type> types = getLocalTypes(position);
  OpBuilder builder(loc.getContext());
  Value value =
      builder.createBlock(&body, {}, types.front(), loc)->getArgument(0);

  SmallVector<Attribute> reduced;
  for (StringAttr axis : from.getPartialAxes())
    if (!llvm::is_contained(to.getPartialAxes(), axis))
      reduced.push_back(axis);
  if (!reduced.empty())
    value = AllReduceOp::create(builder, loc, value, from.getPartialReduction(),
                                builder.getArrayAttr(reduced), nullptr);
  for (auto [gather, type] : llvm::zip(gathers, llvm::drop_begin(types)))
    value = AllGatherOp::create(
        builder, loc, type, value, gather.dim,
        builder.getArrayAttr(llvm::to_vector_of<Attribute>(gather.axes)),
        nullptr);
  if (value.getType() != types.back())
    value = slice(builder, loc, value, cast<RankedTensorType>(types.back()));
  YieldOp::create(builder, loc, value);
}

static Value reshard(OpBuilder &builder, Location loc, MeshOp mesh, Value input,
                     ParallelTensorType type) {
  if (input.getType() == type)
    return input;
  Resharder resharder(mesh, cast<ParallelTensorType>(input.getType()), type);
  DenseMap<Type, int64_t> bodies;
  SmallVector<int64_t> bodyOfDevice, firstPositions;
  for (int64_t position : llvm::seq(mesh.getSize())) {
    auto [body, isNew] = bodies.try_emplace(
        builder.getTupleType(resharder.getLocalTypes(position)), bodies.size());
    bodyOfDevice.push_back(body->second);
    if (isNew)
      firstPositions.push_back(position);
  }
  auto region = ReplicateOp::create(
      builder, loc, type, mesh.getRef(), input,
      bodies.size() > 1 ? builder.getDenseI64ArrayAttr(bodyOfDevice) : nullptr,
      bodies.size());
  for (auto [body, position] :
       llvm::zip_equal(region.getBodies(), firstPositions))
    resharder.buildBody(body, loc, position);
  return region.getResult(0);
}

static void lower(Operation *op) {
  IRRewriter rewriter(op);
  Location loc = op->getLoc();
  Value value = op->getOperand(0);
  ParallelTensorType from = getParallelType(value.getType());
  ParallelTensorType to = getParallelType(op->getResult(0).getType());
  ParallelTensorType either = from ? from : to;
  MeshOp mesh = getMesh(op, either.getMesh());
  auto whole = ParallelTensorType::getReplicated(either.getGlobalType(),
                                                 either.getMesh());
  if (!from)
    value = BroadcastOp::create(rewriter, loc, whole, value);
  value = reshard(rewriter, loc, mesh, value, to ? to : whole);
  if (!to)
    value = UnpackOp::create(rewriter, loc, value, mesh).getResult(0);
  rewriter.replaceOp(op, value);
}

namespace {
struct LowerLayoutChanges
    : pdev::impl::LowerLayoutChangesPassBase<LowerLayoutChanges> {
  void runOnOperation() override {
    getOperation().walk([](Operation *op) {
      if (isa<AssembleOp, DistributeOp, ReshardOp>(op))
        lower(op);
    });
  }
};
} // namespace
