//===- Collectives.cpp - Communication between devices --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialects.h"
#include "Ops/Shared.h"
#include <set>

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::hlo;

namespace {
/// The groups of a collective, as ours name them.
struct Groups {
  ArrayAttr axes;
  DenseIntElementsAttr table;
  int64_t size = 1;
};
} // namespace

/// Outside a manual computation the function runs on each of these devices.
static int64_t countReplicas(OpImporter &op) {
  auto count =
      op.getSource()->getParentOfType<ModuleOp>()->getAttrOfType<IntegerAttr>(
          "mhlo.num_replicas");
  return count ? static_cast<int64_t>(
                     count.getValue().getLimitedValue(pd::maxDeviceCount))
               : 0;
}

/// From the ids of devices to their positions.
static FailureOr<Shape> getPositions(OpImporter &op, Shape ids) {
  MergedMesh *mesh = op.state.manualMesh;
  for (int64_t &id : ids) {
    if (failed(op.require(
            id >= 0 && id < (mesh ? mesh->size
                                  : static_cast<int64_t>(pd::maxDeviceCount)),
            "ids of its devices, in groups of one size")))
      return failure();
    if (mesh)
      id = llvm::find(mesh->deviceIds, id) - mesh->deviceIds.begin();
  }
  return ids;
}

/// The axes along which any of these pairs of positions differ, the first to
/// differ last.
static ArrayAttr findAxes(MeshOp mesh, ArrayRef<int64_t> first,
                          ArrayRef<int64_t> second) {
  SmallVector<Attribute> axes;
  for (auto [a, b] : llvm::zip_equal(first, second)) {
    int64_t stride = 1;
    for (auto [name, size] : llvm::reverse(
             llvm::zip_equal(mesh.getAxisNames(), mesh.getAxisSizes()))) {
      if (a / stride % size != b / stride % size &&
          !llvm::is_contained(axes, name))
        axes.insert(axes.begin(), name);
      stride *= size;
    }
  }
  return ArrayAttr::get(mesh.getContext(), axes);
}

static std::set<Shape> getRows(DenseIntElementsAttr table) {
  Shape all(table.getValues<int64_t>());
  std::set<Shape> rows;
  for (ArrayRef<int64_t> rest = all; !rest.empty();
       rest = rest.drop_front(table.getType().getDimSize(1)))
    rows.emplace(rest.take_front(table.getType().getDimSize(1)));
  return rows;
}

static FailureOr<Groups> readGroups(OpImporter &op) {
  MergedMesh *mesh = op.state.manualMesh;
  bool hasChannel = op.getInt("channel_id", 0) > 0,
       isGlobal = op.getBool("use_global_device_ids");
  auto given = op.getAttribute<Attribute>("replica_groups");
  auto overAxes = [&](ArrayAttr axes) {
    return Groups{
        axes, {}, getGroups(mesh->op, axes, {}).getType().getDimSize(1)};
  };
  if (auto fields = dyn_cast_or_null<DictionaryAttr>(given)) {
    PDEV_TRY(own, op.state.meshes.getMerged(fields.get("mesh"), op.getLoc()));
    PDEV_TRY(axes, op.state.meshes.getAxes(fields.get("mesh"),
                                           fields.get("axes"), op.getLoc()));
    if (axes.empty())
      return Groups();
    if (failed(op.require(own == mesh && llvm::SmallDenseSet<StringAttr>(
                                             llvm::from_range, axes)
                                                 .size() == axes.size(),
                          "distinct axes of a manual computation around it")))
      return failure();
    return overAxes(op.getArrayAttr(llvm::to_vector_of<Attribute>(axes)));
  }
  auto table = dyn_cast_or_null<DenseIntElementsAttr>(given);
  PDEV_TRY(positions, getPositions(op, op.getInts("replica_groups")));
  if (failed(op.require(table && table.getType().getRank() == 2,
                        "a table of groups")))
    return failure();
  // With a channel but without global ids, some ops span all partitions.
  bool spansPartitions =
      hasChannel && !isGlobal &&
      llvm::is_contained({"all_gather", "all_reduce", "reduce_scatter"},
                         op.getSource()->getName().stripDialect());
  if (mesh && (spansPartitions || (hasChannel && table.empty())))
    return overAxes(mesh->op.getAxisNames());
  if (table.empty())
    return Groups{{}, {}, mesh ? 1 : std::max<int64_t>(countReplicas(op), 1)};
  int64_t size = table.getType().getDimSize(1);
  Groups groups{{}, getGroupsAttr(op.getContext(), positions, size), size};
  if (!mesh || size == 1)
    return groups;
  ArrayAttr axes = findAxes(mesh->op, Shape(size, positions.front()),
                            ArrayRef(positions).take_front(size));
  return getRows(getGroups(mesh->op, axes, {})) == getRows(groups.table)
             ? overAxes(axes)
             : groups;
}

static FailureOr<Tensor> gatherAlong(OpImporter &op, const Groups &groups,
                                     const Tensor &input, int64_t dim) {
  Shape shape(input.getShape());
  if (failed(op.requireValid({shape[dim], groups.size})))
    return failure();
  shape[dim] *= groups.size;
  return groups.size == 1
             ? input
             : input.like(AllGatherOp::create(op, input.getType().clone(shape),
                                              input, dim, groups.axes,
                                              groups.table));
}

static Lowered lowerAllGather(OpImporter &op) {
  PDEV_TRY(groups, readGroups(op));
  Tensors results;
  for (const Tensor &input : op.operands) {
    PDEV_TRY(dim, op.getDim("all_gather_dim", input.getRank()));
    PDEV_TRY(joined, gatherAlong(op, groups, input, dim));
    results.push_back(joined);
  }
  return results;
}

/// The device's rank in its group.
static Scalar getRank(OpImporter &op, const Groups &groups) {
  return op.size(DeviceIdOp::create(op, groups.axes, groups.table).getResult());
}

/// Of the rows that `gatherAlong` has stacked, by their ranks.
static Tensor combineRows(OpImporter &op, const Computation &computation,
                          const Tensor &rows, ArrayRef<int64_t> ranks) {
  auto getRow = [&](int64_t rank) {
    return op.slice(rows, 0, op.getIndexAttr(rank), op.getIndexAttr(1));
  };
  Tensor total = getRow(ranks.front());
  for (int64_t rank : ranks.drop_front())
    total = computation.map({total, getRow(rank)}).front();
  return op.reshapeTo(total, rows.getShape().drop_front());
}

/// With `dim`, each device gets its piece along that.
static FailureOr<Tensor> combineAcross(OpImporter &op, const Groups &groups,
                                       unsigned index,
                                       std::optional<int64_t> dim) {
  PDEV_TRY(region, op.getRegion(0));
  Tensor input = op.operands[index];
  PDEV_TRY(computation, Computation::getReducer(
                            op, *region, op.getOperandType(index), input));
  Shape shape(input.getShape());
  if (dim && failed(op.require(shape[*dim] % groups.size == 0,
                               "a dimension that its groups divide")))
    return failure();
  if (groups.size == 1)
    return input;
  if (dim)
    shape[*dim] /= groups.size;
  Type type = computation.getType();
  if (std::optional<Combiner> combiner = computation.findCombiner()) {
    auto exchange = [&](const Tensor &part) {
      Reduction kind = getReduction(*combiner, part);
      return part.like(
          dim ? Value(ReduceScatterOp::create(op, part.getType().clone(shape),
                                              part, kind, *dim, groups.axes,
                                              groups.table))
              : AllReduceOp::create(op, part, kind, groups.axes, groups.table));
    };
    return isEncoded(type)
               ? encode(op, decode(op, input, type).map(exchange), type)
               : exchange(input);
  }
  PDEV_TRY(all, gatherAlong(op, groups, op.insertUnitDim(input, 0), 0));
  Tensor total = combineRows(op, computation, all, op.getLoops(0, groups.size));
  return dim ? op.slice(total, *dim,
                        (getRank(op, groups) * op.size(shape[*dim])).asSize(),
                        op.getIndexAttr(shape[*dim]))
             : total;
}

/// Our groups have one size, so each device gets all values, and keeps the
/// total of its own group.
static Lowered reduceInUnequalGroups(OpImporter &op,
                                     DenseIntElementsAttr table) {
  op.ignore({"channel_id", "use_global_device_ids"});
  MergedMesh &mesh = *op.state.manualMesh;
  SmallVector<Shape> groups;
  Shape members;
  for (Shape row : getRows(table)) {
    llvm::erase(row, -1);
    PDEV_TRY(positions, getPositions(op, row));
    llvm::append_range(members, positions);
    if (!positions.empty())
      groups.push_back(positions);
  }
  llvm::sort(members);
  if (failed(op.require(llvm::equal(members, llvm::seq(mesh.size)),
                        "each device in one group")))
    return failure();
  PDEV_TRY(region, op.getRegion(0));
  Tensors results = op.operands;
  for (auto [index, result] : llvm::enumerate(results)) {
    PDEV_TRY(computation, Computation::getReducer(
                              op, *region, op.getOperandType(index), result));
    PDEV_TRY(all, gatherAlong(op, {{}, {}, mesh.size},
                              op.insertUnitDim(result, 0), 0));
    for (const Shape &group : groups) {
      Scalar own = getRank(op, {}), isMember = own < 0;
      for (int64_t position : group)
        isMember = isMember | (own == op.size(position));
      result = op.map({combineRows(op, computation, all, group), result},
                      [&](ArrayRef<Scalar> x) {
                        return select(isMember, x[0], Operand(x[1]));
                      });
    }
  }
  return results;
}

static Lowered lowerAllReduce(OpImporter &op) {
  // Shorter groups are padded with -1.
  if (auto table = dyn_cast_or_null<DenseIntElementsAttr>(
          op.getAttribute<Attribute>("replica_groups"));
      table && op.state.manualMesh && table.getType().getRank() == 2 &&
      table.getElementType().isInteger(64) &&
      llvm::is_contained(table.getValues<int64_t>(), -1))
    return reduceInUnequalGroups(op, table);
  PDEV_TRY(groups, readGroups(op));
  Tensors results;
  for (unsigned index : llvm::seq(op.getSource()->getNumOperands())) {
    PDEV_TRY(total, combineAcross(op, groups, index, std::nullopt));
    results.push_back(total);
  }
  return results;
}

static Lowered lowerReduceScatter(OpImporter &op) {
  PDEV_TRY(groups, readGroups(op));
  PDEV_TRY(dim, op.getDim("scatter_dimension", op.operands[0].getRank()));
  return combineAcross(op, groups, 0, dim);
}

static Lowered lowerAllToAll(OpImporter &op) {
  PDEV_TRY(groups, readGroups(op));
  Tensors results;
  for (const Tensor &input : op.operands) {
    Shape shape(input.getShape());
    PDEV_TRY(split, op.getDim("split_dimension", input.getRank()));
    PDEV_TRY(joined, op.getDim("concat_dimension", input.getRank()));
    if (failed(op.require(op.getInt("split_count") == groups.size &&
                              shape[split] % groups.size == 0,
                          "to split a dimension evenly over each group")))
      return failure();
    shape[split] /= groups.size;
    shape[joined] *= groups.size;
    results.push_back(groups.size == 1
                          ? input
                          : Tensor{AllToAllOp::create(
                                op, input.getType().clone(shape), input, split,
                                joined, groups.axes, groups.table)});
  }
  return results;
}

/// `sources` has the position that each of `targets` gets its value from.
static Lowered permuteAcross(OpImporter &op, const Shape &sources,
                             const Shape &targets) {
  MergedMesh *mesh = op.state.manualMesh;
  Tensor input = op.operands[0];
  Shape from(mesh ? mesh->size : std::max<int64_t>(countReplicas(op), 1), -1);
  for (auto [source, target] : llvm::zip_equal(sources, targets)) {
    from.resize(std::max({std::ssize(from), source + 1, target + 1}), -1);
    if (failed(op.require(std::exchange(from[target], source) == -1,
                          "one source for each target")))
      return failure();
  }
  if (sources.empty())
    return op.fill(op.getSizes(input), op.constant(input, 0));
  if (llvm::equal(from, llvm::seq(std::ssize(from))))
    return input;
  // Usually all groups along some axes do the same.
  ArrayAttr axes = mesh ? findAxes(mesh->op, sources, targets) : nullptr;
  std::set<Shape> forms;
  if (axes && !axes.empty())
    for (const Shape &group : getRows(getGroups(mesh->op, axes, {})))
      forms.insert(llvm::map_to_vector(group, [&](int64_t target) -> int64_t {
        return from[target] < 0
                   ? -1
                   : llvm::find(group, from[target]) - group.begin();
      }));
  return Tensor{
      forms.size() == 1
          ? PermuteOp::create(op, input, *forms.begin(), axes, nullptr)
          : PermuteOp::create(op, input, from, nullptr, nullptr)};
}

static Lowered lowerPermute(OpImporter &op) {
  op.ignore({"channel_id"});
  PDEV_TRY(pairs, getPositions(op, op.getInts("source_target_pairs")));
  if (failed(op.require(pairs.size() % 2 == 0, "pairs of devices")))
    return failure();
  Shape sides[2];
  for (auto [index, position] : llvm::enumerate(pairs))
    sides[index % 2].push_back(position);
  return permuteAcross(op, sides[0], sides[1]);
}

static Lowered lowerBroadcastFromFirst(OpImporter &op) {
  if (op.getBool("has_dynamic_root"))
    op.rejectAttribute("has_dynamic_root");
  PDEV_TRY(groups, readGroups(op));
  if (!groups.table)
    return groups.size == 1 ? op.operands[0]
                            : Tensor{BroadcastFromOp::create(
                                  op, op.operands[0], 0, groups.axes, nullptr)};
  // A device that is in no group gets zeros.
  Shape targets(groups.table.getValues<int64_t>()), sources;
  for (size_t index : llvm::seq(targets.size()))
    sources.push_back(targets[index - index % groups.size]);
  return permuteAcross(op, sources, targets);
}

static Lowered lowerPartitionId(OpImporter &op) {
  MergedMesh *mesh = op.state.manualMesh;
  if (!mesh)
    return op.fill({}, encode(op.size(0), op.getResultType()));
  Scalar id = getRank(op, {});
  if (!llvm::is_sorted(mesh->deviceIds))
    id = op.extract(
        createConstant(op, cast<DenseIntOrFPElementsAttr>(
                               op.getI64TensorAttr(mesh->deviceIds))),
        id.value);
  return op.fill({}, encode(id, op.getResultType()));
}

std::optional<Tensor> hlo::findAxisIndex(OpImporter &op) {
  MergedMesh *mesh = op.state.manualMesh;
  Operation *quotient = op.getSource()->getOperand(0).getDefiningOp();
  if (!mesh || !llvm::is_sorted(mesh->deviceIds) ||
      op.operands[0].getRank() != 0 || !isNamed(quotient, "stablehlo.divide") ||
      !isNamed(quotient->getOperand(0).getDefiningOp(),
               "stablehlo.partition_id"))
    return std::nullopt;
  auto getCount = [&](const Tensor &tensor) {
    return std::clamp<int64_t>(
        getConstantIntValue(op.getElement(tensor).value).value_or(0), 0,
        mesh->size + 1);
  };
  int64_t low = getCount(op.state.find(quotient->getOperand(1))->front()),
          high = low * getCount(op.operands[1]);
  if (low >= high || !mesh->axes.contains(low) ||
      (high != mesh->size && !mesh->axes.contains(high)))
    return std::nullopt;
  SmallVector<StringRef> axes;
  for (const auto &[stride, name] : llvm::reverse(mesh->axes))
    if (low <= stride && stride < high)
      axes.push_back(name);
  return op.fill({}, encode(getRank(op, {op.getStrArrayAttr(axes), {}}),
                            op.getResultType()));
}

static Lowered lowerReplicaId(OpImporter &op) {
  bool isAlone = op.state.manualMesh || countReplicas(op) == 1;
  return op.fill(
      {}, encode(isAlone ? op.size(0) : getRank(op, {}), op.getResultType()));
}

OpFamily hlo::getCollectiveOps() {
  return {
      "Collectives",
      {
          {"all_gather", "aa*->aa*", AllTypes, lowerAllGather},
          {"all_reduce", "aa*->aa*", AllTypes, lowerAllReduce},
          {"all_to_all", "aa*->aa*", AllTypes, lowerAllToAll},
          {"reduce_scatter", "a->a", AllTypes, lowerReduceScatter},
          {"collective_permute", "T->T", AllTypes, lowerPermute},
          {"collective_broadcast", "T->T", AllTypes, lowerBroadcastFromFirst},
          {"partition_id", "->i", AllTypes, lowerPartitionId},
          {"replica_id", "->i", AllTypes, lowerReplicaId},
      }};
}
