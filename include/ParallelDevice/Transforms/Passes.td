//===- Passes.td - Passes that distribute a program -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_TRANSFORMS_PASSES_TD
#define PARALLELDEVICE_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

class Pdev_Pass<string name, string op = "::mlir::ModuleOp">
    : Pass<"pdev-" # name, op> {
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::func::FuncDialect",
                           "::mlir::pdev::PdevDialect"];
}

//===----------------------------------------------------------------------===//
// Preparation, before partitioning and again for each device
//===----------------------------------------------------------------------===//

class Pdev_PreparePass<string name> : Pdev_Pass<name, "::mlir::func::FuncOp"> {
  let dependentDialects = [
    "::mlir::affine::AffineDialect", "::mlir::arith::ArithDialect",
    "::mlir::linalg::LinalgDialect", "::mlir::pdev::PdevDialect",
    "::mlir::pdev::exec::ExecDialect", "::mlir::scf::SCFDialect",
    "::mlir::tensor::TensorDialect"];
}

def CanonicalizePass : Pass<"pdev-canonicalize"> {
  let summary = "Canonicalize, without assuming that loops keep their sizes";
  let description = [{
    Upstream's `canonicalize` moves a `tensor.cast` into an `scf.for`, which is
    wrong if the loop changes the tensor's size. This pass has all other
    patterns. Its uses in one pipeline also share the work of collecting them.

    ```mlir
    %start = tensor.cast %x : tensor<2xf32> to tensor<?xf32>
    %count = arith.addi %c2, %c1 : index
    %y = scf.for %i = %c0 to %count step %c1 iter_args(%t = %start) -> tensor<?xf32> {
    ```

    becomes

    ```mlir
    %start = tensor.cast %x : tensor<2xf32> to tensor<?xf32>
    %y = scf.for %i = %c0 to %c3 step %c1 iter_args(%t = %start) -> tensor<?xf32> {
    ```
  }];
}

def NormalizePass : Pdev_PreparePass<"normalize"> {
  let summary = "Reduce a program to the ops that code generation knows";
  let description = [{
    Integers lose their signedness, elementwise ops on tensors become linalg,
    and softmax, pack and unpack are decomposed. Any op or type that cannot be
    compiled is reported here.
  }];
  let options = [
    Option<"keepSignedness", "keep-signedness", "bool", "false",
           "For a function whose signature no executable has recorded yet">,
  ];
}

def InsertChecksPass : Pdev_PreparePass<"insert-checks"> {
  let summary = "Check at run time what would otherwise be undefined";
  let description = [{
    Adds `pdev.check` for dynamic sizes that must agree, for indices and slices,
    and for integer division by zero. Signed division overflows by wrapping.
    Checks on static shapes fold away.
  }];
}

def ReportFailedChecksPass : Pdev_PreparePass<"report-failed-checks"> {
  let summary = "Report the checks that every call would fail";
}

//===----------------------------------------------------------------------===//
// The entry function
//===----------------------------------------------------------------------===//

def VerifyLimitsPass : Pdev_Pass<"verify-limits"> {
  let summary = "Refuse a program that would exhaust the compiler";
  let description = [{
    It bounds the nesting of regions and calls, the number of ops once calls are
    inlined, and each type. Later passes may then recurse, and multiply sizes
    without overflow.
  }];
}

def SelectEntryPass : Pdev_Pass<"select-entry"> {
  let summary = "Leave the entry function as the only public one";
  let options = [
    Option<"function", "function", "std::string", "",
           "Its name; optional when there is one public function">,
  ];
}

def BindInputsPass : Pdev_Pass<"bind-inputs"> {
  let summary = "Record the actual argument types of the entry function";
  let description = [{
    Sets `pdev.input` on each argument, for a front end or `pdev-specialize` to
    act on. With `replicate`, the function is cloned for each distinct signature
    among the devices, and `pdev.replicas` says which devices run each clone.
  }];
  let options = [
    ListOption<"types", "types", "std::string",
               "A type per argument, such as 8x4xf32; '|' separates the types "
               "of different devices">,
    Option<"replicate", "replicate", "bool", "false",
           "The whole function will run on each device">,
  ];
}

def SpecializePass : Pdev_Pass<"specialize"> {
  let summary = "Give the entry function its actual argument types";
  let description = [{
    Each argument takes the type in its `pdev.input`, and a cast inside the
    function gives the old one; canonicalization carries the shapes forward.
    Scalar arguments and results become tensors of rank 0.
  }];
}

def InlinePass : Pdev_Pass<"inline"> {
  let summary = "Inline all calls into the public functions";
  let description = [{
    Unlike upstream's inliner, it moves ops of unknown dialects, passes a call's
    `pdev.device` on to the inlined ops, and reports recursion.
  }];
}

//===----------------------------------------------------------------------===//
// Replication
//===----------------------------------------------------------------------===//

def ReplicateFunctionPass : Pdev_Pass<"replicate-function"> {
  let summary = "Run the whole entry function once on each device";
  let description = [{
    The function's body moves into a `pdev.replicate`, with a body for each
    variant that `pdev-bind-inputs` made. The mesh is the module's only one, or
    else a new one with the axis `replica`.

    Arguments and results become varying parallel tensors. With `unpacked` they
    stay plain instead: each becomes one per device, packed and unpacked inside
    the function. Arguments listed in `broadcast` stay single and plain.
  }];
  let options = [
    ListOption<"devices", "devices", "std::string", "Devices of a new mesh">,
    Option<"count", "count", "int64_t", "0",
           "Number of devices; without names they are CPUs">,
    Option<"unpacked", "unpacked", "bool", "false",
           "Take and return a plain tensor per device">,
    ListOption<"broadcast", "broadcast", "unsigned",
               "Arguments that are the same on every device">,
  ];
}

def ReplicateOpsPass : Pdev_Pass<"replicate-ops"> {
  let summary = "Move the ops that run on a mesh into pdev.replicate regions";
  let description = [{
    An op of any dialect runs on a mesh if it has `pdev.device = @mesh`, or if
    it has no device and uses a value from `pdev.to_local` or from another such
    op. At the borders:

    - constants are cloned, and other plain values are broadcast;
    - a value that is provably the same on all devices is unpacked for users off
      the mesh;
    - a value that may vary is returned as a parallel tensor. Any other use off
      the mesh is an error, as is a plain variable on it.

    Neighbouring regions merge, as in `pdev-merge-replicates`.
  }];
}

def MergeReplicatesPass : Pdev_Pass<"merge-replicates"> {
  let summary = "Merge neighbouring pdev.replicate regions of one mesh";
  let description = [{
    Pure ops between two regions move out of the way. The regions are then
    canonicalized, and other ops keep their attributes.
  }];
  let statistics = [Statistic<"numMerged", "merged", "Regions merged away">];
}

def VerifyCollectivesPass : Pdev_Pass<"verify-collectives"> {
  let summary = "Prove that all devices of a group reach matching collectives";
  let description = [{
    Finds which devices agree on each value of a `pdev.replicate`, through
    variables, loops and calls. A collective is safe if its groups agree on all
    conditions and bounds around it, or if every branch has the same
    collectives. Bodies for different shapes must have the same collectives
    under the same conditions. Anything else is a warning, with a note at the
    value that varies. Keys that are not constants are checked at run time.
  }];
}

//===----------------------------------------------------------------------===//
// Layouts
//===----------------------------------------------------------------------===//

class Pdev_ShardingPass<string name> : Pdev_Pass<name> {
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::linalg::LinalgDialect",
    "::mlir::pdev::PdevDialect", "::mlir::tensor::TensorDialect"];
}

def LowerLayoutChangesPass : Pdev_ShardingPass<"lower-layout-changes"> {
  let summary = "Turn distribute, assemble and reshard into collectives";
  let description = [{
    A reshard takes the steps of `pdev-choose-collectives`. `distribute` is a
    broadcast and a reshard, and `assemble` a reshard and an unpack.
  }];
}

def ReadLayoutsPass : Pdev_ShardingPass<"read-layouts"> {
  let summary = "Choose the mesh to partition over, and record the given layouts";
  let description = [{
    A function is partitioned if `mesh` or `shard` is given, or if a
    `pdev.constrain` names a mesh. It gets `pdev.mesh`, which the later passes
    look for. Its parallel types become plain ones with constraints, layouts on
    other meshes are carried over, and its placements are dropped.
  }];
  let options = [
    Option<"mesh", "mesh", "std::string", "", "As for pd-compile --mesh">,
    ListOption<"shard", "shard", "std::string",
               "As for pd-compile --shard, such as 0=x,_,1=_,y">,
    ListOption<"devices", "devices", "std::string", "Devices of a new mesh">,
    Option<"replicate", "replicate", "bool", "false",
           "The function will be replicated, so drop its constraints">,
    Option<"oneDevice", "one-device", "bool", "false",
           "Drop all layouts and placements">,
  ];
}

def SplitConstantsPass : Pdev_ShardingPass<"split-constants"> {
  let summary = "Give each use its own constant, iota or broadcast";
  let description = [{
    A shared one would carry layouts between unrelated ops. Named linalg ops
    also become generic, and static reshapes collapses and expansions.
  }];
}

def PrintShardingRulesPass : Pdev_ShardingPass<"print-sharding-rules"> {
  let summary = "Print each op's sharding rule as a remark";
  let description = [{
    An op's sharding rule says which dimensions of its tensors must be split
    together. It is written like an einsum: a list of dimensions for each tensor
    operand, an arrow, and a list for each result. Each letter is called a
    factor. The operands include a linalg op's `outs`, and the tensors that its
    body reads.

    | Notation | Meaning |
    | --- | --- |
    | `i` | All dimensions with this letter are split alike. |
    | `_` | The dimension cannot be split. That holds for any dynamic one. |
    | `i*8` | It is 8 times as long as `i`, as in a reshape, and so are its pieces. |
    | `~i`, `~` | It may have any split, since the op fetches the range that it needs from other devices. The split of `i` suits it best. |
    | `sum over k` | If `k` is split, each device gets a partial result, and a sum combines those. There is one such word for each result. |
    | `communicates along i` | If `i` is split, the op has a collective inside it. |
    | `keeps partial sums` | Operands that are partial sums can give a partial sum, without being combined first. |
    | `no rule` | Every device gets the operands whole, and computes all of the results. |

    The program is not changed, and needs no mesh. Control flow, variables and
    `pdev.constrain` only pass layouts on, and get no remark. Run
    `pdev-normalize` first to see the rules of the ops that it decomposes, such
    as a softmax.

    ```mlir
    // Before --pdev-print-sharding-rules
    !t = tensor<8x8xf32>
    func.func @main(%a: !t, %b: !t, %c: !t) -> !t {
      %p = linalg.matmul ins(%a, %b : !t, !t) outs(%c : !t) -> !t
      %sorted, %positions = pdev.sort %p axis 1 : !t, tensor<8x8xi32>
      return %sorted : !t
    }
    ```

    ```text
    remark: linalg.matmul: [i, k], [k, j], [i, j] -> [i, j]; sum over k
    ...
    remark: pdev.sort: [i, _] -> [i, _], [i, _]
    ```
  }];
}

def ChooseLayoutsPass : Pdev_ShardingPass<"choose-layouts"> {
  let summary = "Choose layouts for the arguments that have none";
  let description = [{
    Adds one axis to one argument at a time, while that lowers the estimated
    time of compute, memory traffic and collectives. It then splits the largest
    arguments until the estimated memory fits the limit.
  }];
  let options = [
    Option<"always", "always", "bool", "false",
           "Also in a function that has layouts">,
    Option<"memoryLimit", "memory-limit", "int64_t", "0",
           "Bytes for each device; 0 for no limit">,
  ];
}

def PropagateLayoutsPass : Pdev_ShardingPass<"propagate-layouts"> {
  let summary = "Derive a layout for every value";
  let description = [{
    Splits spread forwards and backwards along the factors of each op, and
    through variables and control flow. They only ever get finer.
  }];
}

def InsertReshardsPass : Pdev_ShardingPass<"insert-reshards"> {
  let summary = "Give each op the layouts that its rule needs";
  let description = [{
    Each op takes the splits that need the fewest collectives, and then the
    fewest bytes. A `pdev.constrain` combines each partial result, and brings
    each other operand into its layout, once and outside loops. Gathering an
    operand for want of a rule is a warning.
  }];
  let statistics = [Statistic<"numReshards", "reshards", "Reshards inserted">];
}

def ChooseCollectivesPass : Pdev_ShardingPass<"choose-collectives"> {
  let summary = "Break each reshard into the steps that move the least";
  let description = [{
    It slices first, and then combines partial values, by a reduce-scatter where
    they end up split. What remains is gathers, or one all-to-all, permute or
    fetch. All-reduces of up to 16 KiB are joined where no larger op waits.
  }];
  let options = [
    Option<"combine", "combine", "bool", "true", "Join small all-reduces">,
  ];
}

def VerifyLayoutsPass : Pdev_ShardingPass<"verify-layouts"> {
  let summary = "Check what a pass of the partitioner has left";
  let description = [{
    After `propagation`, every layout fits its value and the mesh. After
    `reshards`, the layouts of each op follow its rule, so that no partial value
    reaches an op that is not a sum. After `collectives`, each constraint is one
    named step.
  }];
  let options = [
    Option<"after", "after", "std::string", "\"collectives\"", "The last stage">,
  ];
}

def LocalizePass : Pdev_ShardingPass<"localize"> {
  let summary = "Turn a function with layouts into one on each device's pieces";
  let description = [{
    The body becomes a `pdev.replicate`, and the signature parallel. Devices
    whose pieces have the same sizes share a body, so even splits give one
    however large the mesh is. It runs the last check of `pdev-verify-layouts`
    first.
  }];
}

//===----------------------------------------------------------------------===//
// Placement
//===----------------------------------------------------------------------===//

def ResolveDevicesPass : Pdev_Pass<"resolve-devices"> {
  let summary = "Bind every device name in the program to a device";
  let description = [{
    A name stands for the first of `devices` that it matches. Without `devices`,
    its missing fields are those of the local `CPU:0`. A name that matches
    nothing is an error. The module's `pdev.devices` records the devices.
  }];
  let options = [
    ListOption<"devices", "devices", "std::string", "The available devices">,
    ListOption<"deviceTypes", "device-types", "std::string",
               "The types of custom devices, which exist under any name">,
    Option<"softPlacement", "soft-placement", "bool", "false",
           "A name that matches nothing stands for the first device">,
  ];
}

def PlacePass : Pdev_Pass<"place"> {
  let summary = "Give every op a device, and connect the devices";
  let description = [{
    Ops ask for a device by `pdev.device` or by being in a `pdev.launch`. An op
    that does not ask goes where most of its operands' bytes are, else where its
    first user is, else to the first device. Ops on a variable always run on
    the variable's device. Control flow whose ops ask for several devices spans
    them.

    A value is sent once to each other device that needs it, outside any loop
    that does not compute it. Constants and fills are recomputed instead.

    Each block is then put in an order in which every send precedes its receive
    and the parts of a keyed collective are adjacent. Devices that follow this
    order cannot deadlock, and a program that has no such order is an error.
    Runs of ops on one device end up in `pdev.launch` regions.
  }];
  let statistics = [Statistic<"numCopies", "copies", "Sends inserted">];
}

//===----------------------------------------------------------------------===//
// Per-device programs
//===----------------------------------------------------------------------===//

def OutlineProgramsPass : Pdev_Pass<"outline-programs"> {
  let summary = "Split a placed entry function into a program per device";
  let description = [{
    Each device keeps its own ops, and a copy of the control flow that it takes
    part in; conditions and bounds are sent to it. Devices whose programs come
    out equal share one. A `pdev.executable` replaces the entry function.
  }];
  let statistics = [Statistic<"numPrograms", "programs", "Distinct programs">];
}

def RefineResultsPass : Pdev_Pass<"refine-results"> {
  let summary = "Give the programs' results their most precise types";
  let description = [{
    The caller can then provide the memory of results with static shapes.
  }];
}

#endif // PARALLELDEVICE_TRANSFORMS_PASSES_TD
