//===- Devices.cpp - Launches, replicas and layouts -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "OpImporter.h"
#include "ParallelDevice/Dialect/Mesh.h"
#include "ParallelDevice/Dialect/Utils/Values.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::tf;

/// Packs a tensor per replica, and returns the view that their ops use.
static Tensor pack(OpImporter &op, MeshOp mesh, ArrayRef<Tensor> inputs) {
  auto types =
      llvm::map_to_vector(inputs, [](const Tensor &input) -> TensorType {
        return input.getType();
      });
  ParallelTensorType type = getVaryingType(mesh, types);
  Value packed = PackOp::create(op, type, llvm::to_vector_of<Value>(inputs));
  return inputs.front().like(
      ToLocalOp::create(op, type.getGlobalType(), packed));
}

static void unpack(OpImporter &op, MeshOp mesh, const Tensor &local,
                   SmallVectorImpl<Tensor> &results) {
  Value parallel = FromLocalOp::create(
      op, getVaryingType(mesh, TensorType(local.getType())), local);
  for (Value component : UnpackOp::create(op, parallel, mesh).getResults())
    results.push_back(local.like(component));
}

static LogicalResult requireAlike(OpImporter &op, ArrayRef<Tensor> inputs) {
  if (llvm::all_of(inputs, [&](const Tensor &input) {
        return input.getRank() == inputs.front().getRank() &&
               input.isUnsigned == inputs.front().isUnsigned &&
               input.getElementType() == inputs.front().getElementType();
      }))
    return success();
  return op.error() << "needs inputs of one rank and element type";
}

static Lowered lowerReplicatedInput(OpImporter &op) {
  op.ignore({"index", "is_mirrored_variable"});
  // One packed input serves all replicas, as any outside value does.
  if (op.getBool("is_packed"))
    return op.operands.front();
  PDEV_TRY(mesh, op.state.getMesh(op.operands.size(), op.getLoc()));
  if (failed(requireAlike(op, op.operands)))
    return failure();
  return pack(op, mesh, op.operands);
}

static Lowered lowerReplicatedOutput(OpImporter &op) {
  PDEV_TRY(mesh, op.state.getMesh(op.getNumResults(), op.getLoc()));
  SmallVector<Tensor> results;
  unpack(op, mesh, op.operands[0], results);
  return results;
}

/// The options of the TPU compiler, which do not affect the results.
static void ignoreTpuOptions(OpImporter &op) {
  op.ignore({"allow_soft_placement", "computation_shape", "device_assignment",
             "host_compute_core", "input_sharding_configuration",
             "num_cores_per_replica", "output_sharding_configuration",
             "padding_map", "step_marker_location", "topology",
             "tpu_compile_options_proto", "use_spmd_for_xla_partitioning",
             "use_tpu"});
}

static Lowered lowerMetadata(OpImporter &op) {
  ignoreTpuOptions(op);
  PDEV_TRY(mesh, op.state.getMesh(op.getInt("num_replicas"), op.getLoc()));
  op.state.clusters[op.getAttribute<StringAttr>("_tpu_replicate")] = mesh;
  return SmallVector<Tensor>();
}

static FailureOr<Region *> getRegion(OpImporter &op) {
  if (op.getSource()->getNumRegions() != 1)
    return op.error() << "needs one region";
  return &op.getSource()->getRegion(0);
}

/// The operands are the replicated inputs, each `n` times, then the packed
/// ones.
static Lowered lowerReplicate(OpImporter &op) {
  op.ignore({"operandSegmentSizes", "devices"});
  PDEV_TRY(body, getRegion(op));
  PDEV_TRY(mesh, op.state.getMesh(op.getInt("n"), op.getLoc()));
  size_t count = mesh.getSize(),
         numArguments = body->empty() ? 0 : body->getNumArguments();
  SmallVector<Tensor> arguments;
  ArrayRef<Tensor> rest = op.operands;
  for (; rest.size() >= count && arguments.size() + rest.size() > numArguments;
       rest = rest.drop_front(count)) {
    ArrayRef<Tensor> inputs = rest.take_front(count);
    if (failed(requireAlike(op, inputs)))
      return failure();
    arguments.push_back(pack(op, mesh, inputs));
  }
  llvm::append_range(arguments, rest);
  PDEV_TRY(locals, op.state.importRegion(op, *body, arguments, mesh.getRef()));
  SmallVector<Tensor> results;
  for (const Tensor &local : locals) {
    if (!local.value || local.length ||
        !isa<RankedTensorType>(local.value.getType()))
      return op.error() << "can only return numeric tensors";
    unpack(op, mesh, local, results);
  }
  return results;
}

/// The importer gives the op's device to what it emits.
static Lowered lowerRegion(OpImporter &op) {
  ignoreTpuOptions(op);
  PDEV_TRY(body, getRegion(op));
  return op.state.importRegion(op, *body, {});
}

static Lowered lowerFunction(OpImporter &op) {
  ignoreTpuOptions(op);
  auto name = op.getAttribute<FlatSymbolRefAttr>("func");
  Region *body = name ? op.state.findFunction(name) : nullptr;
  if (!body)
    return op.error() << "names a function that the module does not define";
  return op.state.importRegion(op, *body, op.operands);
}

static Lowered lowerCrossReplicaSum(OpImporter &op) {
  Tensor table = op.operands[1];
  if (table.getRank() != 2 || !table.getType().hasStaticShape() ||
      table.getType().getNumElements() > pd::maxDeviceCount ||
      llvm::is_contained(table.getShape(), 0))
    return op.error() << "needs a table of groups";
  SmallVector<int64_t> replicas;
  for (int64_t group : llvm::seq(table.getShape()[0])) {
    for (int64_t rank : llvm::seq(table.getShape()[1])) {
      std::optional<int64_t> replica =
          getConstantIntValue(op.getElement(table, {group, rank}).value);
      if (!replica)
        return op.errorWithoutConstant(1)
               << "needs groups that are known at compile time";
      replicas.push_back(*replica);
    }
  }
  return op.operands[0].like(AllReduceOp::create(
      op, op.operands[0], Reduction::Sum, nullptr,
      getGroupsAttr(op.getContext(), replicas, table.getShape()[1])));
}

OpFamily mlir::pdev::tf::getDeviceOps() {
  return {"Devices",
          {
              {"tf_device.launch", "->?*", AllTypes, lowerRegion},
              {"tf_device.cluster", "->?*", AllTypes, lowerRegion},
              {"tf_device.launch_func", "?*->?*", AllTypes, lowerFunction},
              {"tf_device.cluster_func", "?*->?*", AllTypes, lowerFunction},
              {"tf_device.replicate", "a*->a*", Plain, lowerReplicate},
              {"TPUReplicateMetadata", "->", AllTypes, lowerMetadata},
              {"TPUCompilationResult", "->s", AllTypes,
               [](OpImporter &) { return Tensor(); }},
              {"TPUReplicatedInput", "TT*->T", Plain, lowerReplicatedInput},
              {"TPUReplicatedOutput", "T->TT*", Plain, lowerReplicatedOutput},
              {"CrossReplicaSum", "Ti->T", Numbers, lowerCrossReplicaSum},
          }};
}
