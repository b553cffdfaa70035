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
    // Before --pdev-canonicalize
    func.func @main(%x: tensor<2xf32>) -> index {
      %c0 = arith.constant 0 : index
      %size = tensor.dim %x, %c0 : tensor<2xf32>
      return %size : index
    }
    ```

    ```mlir
    // After
    %size = arith.constant 2 : index
    return %size : index
    ```
  }];
}

def NormalizePass : Pdev_PreparePass<"normalize"> {
  let summary = "Reduce a program to the ops that code generation knows";
  let description = [{
    Integer types lose their signedness, elementwise ops on tensors become
    `linalg.generic`, and linalg's softmax, pack and unpack are decomposed into
    simpler ops. Any op or type that cannot be compiled is reported here.

    ```mlir
    // Before --pdev-normalize
    func.func @main(%x: tensor<4xui8>) -> tensor<4xi8> {
      %bits = tensor.bitcast %x : tensor<4xui8> to tensor<4xi8>
      %y = arith.muli %bits, %bits : tensor<4xi8>
      return %y : tensor<4xi8>
    }
    ```

    ```mlir
    // After
    func.func @main(%x: tensor<4xi8>) -> tensor<4xi8> {
      %y = linalg.generic ... {
      ^bb0(%a: i8, %b: i8, %out: i8):
        %square = arith.muli %a, %b : i8
        linalg.yield %square : i8
      } -> tensor<4xi8>
      return %y : tensor<4xi8>
    }
    ```
  }];
  let options = [
    Option<"keepSignedness", "keep-signedness", "bool", "false",
           "For a function whose signature no executable has recorded yet">,
  ];
}

def InsertChecksPass : Pdev_PreparePass<"insert-checks"> {
  let summary = "Check at run time what would otherwise be undefined";
  let description = [{
    A `pdev.check` fails the call with a message unless its condition holds.
    This adds one for dynamic sizes that must agree, for indices and slices, and
    for integer division by zero. A signed division that overflows is made to
    wrap around. Checks on static shapes fold away.

    ```mlir
    // Before --pdev-insert-checks
    func.func @main(%x: tensor<4xf32>, %i: index) -> f32 {
      %y = tensor.extract %x[%i] : tensor<4xf32>
      return %y : f32
    }
    ```

    ```mlir
    // After
    func.func @main(%x: tensor<4xf32>, %i: index) -> f32 {
      ...
      %ok = arith.cmpi ult, %i, %c4 : index
      pdev.check %ok, "index {} is not in [0, {})"(%i, %c4) : index, index
      %y = tensor.extract %x[%i] : tensor<4xf32>
      return %y : f32
    }
    ```
  }];
}

def ReportFailedChecksPass : Pdev_PreparePass<"report-failed-checks"> {
  let summary = "Report the checks that every call would fail";
  let description = [{
    A `pdev.check` whose condition has folded to false becomes a compile error.
    One inside a loop or a branch, which may never run, is left to run time, and
    so is one whose message needs a value that is not a constant.

    ```mlir
    // Before --pdev-report-failed-checks
    func.func @main() {
      %false = arith.constant false
      %c3 = arith.constant 3 : index
      %c4 = arith.constant 4 : index
      pdev.check %false, "sizes {} and {} must be equal"(%c3, %c4) : index, index
      return
    }
    ```

    ```text
    error: sizes 3 and 4 must be equal
    ```
  }];
}

//===----------------------------------------------------------------------===//
// The entry function
//===----------------------------------------------------------------------===//

def VerifyLimitsPass : Pdev_Pass<"verify-limits"> {
  let summary = "Refuse a program that would exhaust the compiler";
  let description = [{
    Bounds how deeply regions and calls nest, the number of ops once calls are
    inlined, and the size of each type. Later passes may then recurse, and
    multiply sizes without overflow.

    ```mlir
    // Before --pdev-verify-limits
    func.func private @f(tensor<1000000000x1000000000xf32>)
    ```

    ```text
    error: 'tensor<1000000000x1000000000xf32>' exceeds the limit of 64 TiB
    ```
  }];
}

def SelectEntryPass : Pdev_Pass<"select-entry"> {
  let summary = "Leave the entry function as the only public one";
  let description = [{
    The entry function is the one that the user calls. The others become
    private, which is how later passes tell them from it.

    ```mlir
    // Before --pdev-select-entry=function=predict
    func.func @train() {
      return
    }
    func.func @predict() {
      return
    }
    ```

    ```mlir
    // After
    func.func private @train() {
      return
    }
    func.func @predict() {
      return
    }
    ```
  }];
  let options = [
    Option<"function", "function", "std::string", "",
           "Its name; optional when there is one public function">,
  ];
}

def BindInputsPass : Pdev_Pass<"bind-inputs"> {
  let summary = "Record the actual argument types of the entry function";
  let description = [{
    A program is compiled for the types that it is called with. This records
    them as `pdev.input` on each argument, for a front end or `pdev-specialize`
    to act on.

    With `replicate`, devices may have arguments of different shapes. The
    function is then cloned for each distinct signature, and `pdev.replicas`
    says which devices run each clone.

    ```mlir
    // Before --pdev-bind-inputs=types=8x4xf32
    func.func @main(%x: tensor<?x4xf32>) {
      return
    }
    ```

    ```mlir
    // After
    func.func @main(%x: tensor<?x4xf32> {pdev.input = [tensor<8x4xf32>]}) {
      return
    }
    ```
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
    Each argument takes the type in its `pdev.input`. A cast gives the body the
    old type, and canonicalization later carries the shapes forward. Scalar
    arguments and results become tensors of rank 0.

    ```mlir
    // Before --pdev-specialize
    func.func @main(%x: tensor<?xf32> {pdev.input = [tensor<8xf32>]}) -> tensor<?xf32> {
      %y = math.exp %x : tensor<?xf32>
      return %y : tensor<?xf32>
    }
    ```

    ```mlir
    // After
    func.func @main(%x: tensor<8xf32>) -> tensor<?xf32> {
      %cast = tensor.cast %x : tensor<8xf32> to tensor<?xf32>
      %y = math.exp %cast : tensor<?xf32>
      return %y : tensor<?xf32>
    }
    ```
  }];
}

def InlinePass : Pdev_Pass<"inline"> {
  let summary = "Inline all calls into the public functions";
  let description = [{
    Unlike upstream's inliner, this also inlines ops of unknown dialects, passes
    a call's `pdev.device` on to the inlined ops, and reports recursion as an
    error.

    ```mlir
    // Before --pdev-inline
    func.func @main(%x: f32) -> f32 {
      %y = call @f(%x) {pdev.device = "CPU:1"} : (f32) -> f32
      return %y : f32
    }
    func.func private @f(%a: f32) -> f32 {
      %b = math.exp %a : f32
      return %b : f32
    }
    ```

    ```mlir
    // After
    func.func @main(%x: f32) -> f32 {
      %y = math.exp %x {pdev.device = "CPU:1"} : f32
      return %y : f32
    }
    ```
  }];
}

//===----------------------------------------------------------------------===//
// Replication
//===----------------------------------------------------------------------===//

def ReplicateFunctionPass : Pdev_Pass<"replicate-function"> {
  let summary = "Run the whole entry function once on each device";
  let description = [{
    The function's body moves into a `pdev.replicate`, which runs it once on
    each device of a mesh. That is the module's only mesh, or else a new one
    with the axis `replica`. Each clone that `pdev-bind-inputs` made becomes a
    body for its devices.

    Arguments and results become `varying` parallel tensors: each device has a
    value of its own. With `unpacked`, the function takes and returns a plain
    tensor for each device instead. An argument that is listed in `broadcast`
    stays one plain tensor, which all devices get.

    ```mlir
    // Before --pdev-replicate-function=count=2
    func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
      %y = math.exp %x : tensor<4xf32>
      return %y : tensor<4xf32>
    }
    ```

    ```mlir
    // After
    pdev.mesh @replicas <replica = 2> devices ["CPU:0", "CPU:1"]
    func.func @main(%all: !pdev.tensor<4xf32, @replicas, varying [replica]>) -> ... {
      %r = pdev.replicate @replicas(%all) : ... body(%x: tensor<4xf32>) {
        %y = math.exp %x : tensor<4xf32>
        pdev.yield %y : tensor<4xf32>
      }
      return %r : ...
    }
    ```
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
    An op of any dialect runs on each device of a mesh if it has
    `pdev.device = @mesh`. So does an op without a device that uses a value from
    `pdev.to_local` or from another such op. Where a value enters or leaves the
    mesh:

    - a constant is cloned, and any other plain value is broadcast;
    - if it is provably the same on all devices, users off the mesh get one
      device's copy;
    - if it may differ between devices, it can be returned as a parallel tensor.
      Any other use off the mesh is an error, as is using a plain variable on
      the mesh.

    Neighbouring regions then merge, as in `pdev-merge-replicates`.

    ```mlir
    // Before --pdev-replicate-ops
    pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
    func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
      %y = math.exp %x {pdev.device = @m} : tensor<4xf32>
      return %y : tensor<4xf32>
    }
    ```

    ```mlir
    // After
    func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
      %all = pdev.broadcast %x : tensor<4xf32> -> !pdev.tensor<4xf32, @m>
      %r = pdev.replicate @m(%all) : ... body(%own: tensor<4xf32>) {
        %y = math.exp %own : tensor<4xf32>
        pdev.yield %y : tensor<4xf32>
      }
      %copies:2 = pdev.unpack %r : ...
      return %copies#0 : tensor<4xf32>
    }
    ```
  }];
}

def MergeReplicatesPass : Pdev_Pass<"merge-replicates"> {
  let summary = "Merge neighbouring pdev.replicate regions of one mesh";
  let description = [{
    Ops without side effects that stand between two regions move out of the way.
    Only the regions are canonicalized afterwards, so other ops keep their
    `pdev.device`.

    ```mlir
    // Before --pdev-merge-replicates
    pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
    !p = !pdev.tensor<f32, @m, varying [x]>
    func.func @main(%p: !p) -> !p {
      %q = pdev.replicate @m(%p) : (!p) -> !p body(%a: tensor<f32>) {
        %b = math.exp %a : tensor<f32>
        pdev.yield %b : tensor<f32>
      }
      %r = pdev.replicate @m(%q) : (!p) -> !p body(%c: tensor<f32>) {
        %d = math.sin %c : tensor<f32>
        pdev.yield %d : tensor<f32>
      }
      return %r : !p
    }
    ```

    ```mlir
    // After
    func.func @main(%p: !p) -> !p {
      %r = pdev.replicate @m(%p) : (!p) -> !p body(%a: tensor<f32>) {
        %b = math.exp %a : tensor<f32>
        %d = math.sin %b : tensor<f32>
        pdev.yield %d : tensor<f32>
      }
      return %r : !p
    }
    ```
  }];
  let statistics = [Statistic<"numMerged", "merged", "Regions merged away">];
}

def VerifyCollectivesPass : Pdev_Pass<"verify-collectives"> {
  let summary = "Prove that all devices of a group reach matching collectives";
  let description = [{
    A collective can only finish if all devices of its group reach it. This
    finds which devices agree on each value in a `pdev.replicate`, through
    variables, loops and calls. A collective is safe if its group agrees on all
    conditions and loop bounds around it, or if every branch has the same
    collectives. Bodies for different shapes must have the same collectives
    under the same conditions.

    Anything else is a warning, with a note at the value that differs. A
    collective that finds its partners by a key that is not a constant is
    checked at run time.

    ```mlir
    // Before --pdev-verify-collectives
    pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
    !flags = !pdev.tensor<i1, @m, varying [x]>
    func.func @main(%flags: !flags) {
      pdev.replicate @m(%flags) : (!flags) -> () body(%flag: tensor<i1>) {
        %holds = tensor.extract %flag[] : tensor<i1>
        scf.if %holds {
          %any = pdev.all_reduce umax %flag : tensor<i1>
        }
      }
      return
    }
    ```

    ```text
    warning: cannot prove that all devices of the group reach this pdev.all_reduce
    ...
    note: it depends on this value, which may differ between them
    ```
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
    A `pdev.reshard` changes the layout of a parallel tensor. It becomes a
    `pdev.replicate` with the collectives that `pdev-choose-collectives` would
    choose. `pdev.distribute` is first written as a broadcast and a reshard, and
    `pdev.assemble` as a reshard and an unpack.

    ```mlir
    // Before --pdev-lower-layout-changes
    pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
    !split = !pdev.tensor<8xf32, @m, split [[x]]>
    !whole = !pdev.tensor<8xf32, @m>
    func.func @main(%p: !split) -> !whole {
      %q = pdev.reshard %p : !split -> !whole
      return %q : !whole
    }
    ```

    ```mlir
    // After
    func.func @main(%p: !split) -> !whole {
      %q = pdev.replicate @m(%p) : (!split) -> !whole body(%piece: tensor<4xf32>) {
        ...
        %all = pdev.all_gather %piece dim 0 over [x] ... : tensor<4xf32> -> tensor<8xf32>
        pdev.yield %all : tensor<8xf32>
      }
      return %q : !whole
    }
    ```
  }];
}

def ReadLayoutsPass : Pdev_ShardingPass<"read-layouts"> {
  let summary = "Choose the mesh to partition over, and record the given layouts";
  let description = [{
    A function is partitioned if `mesh` or `shard` is given, or if a
    `pdev.constrain` in it names a mesh. It gets the attribute `pdev.mesh`, and
    the partitioner's other passes leave a function without that alone.

    Its parallel tensors become plain ones that have a layout, layouts on other
    meshes are translated to this mesh, and the devices that its ops ask for are
    dropped. With `pipeline`, each stage gets a mesh, and the function is
    partitioned over the first of them.

    ```mlir
    // Before --pdev-read-layouts='mesh=x=2 shard=0=x,_'
    func.func @main(%a: tensor<8x4xf32>) {
      return
    }
    ```

    ```mlir
    // After
    pdev.mesh @mesh <x = 2> devices ["CPU:0", "CPU:1"]
    func.func @main(%a: tensor<8x4xf32> {pdev.layout = #pdev.layout<[[x], []]>})
        attributes {pdev.mesh = @mesh} {
      return
    }
    ```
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
    Option<"pipeline", "pipeline", "std::string", "", "As for pd-compile --pipeline">,
    ListOption<"stage", "stage", "std::string", "As for pd-compile --stage">,
    Option<"microbatches", "microbatches", "int64_t", "0",
           "As for pd-compile --microbatches">,
    ListOption<"batch", "batch", "unsigned", "As for pd-compile --batch">,
  ];
}

def UnrollManualPass : Pdev_Pass<"unroll-manual"> {
  let summary = "Compute a manual region without the mesh that it is for";
  let description = [{
    A `pdev.manual` needs a function that is partitioned over its mesh. In any
    other, such as the reference of `--verify`, this builds its ops once for each
    device. Collectives become ordinary ops on those devices' values.

    ```mlir
    // Before --pdev-unroll-manual
    pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
    func.func @main(%a: tensor<8xf32>) -> tensor<4xf32> {
      %r = pdev.manual @m over ["x"] (%a) from [#pdev.layout<[[x]]>]
          to [#pdev.layout<[]>] : (tensor<8xf32>) -> tensor<4xf32> {
      ^bb0(%piece: tensor<4xf32>):
        %sum = pdev.all_reduce sum %piece over [x] : tensor<4xf32>
        pdev.yield %sum : tensor<4xf32>
      }
      return %r : tensor<4xf32>
    }
    ```

    ```mlir
    // After
    %first = tensor.extract_slice %a[0] [4] [1] : tensor<8xf32> to tensor<4xf32>
    %second = tensor.extract_slice %a[4] [4] [1] : tensor<8xf32> to tensor<4xf32>
    %r = arith.addf %first, %second : tensor<4xf32>
    ```
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::tensor::TensorDialect"];
}

def UnmergeDimsPass : Pdev_Pass<"unmerge-dims"> {
  let summary = "Keep a dynamic dimension apart from those around it";
  let description = [{
    A layer on sequences merges the batch with the length, for a matmul or a
    loss. If the length is dynamic, so is the merged dimension, which therefore
    cannot be split. This makes the ops between such reshapes work on the
    separate dimensions.

    ```mlir
    // Before --pdev-unmerge-dims
    pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
    func.func @main(%table: tensor<9xf32>, %ids: tensor<4x?xi32>) -> tensor<?xf32>
        attributes {pdev.mesh = @m} {
      %flat = tensor.collapse_shape %ids [[0, 1]] : tensor<4x?xi32> into tensor<?xi32>
      %r = pdev.gather %table[%flat] axis 0 : tensor<9xf32>, tensor<?xi32> -> tensor<?xf32>
      return %r : tensor<?xf32>
    }
    ```

    ```mlir
    // After
    %r = pdev.gather %table[%ids] axis 0 : tensor<9xf32>, tensor<4x?xi32> -> tensor<4x?xf32>
    ```
  }];
  let dependentDialects = [
    "::mlir::affine::AffineDialect", "::mlir::arith::ArithDialect",
    "::mlir::tensor::TensorDialect"];
}

def SplitConstantsPass : Pdev_ShardingPass<"split-constants"> {
  let summary = "Give each use its own constant, iota or broadcast";
  let description = [{
    A value has one layout, so a shared constant would tie the layouts of
    unrelated ops together. The same goes for a broadcast and for an iota, a
    tensor of its own indices. Each use therefore gets a copy.

    This also brings ops into the forms that have sharding rules: named linalg
    ops become `linalg.generic`, and static reshapes become
    `tensor.collapse_shape` and `tensor.expand_shape`.

    ```mlir
    // Before --pdev-split-constants
    pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
    !t = tensor<8xf32>
    func.func @main(%a: !t, %b: !t) -> (!t, !t) attributes {pdev.mesh = @m} {
      %one = arith.constant dense<1.0> : !t
      %p = arith.addf %a, %one : !t
      %q = arith.addf %b, %one : !t
      return %p, %q : !t, !t
    }
    ```

    ```mlir
    // After
    %one = arith.constant dense<1.000000e+00> : !t
    %another = arith.constant dense<1.000000e+00> : !t
    %p = arith.addf %a, %another : !t
    %q = arith.addf %b, %one : !t
    ```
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
    `pdev.constrain` only pass layouts on, and get no remark. TensorFlow's ops
    have rules only after `pdev-import-pipeline`, and a `linalg.softmax` only
    after `pdev-normalize` has decomposed it.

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
    A greedy search: it splits one dimension of one argument over one more axis,
    for as long as that lowers the estimated time of arithmetic, memory traffic
    and collectives. It then splits the largest arguments until the estimated
    memory fits the limit. A tensor that several ops cut along a split dimension
    is constrained to be whole, if one all-gather costs less than their fetches.

    ```mlir
    // Before --pdev-choose-layouts
    pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
    !t = tensor<512x512xf32>
    func.func @main(%a: !t) -> !t attributes {pdev.mesh = @m} {
      %r = math.exp %a : !t
      return %r : !t
    }
    ```

    ```mlir
    // After
    func.func @main(%a: !t {pdev.layout = #pdev.layout<[[x], []]>}) -> !t ...
    ```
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
    An op's sharding rule says which dimensions of its operands and results are
    split together; `pdev-print-sharding-rules` shows it. Splits spread forwards
    and backwards along those dimensions, and through variables and control
    flow. A split is only ever made finer. Each op records the layouts of its
    results in `pdev.layouts`.

    ```mlir
    // Before --pdev-propagate-layouts
    pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
    !t = tensor<8xf32>
    #split = #pdev.layout<[[x]]>
    func.func @main(%a: !t {pdev.layout = #split}, %b: !t) -> !t attributes {pdev.mesh = @m} {
      %r = arith.addf %a, %b : !t
      return %r : !t
    }
    ```

    ```mlir
    // After
    func.func @main(%a: !t {pdev.layout = #split}, %b: !t {pdev.layout = #split}) -> !t ... {
      %r = arith.addf %a, %b {pdev.layouts = [#split]} : !t
      return %r : !t
    }
    ```
  }];
}

def InsertReshardsPass : Pdev_ShardingPass<"insert-reshards"> {
  let summary = "Give each op the layouts that its sharding rule needs";
  let description = [{
    After propagation, the layouts of an op's operands may disagree. Each op
    takes the splits that need the fewest collectives, and among those the ones
    that move the fewest bytes. A reshard, written as a `pdev.constrain`, then
    brings each operand into the layout that the op needs, once and outside
    loops. A reshard also combines each partial result.

    It warns when an operand must be gathered whole because no rule lets the op
    keep it split.

    ```mlir
    // Before --pdev-insert-reshards
    pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
    !t = tensor<8x8xf32>
    #rows = #pdev.layout<[[x], []]>
    #columns = #pdev.layout<[[], [x]]>
    func.func @main(%a: !t {pdev.layout = #rows}, %b: !t {pdev.layout = #columns}) -> !t
        attributes {pdev.mesh = @m} {
      %r = arith.addf %a, %b {pdev.layouts = [#rows]} : !t
      return %r : !t
    }
    ```

    ```mlir
    // After
    %moved = pdev.constrain %b to <[[x], []]> on @m
        {pdev.cause = "an operand is split as [_, x], and the op needs [x, _]"} : !t
    %r = arith.addf %a, %moved {pdev.layouts = [#rows]} : !t
    ```
  }];
  let statistics = [Statistic<"numReshards", "reshards", "Reshards inserted">];
}

def ChooseCollectivesPass : Pdev_ShardingPass<"choose-collectives"> {
  let summary = "Break each change of layout into the steps that move the least data";
  let description = [{
    Each `pdev.constrain` becomes a chain of them, in which `by` names a single
    step. Slicing comes first, since it needs no communication and leaves less
    to move. Partial values are combined next, by a reduce-scatter where they
    end up split. What remains is done by all-gathers, or by one all-to-all,
    permute or fetch. Last, `keep_first` makes a value partial, by leaving it
    with the first device of each group.

    An all-reduce of up to 16 KiB is delayed until a larger op needs its result.
    Those that meet by then are marked `joined`, and will run as one.

    ```mlir
    // Before --pdev-choose-collectives
    pdev.mesh @m <x = 2, y = 2> devices ["CPU:0", "CPU:1", "CPU:2", "CPU:3"]
    !t = tensor<8x8xf32>
    #partial = #pdev.layout<[[], []], partial sum [x]>
    func.func @main(%a: !t {pdev.layout = #partial}) -> !t attributes {pdev.mesh = @m} {
      %r = pdev.constrain %a to <[[x], [y]]> on @m : !t
      return %r : !t
    }
    ```

    ```mlir
    // After
    %slice = pdev.constrain %a to <[[], [y]], partial sum [x]> on @m by slice : !t
    %r = pdev.constrain %slice to <[[x], [y]]> on @m by reduce_scatter : !t
    ```
  }];
  let options = [
    Option<"combine", "combine", "bool", "true", "Join small all-reduces">,
  ];
}

def VerifyLayoutsPass : Pdev_ShardingPass<"verify-layouts"> {
  let summary = "Check what a pass of the partitioner has left";
  let description = [{
    Each stage adds a check to those before it:

    - after `propagation`, every layout fits its value and the mesh;
    - after `reshards`, the layouts of each op follow its sharding rule, so that
      a partial value reaches only an op that can pass it on;
    - after `collectives`, each `pdev.constrain` is the one step that it names.

    Here the operand is split, but the result has no layout, and so is whole:

    ```mlir
    // Before --pdev-verify-layouts=after=reshards
    pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
    #split = #pdev.layout<[[x]]>
    func.func @main(%a: tensor<8xf32> {pdev.layout = #split}) attributes {pdev.mesh = @m} {
      %whole = math.exp %a : tensor<8xf32>
      return
    }
    ```

    ```text
    error: 'math.exp' op gives a result in #pdev.layout<[[x]]>, but it has #pdev.layout<[]>
    ```
  }];
  let options = [
    Option<"after", "after", "std::string", "\"collectives\"", "The last stage">,
  ];
}

def LocalizePass : Pdev_ShardingPass<"localize"> {
  let summary = "Turn a function with layouts into one on each device's pieces";
  let description = [{
    The body moves into a `pdev.replicate`, where each op works on one device's
    pieces and each `pdev.constrain` becomes its step. Arguments and results
    become parallel tensors. Devices whose pieces have the same sizes share a
    body, so even splits give one body however large the mesh is.

    It first checks the function as `pdev-verify-layouts` does.

    ```mlir
    // Before --pdev-localize
    pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
    !t = tensor<8xf32>
    #split = #pdev.layout<[[x]]>
    func.func @main(%a: !t {pdev.layout = #split}) -> !t attributes {pdev.mesh = @m} {
      %e = math.exp %a {pdev.layouts = [#split]} : !t
      %r = pdev.constrain %e to <[[]]> on @m by all_gather : !t
      return %r : !t
    }
    ```

    ```mlir
    // After
    func.func @main(%a: !pdev.tensor<8xf32, @m, split [[x]]>) -> !pdev.tensor<8xf32, @m> {
      %r = pdev.replicate @m(%a) : ... body(%piece: tensor<4xf32>) {
        ...
        %e = math.exp %piece : tensor<4xf32>
        %all = pdev.all_gather %e dim 0 over [x] : tensor<4xf32> -> tensor<8xf32>
        pdev.yield %all : tensor<8xf32>
      }
      return %r : !pdev.tensor<8xf32, @m>
    }
    ```
  }];
}

//===----------------------------------------------------------------------===//
// Microbatches and stages
//===----------------------------------------------------------------------===//

class Pdev_PipeliningPass<string name> : Pdev_Pass<name> {
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::linalg::LinalgDialect",
    "::mlir::pdev::PdevDialect", "::mlir::scf::SCFDialect",
    "::mlir::tensor::TensorDialect"];
}

def SplitBatchPass : Pdev_PipeliningPass<"split-batch"> {
  let summary = "Run the batch in pieces, and accumulate what sums over it";
  let description = [{
    In a function with `pdev.microbatches`, the ops that work on rows of the
    batch move into a loop. A total of the inputs alone goes before it if the
    loop needs that, and what uses the loop's totals goes after it. If the pieces
    are uneven, each of the two sizes has a loop. An op that needs all rows in
    the middle is an error.

    In a function with stages, a conditional that updates several tensors first
    becomes a selection for each, so that each can be on its own stage.

    ```mlir
    // Before --pdev-split-batch
    pdev.mesh @m <x = 1> devices ["CPU:0"]
    func.func @main(%a: tensor<8xf32>, %w: tensor<8xf32>) -> tensor<f32>
        attributes {pdev.mesh = @m, pdev.microbatches = 4} {
      %zero = arith.constant dense<0.0> : tensor<f32>
      %dot = linalg.generic {iterator_types = ["reduction"], indexing_maps = [
          affine_map<(i) -> (i)>, affine_map<(i) -> (i)>, affine_map<(i) -> ()>]}
          ins(%a, %w : tensor<8xf32>, tensor<8xf32>) outs(%zero : tensor<f32>) {
      ^bb0(%x: f32, %y: f32, %sum: f32):
        %product = arith.mulf %x, %y : f32
        %next = arith.addf %sum, %product : f32
        linalg.yield %next : f32
      } -> tensor<f32>
      return %dot : tensor<f32>
    }
    ```

    ```mlir
    // After
    %dot = scf.for %i = %c0 to %c4 step %c1 iter_args(%total = %start) -> (tensor<f32>) {
      ...
      %rows = tensor.extract_slice %a[%first] [2] [1] : tensor<8xf32> to tensor<2xf32>
      ...
      scf.yield %sum : tensor<f32>
    } {pdev.microbatches = 4 : i64}
    ```
  }];
}

def DeferReductionsPass : Pdev_PipeliningPass<"defer-reductions"> {
  let summary = "Combine an accumulator across devices once, after all microbatches";
  let description = [{
    If each microbatch adds the all-reduce of a partial sum to an accumulator, the
    accumulator stays partial instead, and the all-reduce follows the loop.

    ```mlir
    // Before --pdev-read-layouts='mesh=x=2 shard=0=x microbatches=4' --pdev-split-constants --pdev-split-batch --pdev-propagate-layouts --pdev-insert-reshards --pdev-defer-reductions
    func.func @main(%a: tensor<8xf32>) -> tensor<f32> {
      %zero = arith.constant dense<0.0> : tensor<f32>
      %sum = linalg.reduce { arith.addf } ins(%a : tensor<8xf32>)
          outs(%zero : tensor<f32>) dimensions = [0]
      return %sum : tensor<f32>
    }
    ```

    ```mlir
    // After
    %partial = scf.for ... {pdev.layouts = [#pdev.layout<[], partial sum [x]>], ...}
    %sum = pdev.constrain %partial to <[]> on @mesh
    ```
  }];
}

def AssignStagesPass : Pdev_PipeliningPass<"assign-stages"> {
  let summary = "Divide a function into consecutive stages";
  let description = [{
    In a function with `pdev.stages`, every op goes into a `pdev.stage` region,
    and every argument gets a `pdev.stage`. Those that arguments have already
    are requests. The layers are divided so that the busiest stage has the least
    to do, and gradients and updates go where their weights are.

    ```mlir
    // Before --pdev-read-layouts='mesh=s=2 pipeline=s' --pdev-assign-stages
    !t = tensor<8x8xf32>
    func.func @main(%x: !t, %v: !t, %w: !t) -> !t {
      %zeros = arith.constant dense<0.0> : !t
      %h = linalg.matmul ins(%x, %v : !t, !t) outs(%zeros : !t) -> !t
      %y = linalg.matmul ins(%h, %w : !t, !t) outs(%zeros : !t) -> !t
      return %y : !t
    }
    ```

    ```mlir
    // After
    %h = pdev.stage 0 -> !t { ... linalg.matmul ins(%x, %v ... }
    %y = pdev.stage 1 -> !t { ... linalg.matmul ins(%h, %w ... }
    ```
  }];
  let options = [
    Option<"memoryLimit", "memory-limit", "int64_t", "0",
           "The bytes that each stage should keep within, by an estimate">,
  ];
}

def ScheduleMicrobatchesPass : Pdev_PipeliningPass<"schedule-microbatches"> {
  let summary = "Give each stage its own region, with one forward and one backward pass in turn";
  let description = [{
    The one `pdev.replicate` of a partitioned function becomes one on each
    stage's mesh, and values between stages become sends and receives. In a loop
    over microbatches, a stage's backward pass lags behind its forward pass by
    the number of later stages, and what it needs from that pass waits in a
    ring. Each pass starts with a `pdev.mark`, also in a function without stages.

    ```mlir
    // Before --pdev-read-layouts='mesh=s=2 pipeline=s' --pdev-assign-stages --pdev-localize --pdev-schedule-microbatches
    !t = tensor<8x8xf32>
    func.func @main(%x: !t, %v: !t, %w: !t) -> !t {
      %zeros = arith.constant dense<0.0> : !t
      %h = linalg.matmul ins(%x, %v : !t, !t) outs(%zeros : !t) -> !t
      %y = linalg.matmul ins(%h, %w : !t, !t) outs(%zeros : !t) -> !t
      return %y : !t
    }
    ```

    ```mlir
    // After
    pdev.replicate @stage0(%x, %v) ... {
      ...
      pdev.send %h to @stage1 channel 0 : !t
    }
    %y = pdev.replicate @stage1(%w) ... {
      ...
      %got = pdev.recv from @stage0 channel 0 : !t
      ...
    }
    ```
  }];
}

def VerifySchedulePass : Pdev_Pass<"verify-schedule"> {
  let summary = "Prove that the stages cannot deadlock, and that their queues are bounded";
  let description = [{
    It runs the sends and receives between replicated regions, through every
    tick of their loops. Every receive must get its message, and every message
    must be received. Whatever the timing, no channel may hold more than two
    messages for each stage.

    ```mlir
    // Before --pdev-verify-schedule
    pdev.mesh @a <x = 1> devices ["CPU:0"]
    pdev.mesh @b <x = 1> devices ["CPU:1"]
    func.func @main() {
      pdev.replicate @a() : () -> () body() {
        %x = pdev.recv from @b channel 0 : tensor<f32>
        pdev.send %x to @b channel 1 : tensor<f32>
      }
      pdev.replicate @b() : () -> () body() {
        %x = pdev.recv from @a channel 1 : tensor<f32>
        pdev.send %x to @a channel 0 : tensor<f32>
      }
      return
    }
    ```

    ```text
    error: 'pdev.recv' op would wait for ever
    ```
  }];
}

//===----------------------------------------------------------------------===//
// Placement
//===----------------------------------------------------------------------===//

def ResolveDevicesPass : Pdev_Pass<"resolve-devices"> {
  let summary = "Bind every device name in the program to a device";
  let description = [{
    A device name may leave out its job, task, type or index. It stands for the
    first of `devices` that it matches, and is an error if it matches none.
    Without `devices`, the missing fields are those of the local `CPU:0`. The
    module's `pdev.devices` records the devices.

    ```mlir
    // Before --pdev-resolve-devices=devices=CPU:2,CPU:3
    func.func @main(%x: f32) {
      %y = math.exp %x {pdev.device = "/job:localhost/device:cpu:*"} : f32
      return
    }
    ```

    ```mlir
    // After
    module attributes {pdev.devices = ["CPU:2", "CPU:3"]} {
      func.func @main(%x: f32) {
        %y = math.exp %x {pdev.device = "CPU:2"} : f32
        return
      }
    }
    ```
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
    An op asks for a device by `pdev.device`, or by being in a `pdev.launch`. An
    op that does not ask goes where most of its operands' bytes are, else where
    its first user is, else to the first device. Ops on a variable always run on
    the variable's device. A loop or a branch whose ops ask for several devices
    runs on all of those.

    A value is sent once to each other device that needs it, outside any loop
    that does not compute it. Constants and fills are recomputed instead.

    The ops of each block are then put in an order in which every send precedes
    its receive, and the ops that make up one collective by sharing a key are
    adjacent. Devices that follow this order cannot deadlock, and a program that
    has no such order is an error. Consecutive ops on one device end up in a
    `pdev.launch`.

    ```mlir
    // Before --pdev-place
    !t = tensor<4xf32>
    func.func @main(%x: !t {pdev.device = "CPU:0"}) -> !t {
      %y = math.exp %x : !t
      %z = math.sin %y {pdev.device = "CPU:1"} : !t
      return %z : !t
    }
    ```

    ```mlir
    // After
    func.func @main(%x: !t {pdev.device = "CPU:0"}) -> !t {
      pdev.launch "CPU:0" {
        %y = math.exp %x : !t
        pdev.send %y to "CPU:1" channel 0 : !t
      }
      %r = pdev.launch "CPU:1" -> !t {
        %copy = pdev.recv from "CPU:0" channel 0 : !t
        %z = math.sin %copy : !t
        pdev.yield %z : !t
      }
      return %r : !t
    }
    ```
  }];
  let statistics = [Statistic<"numCopies", "copies", "Sends inserted">];
}

//===----------------------------------------------------------------------===//
// Per-device programs
//===----------------------------------------------------------------------===//

def OutlineProgramsPass : Pdev_Pass<"outline-programs"> {
  let summary = "Split a placed entry function into a program per device";
  let description = [{
    Each device gets a function with its own ops, and with a copy of the loops
    and branches that it takes part in; their conditions and bounds are sent to
    it. Devices whose programs come out equal share one.

    A `pdev.executable` replaces the entry function. It says which program each
    device runs, and which devices hold each argument and result. From here on a
    device is known by its index in that list.

    ```mlir
    // Before --pdev-outline-programs
    !t = tensor<4xf32>
    func.func @main(%x: !t {pdev.device = "CPU:0"}) -> !t {
      pdev.launch "CPU:0" {
        pdev.send %x to "CPU:1" channel 0 : !t
      }
      %r = pdev.launch "CPU:1" -> !t {
        %y = pdev.recv from "CPU:0" channel 0 : !t
        pdev.yield %y : !t
      }
      return %r : !t
    }
    ```

    ```mlir
    // After
    pdev.executable "main" : (!t) -> !t devices ["CPU:0", "CPU:1"]
        programs [@program_0, @program_1] arguments [array<i64: 0>] results [array<i64: 1>]
    func.func @program_0(%x: !t) {
      pdev.send %x to 1 channel 0 : !t
      return
    }
    func.func @program_1() -> !t {
      %y = pdev.recv from 0 channel 0 : !t
      return %y : !t
    }
    ```
  }];
  let statistics = [Statistic<"numPrograms", "programs", "Distinct programs">];
}

def RefineResultsPass : Pdev_Pass<"refine-results"> {
  let summary = "Give the programs' results their most precise types";
  let description = [{
    A result loses the casts that hide its sizes. When its shape is static, the
    caller can allocate it before the call.

    ```mlir
    // Before --pdev-refine-results
    func.func @program(%x: tensor<4xf32>) -> tensor<?xf32> {
      %y = tensor.cast %x : tensor<4xf32> to tensor<?xf32>
      return %y : tensor<?xf32>
    }
    ```

    ```mlir
    // After
    func.func @program(%x: tensor<4xf32>) -> tensor<4xf32> {
      return %x : tensor<4xf32>
    }
    ```
  }];
}

#endif // PARALLELDEVICE_TRANSFORMS_PASSES_TD
