//===- Passes.td - Passes that generate code ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_CODEGEN_PASSES_TD
#define PARALLELDEVICE_CODEGEN_PASSES_TD

include "mlir/Pass/PassBase.td"

defvar commonDialects = [
  "::mlir::affine::AffineDialect", "::mlir::arith::ArithDialect",
  "::mlir::bufferization::BufferizationDialect", "::mlir::LLVM::LLVMDialect",
  "::mlir::cf::ControlFlowDialect", "::mlir::linalg::LinalgDialect",
  "::mlir::pdev::PdevDialect", "::mlir::pdev::exec::ExecDialect",
  "::mlir::scf::SCFDialect", "::mlir::vector::VectorDialect"];

class Pdev_CodegenPass<string name, string op = "::mlir::func::FuncOp">
    : Pass<"pdev-" # name, op> {
  let dependentDialects = commonDialects;
}

class Pdev_CpuPass<string name, string op = "::mlir::ModuleOp">
    : Pdev_CodegenPass<name, op> {
  let options = [
    Option<"targetCpu", "target-cpu", "std::string", "",
           "As for pd-compile --target-cpu; the host by default">,
  ];
}

//===----------------------------------------------------------------------===//
// On tensors
//===----------------------------------------------------------------------===//

def StripExecutablePass
    : Pdev_CodegenPass<"strip-executable", "::mlir::ModuleOp"> {
  let summary = "Remove the pdev.executable and the meshes";
  let description = [{
    The `pdev.executable` describes the programs' signatures, which the passes
    after this one change.

    ```mlir
    // Before --pdev-strip-executable
    pdev.executable "main" : () -> () devices ["CPU:0"] programs [@program_0] arguments [] results []
    func.func @program_0() {
      return
    }
    ```

    ```mlir
    // After
    module {
      func.func @program_0() {
        return
      }
    }
    ```
  }];
}

def PromoteVariablesPass : Pdev_CodegenPass<"promote-variables"> {
  let summary = "Turn variables into values";
  let description = [{
    A variable becomes a tensor argument, which loops and branches carry along.
    If it is assigned, its last value becomes an extra result, whose
    `pdev_exec.updates` is the index of that argument.

    ```mlir
    // Before --pdev-promote-variables
    !t = tensor<4xf32>
    func.func @program(%v: !pdev.variable<!t>) {
      %old = pdev.read_variable %v : !pdev.variable<!t>
      %new = math.exp %old : !t
      pdev.assign_variable %v, %new : !pdev.variable<!t>
      return
    }
    ```

    ```mlir
    // After
    func.func @program(%old: !t) -> (!t {pdev_exec.updates = 0 : i64}) {
      %new = math.exp %old : !t
      return %new : !t
    }
    ```
  }];
}

def LowerStructuredOpsPass : Pdev_CodegenPass<"lower-structured-ops"> {
  let summary = "Expand the structured pdev ops, device_id and tensor.reshape";
  let description = [{
    The structured ops are those that `pdev` has because linalg cannot say them
    in one op, such as gather, scatter, sort, scan and convolution. They stay
    whole until the program is partitioned, and here become linalg ops and
    loops. A sort stays for a CPU, whose runtime does it.

    ```mlir
    // Before --pdev-lower-structured-ops
    func.func @program(%table: tensor<8xf32>, %at: tensor<3xi32>) -> tensor<3xf32> {
      %r = pdev.gather %table[%at] axis 0 : tensor<8xf32>, tensor<3xi32> -> tensor<3xf32>
      return %r : tensor<3xf32>
    }
    ```

    ```mlir
    // After
    %r = linalg.generic ... ins(%at : tensor<3xi32>) outs(...) {
    ^bb0(%in: i32, %out: f32):
      ...
      %clamped = arith.minsi ... : index
      %element = tensor.extract %table[%clamped] : tensor<8xf32>
      linalg.yield %element : f32
    } -> tensor<3xf32>
    ```
  }];
  let options = [
    Option<"forGpu", "gpu", "bool", "false",
           "Give sorts, scans, scatters and compactions loops whose iterations are independent">,
  ];
}

def FusePass : Pdev_CodegenPass<"fuse"> {
  let summary = "Fuse elementwise ops into their users";
  let description = [{
    An elementwise op moves into the body of its user, if no arithmetic is then
    done twice. A matmul or another contraction takes in only transposes and
    broadcasts, so that code generation still recognises it. A reshape that only
    adds or removes dimensions of size 1 does not keep two ops apart.

    ```mlir
    // Before --pdev-fuse
    !t = tensor<4xf32>
    func.func @program(%x: !t) -> !t {
      %empty = tensor.empty() : !t
      %y = linalg.exp ins(%x : !t) outs(%empty : !t) -> !t
      %z = linalg.tanh ins(%y : !t) outs(%empty : !t) -> !t
      return %z : !t
    }
    ```

    ```mlir
    // After
    %z = linalg.generic ... ins(%x : !t) outs(%empty : !t) {
    ^bb0(%in: f32, %out: f32):
      %a = math.exp %in : f32
      %b = math.tanh %a : f32
      linalg.yield %b : f32
    } -> !t
    ```
  }];
  let options = [
    Option<"forGpu", "gpu", "bool", "false",
           "Contractions also take the widening of 16-bit floats">,
  ];
}

def FormContractionsPass
    : Pdev_CpuPass<"cpu-form-contractions", "::mlir::func::FuncOp"> {
  let summary = "Turn matmuls and convolutions into pdev_exec.contract";
  let description = [{
    The op reads its operands from before their transposes, and narrow types as
    they are stored. The pass chooses the type in which the target multiplies
    them, and the loop that vectors lie along. A sum of products that has no such
    loop, such as a dot product or a depthwise convolution, stays a linalg op.

    An operand that is a concatenation and is read about once, as a key-value
    cache is in decoding, is contracted part by part and never copied.

    ```mlir
    // Before --pdev-cpu-form-contractions=target-cpu=x86-64-v3
    !t = tensor<8x8xf32>
    func.func @program(%x: !t, %w: tensor<8x8xbf16>) -> !t {
      %zeros = arith.constant dense<0.0> : !t
      %y = linalg.matmul ins(%x, %w : !t, tensor<8x8xbf16>) outs(%zeros : !t) -> !t
      return %y : !t
    }
    ```

    ```mlir
    // After
    %y = pdev_exec.contract {accumulator = f32, column = 1 : i64, ...}
        ins(%x, %w : !t, tensor<8x8xbf16>) outs(%empty : !t) -> !t
    ```
  }];
}

def BatchStepsPass : Pdev_CodegenPass<"batch-steps"> {
  let summary = "Multiply all steps of a sequence before the loop that reads them";
  let description = [{
    A recurrent layer multiplies each step of its input by the same weight. One
    matmul for all steps reads that weight once. The loop must count to a
    constant, so that few of the results go unused.

    ```mlir
    // Before --pdev-cpu-form-contractions --pdev-batch-steps
    !t = tensor<2x8xf32>
    func.func @program(%x: tensor<5x2x8xf32>, %w: tensor<8x8xf32>, %start: !t) -> !t {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c5 = arith.constant 5 : index
      %zeros = arith.constant dense<0.0> : !t
      %last = scf.for %i = %c0 to %c5 step %c1 iter_args(%h = %start) -> !t {
        %step = tensor.extract_slice %x[%i, 0, 0] [1, 2, 8] [1, 1, 1] : tensor<5x2x8xf32> to !t
        %y = linalg.matmul ins(%step, %w : !t, tensor<8x8xf32>) outs(%zeros : !t) -> !t
        %next = arith.mulf %h, %y : !t
        scf.yield %next : !t
      }
      return %last : !t
    }
    ```

    ```mlir
    // After
    %all = pdev_exec.contract {...} ins(%x, %w : ...) -> tensor<5x2x8xf32>
    %last = scf.for %i = ... {
      ...
      %y = tensor.extract_slice %all[%i, 0, 0] [1, 2, 8] ...
    }
    ```
  }];
  let statistics = [Statistic<"numBatched", "batched", "Contractions that left their loop">];
}

def RecomputeScoresPass : Pdev_CodegenPass<"recompute-scores"> {
  let summary = "Compute attention's gradient in blocks of queries";
  let description = [{
    The gradient needs the probabilities, of which there is one for each query
    and key. With at least 512 of both, a loop computes them again for 128
    queries at a time, and adds up the gradients of the keys and the values. That
    leaves the attention itself to `pdev-form-attention`. On a GPU, or if that
    pass does not recognise the softmax, the attention gets such a loop too. What
    else the program computes from the scores, such as the gradient of a learned
    bias, still takes them whole.

    ```mlir
    // Before --pdev-import-pipeline --canonicalize --pdev-cpu-form-contractions --pdev-fuse --pdev-recompute-scores
    !t = tensor<512x16xf32>
    !s = tensor<512x512xf32>
    func.func @program(%q: !t, %k: !t, %v: !t) -> (!t, !t) {
      %s = "tf.MatMul"(%q, %k) <{transpose_b = true}> : (!t, !t) -> !s
      %p = "tf.Softmax"(%s) : (!s) -> !s
      %o = "tf.MatMul"(%p, %v) : (!s, !t) -> !t
      %dv = "tf.MatMul"(%p, %o) <{transpose_a = true}> : (!s, !t) -> !t
      return %o, %dv : !t, !t
    }
    ```

    ```mlir
    // After
    %dv = scf.for %first = %c0 to %c512 step %c128 iter_args(%sum = ...) -> (!t) {
      ...
      %s = pdev_exec.contract ... -> tensor<128x512xf32>
      ...
    }
    ```
  }];
  let options = [Option<"forGpu", "gpu", "bool", "false",
                        "Cut the attention itself too, into blocks of 256 queries">];
  let statistics = [Statistic<"numRecomputed", "recomputed", "Softmaxes that are computed again">];
}

def FuseEpiloguesPass : Pdev_CodegenPass<"fuse-epilogues"> {
  let summary = "Move the elementwise op after a contraction into it";
  let description = [{
    The op must be the contraction's only user. It may change the element type
    and transpose, so the sums themselves are never stored.

    ```mlir
    // Before --pdev-cpu-form-contractions --pdev-fuse-epilogues
    !t = tensor<8x8xf32>
    func.func @program(%x: !t, %w: !t) -> !t {
      %zeros = arith.constant dense<0.0> : !t
      %y = linalg.matmul ins(%x, %w : !t, !t) outs(%zeros : !t) -> !t
      %z = linalg.tanh ins(%y : !t) outs(%zeros : !t) -> !t
      return %z : !t
    }
    ```

    ```mlir
    // After
    %z = pdev_exec.contract {...} ins(%x, %w : !t, !t) outs(...) epilogue {
    ^bb0(%sum: f32):
      %a = math.tanh %sum : f32
      pdev_exec.yield %a : f32
    } -> !t
    ```
  }];
  let statistics = [Statistic<"numFused", "fused", "Ops that became an epilogue">];
}

def FormAttentionPass : Pdev_CodegenPass<"form-attention"> {
  let summary = "Turn two contractions around a softmax into pdev_exec.attention";
  let description = [{
    Any elementwise ops may come before the softmax, and after it those that
    scale or zero a probability. A mask that is computed from positions moves
    into the op. The shapes must be static, with at least 16 queries, and
    nothing else may use the scores.

    ```mlir
    // Before --pdev-import-pipeline --canonicalize --pdev-cpu-form-contractions --pdev-fuse --pdev-form-attention
    !t = tensor<32x16xf32>
    !s = tensor<32x32xf32>
    func.func @program(%q: !t, %k: !t, %v: !t) -> !t {
      %s = "tf.MatMul"(%q, %k) <{transpose_b = true}> : (!t, !t) -> !s
      %p = "tf.Softmax"(%s) : (!s) -> !s
      %o = "tf.MatMul"(%p, %v) : (!s, !t) -> !t
      return %o : !t
    }
    ```

    ```mlir
    // After
    %o = pdev_exec.attention {...} ins(%q, %k, %v : !t, !t, !t) outs(...) -> !t
    ```
  }];
  let statistics = [Statistic<"numFormed", "formed", "Attention ops">];
}

def PackWeightsPass : Pdev_CpuPass<"cpu-pack-weights", "::mlir::func::FuncOp"> {
  let summary = "Pack the weights of contractions into panels";
  let description = [{
    A *weight* is a constant, an argument with `pdev_exec.weight`, or what is
    computed from those alone. The packing is a `linalg.generic` for
    `pdev-hoist-weights` to take out. A weight keeps its type. If it is
    dequantized from bytes, the contraction does that itself, and bytes that
    provably hold four bits are packed in pairs. An f32 or f64 weight that meets
    a single row stays as it is.

    ```mlir
    // Before --pdev-cpu-form-contractions --pdev-cpu-pack-weights=target-cpu=x86-64-v3
    !t = tensor<32x32xf32>
    func.func @program(%x: !t, %w: !t {pdev_exec.weight}) -> !t {
      %zeros = arith.constant dense<0.0> : !t
      %y = linalg.matmul ins(%x, %w : !t, !t) outs(%zeros : !t) -> !t
      return %y : !t
    }
    ```

    ```mlir
    // After
    %packed = linalg.generic ... ins(%w : !t) outs(%panels : tensor<2x32x16xf32>) ...
    %y = pdev_exec.contract {... panel = 16 : i64} ins(%x, %packed : ...
    ```
  }];
  let statistics = [Statistic<"numPacked", "packed", "Contractions with a packed weight">];
}

def HoistWeightsPass : Pdev_CodegenPass<"hoist-weights", "::mlir::ModuleOp"> {
  let summary = "Move what is computed from weights alone into preparations";
  let description = [{
    A *preparation* is a function that the runtime calls when one of its
    arguments has changed. Its results become further arguments of the program.
    They are packed weights, and values that a kernel reads and that are small
    beside the weights, such as a batch normalisation's scale. Equal layers
    share one function.

    ```mlir
    // Before --pdev-hoist-weights
    !t = tensor<16xf32>
    func.func @program(%x: !t, %w: !t {pdev_exec.weight}) -> !t {
      %empty = tensor.empty() : !t
      %scale = linalg.rsqrt ins(%w : !t) outs(%empty : !t) -> !t
      %y = linalg.mul ins(%x, %scale : !t, !t) outs(%empty : !t) -> !t
      return %y : !t
    }
    ```

    ```mlir
    // After
    func.func @program(%x: !t, %w: !t {pdev_exec.weight}, %scale: !t) -> !t attributes
        {pdev_exec.preparations = [ {arguments = array<i64: 1>, function = @prepare_0, ...} ]} {
      ...
    }
    func.func @prepare_0(%own: !t) -> !t {
      ...
      %root = linalg.rsqrt ...
    }
    ```
  }];
  let statistics = [Statistic<"numPreparations", "preparations", "Calls of preparations">];
}

//===----------------------------------------------------------------------===//
// On buffers
//===----------------------------------------------------------------------===//

def BufferizePass : Pdev_CodegenPass<"bufferize", "::mlir::ModuleOp"> {
  let summary = "Run One-Shot Bufferize, updating variables in place";
  let description = [{
    Tensors become memrefs. Arguments are read-only, except for variables: the
    arguments that a result names in `pdev_exec.updates`. A variable's new value
    is computed in its own buffer unless the old value is still needed.

    ```mlir
    // Before --pdev-bufferize
    !t = tensor<4xf32>
    func.func @program(%v: !t) -> (!t {pdev_exec.updates = 0}) {
      %empty = tensor.empty() : !t
      %new = linalg.exp ins(%v : !t) outs(%empty : !t) -> !t
      return %new : !t
    }
    ```

    ```mlir
    // After
    func.func @program(%v: memref<4xf32>) -> (memref<4xf32> {pdev_exec.updates = 0 : i64}) {
      linalg.exp ins(%v : memref<4xf32>) outs(%v : memref<4xf32>)
      return %v : memref<4xf32>
    }
    ```
  }];
}

def ReuseBuffersPass : Pdev_CodegenPass<"reuse-buffers"> {
  let summary = "Compute results over dead inputs, and inside pads and concatenations";
  let description = [{
    Three rewrites save memory and copies:

    - An elementwise `linalg.generic`, or an all-reduce of more than 64 KiB,
      writes its result over an input that nothing reads later.
    - A buffer that is copied into a slice of another, as for a concatenation,
      is computed in that slice. The example shows this one.
    - A large pad fills only its borders, and not the middle that is copied over.

    ```mlir
    // Before --pdev-reuse-buffers
    func.func @program(%x: memref<8xf32>) -> memref<16xf32> {
      %part = memref.alloc() : memref<8xf32>
      linalg.exp ins(%x : memref<8xf32>) outs(%part : memref<8xf32>)
      %all = memref.alloc() : memref<16xf32>
      %half = memref.subview %all[0] [8] [1] : memref<16xf32> to memref<8xf32, strided<[1]>>
      memref.copy %part, %half : memref<8xf32> to memref<8xf32, strided<[1]>>
      return %all : memref<16xf32>
    }
    ```

    ```mlir
    // After
    func.func @program(%x: memref<8xf32>) -> memref<16xf32> {
      %all = memref.alloc() : memref<16xf32>
      %half = memref.subview %all[0] [8] [1] : ...
      linalg.exp ins(%x : memref<8xf32>) outs(%half : memref<8xf32, strided<[1]>>)
      return %all : memref<16xf32>
    }
    ```
  }];
}

def BindBuffersPass : Pdev_CodegenPass<"bind-buffers"> {
  let summary = "Take arguments and results from the runtime";
  let description = [{
    The runtime passes a program two arrays of buffers, for its arguments and
    its results. So the function loses its signature, and `pdev_exec` ops take
    the buffers from those arrays. A result with a static shape is computed
    straight into the caller's memory where it can be, and is copied otherwise.

    Each loop also gets a `pdev_exec.poll`, at which a cancelled call stops.

    ```mlir
    // Before --pdev-bind-buffers
    !m = memref<4xf32>
    func.func @program(%x: !m) -> !m {
      %y = memref.alloc() : !m
      linalg.exp ins(%x : !m) outs(%y : !m)
      return %y : !m
    }
    ```

    ```mlir
    // After
    func.func @program() {
      %x = pdev_exec.argument 0 : !m
      %y = pdev_exec.result 0 : !m
      linalg.exp ins(%x : !m) outs(%y : !m)
      return
    }
    ```
  }];
}

def TileRowsPass : Pdev_CpuPass<"cpu-tile-rows"> {
  let summary = "Take a few rows at a time through several ops, while they are in cache";
  let description = [{
    When one linalg op passes another more data than the cache holds, the data
    goes through main memory. If their outermost loops run over the same rows,
    they move into one `scf.parallel`, the tile loop, each iteration of which
    takes a few rows through all of them. A buffer that only they use shrinks to
    the size of such a tile.

    That fuses a softmax or a normalisation by rows, attention by heads, and the
    layers of a network by images.

    ```mlir
    // Before --pdev-cpu-tile-rows=target-cpu=:l1=32K:l2=1M
    !m = memref<4096x1024xf32>
    func.func @program() {
      %x = pdev_exec.argument 0 : !m
      %z = pdev_exec.result 0 : !m
      %y = memref.alloc() : !m
      linalg.exp ins(%x : !m) outs(%y : !m)
      linalg.tanh ins(%y : !m) outs(%z : !m)
      return
    }
    ```

    ```mlir
    // After
    scf.parallel (%i) = (%c0) to (%c1024) step (%c1) {
      ...
      %x_rows = memref.subview %x[%first, 0] [4, 1024] [1, 1] : ...
      %tile = memref.alloc() : memref<4096xf32>
      %y_rows = memref.reinterpret_cast %tile to ...
      linalg.exp ins(%x_rows : ...) outs(%y_rows : ...)
      ...
      linalg.tanh ins(%y_rows : ...) outs(%z_rows : ...)
      scf.reduce
    }
    ```
  }];
  let statistics = [Statistic<"numGroups", "groups", "Tile loops made">];
}

def InsertCommitPass : Pdev_CodegenPass<"insert-commit"> {
  let summary = "Move the writes of variables behind everything that can fail";
  let description = [{
    A call that fails must change no variable. So the writes of variables, and
    the ops that depend on them, move to the end of the program, after a
    `pdev_exec.commit`. There the devices agree that the call succeeds.

    A variable's writes stay where they are if a check, a collective or an
    unbounded loop depends on them, or so much work that Ctrl-C should not wait
    for it. The runtime then backs that variable up before each call.

    ```mlir
    // Before --pdev-insert-commit
    !m = memref<4xf32>
    func.func @program() attributes {pdev_exec.written = array<i64: 0>} {
      %variable = pdev_exec.argument 0 : !m
      %new = pdev_exec.argument 1 : !m
      %flag = pdev_exec.argument 2 : memref<i1>
      memref.copy %new, %variable : !m to !m
      %ok = memref.load %flag[] : memref<i1>
      pdev.check %ok, "the loss is not finite"
      return
    }
    ```

    ```mlir
    // After
    func.func @program() attributes {pdev_exec.deferred = array<i64: 0>, ...} {
      ...
      pdev.check %ok, "the loss is not finite"
      pdev_exec.commit
      memref.copy %new, %variable : !m to !m
      return
    }
    ```
  }];
  let statistics = [
    Statistic<"numDeferred", "deferred", "Variables written only after the commit">,
    Statistic<"numBackedUp", "backed-up", "Variables that need a backup">,
  ];
}

def PlanBuffersPass : Pdev_CodegenPass<"plan-buffers"> {
  let summary = "Lay out the static buffers in one arena";
  let description = [{
    The arena is one block of memory that the runtime gives a program. Each
    allocation of a static size becomes an offset in it, and buffers that are
    never live together share memory. Dynamic buffers, and those that outlive a
    loop iteration, stay allocations.

    The threads of a device share out the iterations of a tile loop, which
    `pdev-cpu-tile-rows` makes. Its buffers therefore go to each thread's
    scratch memory.

    ```mlir
    // Before --pdev-plan-buffers
    !m = memref<256xf32>
    func.func @program(%x: !m) {
      %a = memref.alloc() : !m
      %b = memref.alloc() : !m
      %c = memref.alloc() : !m
      linalg.exp ins(%x : !m) outs(%a : !m)
      linalg.exp ins(%a : !m) outs(%b : !m)
      linalg.exp ins(%b : !m) outs(%c : !m)
      return
    }
    ```

    ```mlir
    // After
    func.func @program(%x: !m) attributes {pdev_exec.arena_bytes = 2048 : i64} {
      %a = pdev_exec.arena 0 : !m
      %b = pdev_exec.arena 1024 : !m
      %c = pdev_exec.arena 0 : !m
      ...
    }
    ```
  }];
  let statistics = [Statistic<"numPlanned", "planned", "Buffers in the arena">];
}

def StackOwnershipListsPass : Pdev_CodegenPass<"stack-ownership-lists"> {
  let summary = "Put the lists that decide what to free on the host's stack";
  let description = [{
    To decide at run time which buffers to free, upstream's
    `bufferization-lower-deallocations` allocates small lists and passes them to
    its `dealloc_helper`. An allocation is in the device's memory, which on a
    GPU the host cannot touch. So those lists move to the stack.

    ```mlir
    // Before --pdev-stack-ownership-lists
    func.func private @dealloc_helper(memref<?xindex>)
    func.func @program() {
      %list = memref.alloc() : memref<2xindex>
      %any = memref.cast %list : memref<2xindex> to memref<?xindex>
      call @dealloc_helper(%any) : (memref<?xindex>) -> ()
      memref.dealloc %list : memref<2xindex>
      return
    }
    ```

    ```mlir
    // After
    func.func @program() {
      %list = memref.alloca() : memref<2xindex>
      %any = memref.cast %list : memref<2xindex> to memref<?xindex>
      call @dealloc_helper(%any) : (memref<?xindex>) -> ()
      return
    }
    ```
  }];
}

def LowerExpandShapePass : Pdev_CodegenPass<"lower-expand-shape"> {
  let summary = "Turn a dynamic memref.expand_shape into explicit strides";
  let description = [{
    Upstream's `expand-strided-metadata` infers the new sizes by division, which
    fails when one dimension expands into two dynamic ones. This takes the sizes
    from the op's `output_shape`.

    ```mlir
    // Before --pdev-lower-expand-shape
    func.func @program(%x: memref<?xf32>, %rows: index, %columns: index) -> memref<?x?xf32> {
      %y = memref.expand_shape %x [[0, 1]] output_shape [%rows, %columns]
          : memref<?xf32> into memref<?x?xf32>
      return %y : memref<?x?xf32>
    }
    ```

    ```mlir
    // After
    %base, %offset, %size, %stride = memref.extract_strided_metadata %x : ...
    %row_stride = affine.apply affine_map<()[s0, s1] -> (s0 * s1)>()[%stride, %columns]
    ...
    %y = memref.reinterpret_cast %base to offset: [0], sizes: [%rows, %columns],
        strides: [%row_stride, 1] : memref<f32> to memref<?x?xf32>
    ```
  }];
}

//===----------------------------------------------------------------------===//
// For CPUs
//===----------------------------------------------------------------------===//

def EmitKernelsPass : Pdev_CpuPass<"cpu-emit-kernels"> {
  let summary = "Turn each linalg op into a tiled, vectorised function";
  let description = [{
    Each linalg op becomes a function, its kernel. So do contractions and
    attention, whose kernels keep a tile of their sums in registers. Other ops become loops that are vectorised along their cheapest
    dimension. A reduction's kernel includes the fill before it and the
    elementwise update after it. Equal kernels are shared.

    Large kernels and tile loops are cut into independent units, which
    `pdev_exec.launch` deals out to the device's threads.

    ```mlir
    // Before --pdev-cpu-emit-kernels=target-cpu=:256
    !m = memref<64xf32>
    func.func @program(%x: !m, %y: !m) {
      linalg.exp ins(%x : !m) outs(%y : !m)
      return
    }
    ```

    ```mlir
    // After
    func.func @program(%x: !m, %y: !m) {
      ...
      pdev_exec.launch "elementwise" @kernel_0(%x_data, %y_data) count ...
      return
    }
    func.func private @kernel_0(%first: index, %end: index, %in: !llvm.ptr, %out: !llvm.ptr) {
      ...
      scf.for %i = %c0 to %c64 step %c32 {
        ...
        %e = math.exp %v : vector<32xf32>
        llvm.store %e, ...
      }
      return
    }
    ```
  }];
  let statistics = [
    Statistic<"numMatmuls", "matmuls", "Contractions and attention ops">,
    Statistic<"numVectorised", "vectorised", "Ops emitted as vector loops">,
    Statistic<"numReused", "reused", "Ops that launch the kernel of an equal, earlier op">,
    Statistic<"numScalar", "scalar", "Ops emitted as scalar loops">,
  ];
}

def ExpandMathPass : Pdev_CpuPass<"cpu-expand-math"> {
  let summary = "Expand transcendental functions for vectors";
  let description = [{
    The f32 `exp`, `log`, `tanh` and `erf` are expanded into inline arithmetic.
    The other functions call glibc's vector library where the target has it, and
    libm otherwise.

    ```mlir
    // Before --pdev-cpu-expand-math=target-cpu=x86-64-v3
    func.func @kernel(%x: vector<8xf32>) -> vector<8xf32> {
      %y = math.sin %x : vector<8xf32>
      return %y : vector<8xf32>
    }
    ```

    ```mlir
    // After
    func.func @kernel(%x: vector<8xf32>) -> vector<8xf32> {
      ...
      %y = call @_ZGVdN8v_sinf(...) : (vector<8xf32>) -> vector<8xf32>
      ...
    }
    ```
  }];
}

def LowerRuntimeCallsPass
    : Pdev_CodegenPass<"cpu-lower-runtime-calls", "::mlir::ModuleOp"> {
  let summary = "Turn programs into functions that the runtime can call";
  let description = [{
    Each program gets the signature that `ProgramABI.h` declares: pointers to
    the state of the call, to the arguments and to the results. `pdev_exec` ops,
    checks and allocations become loads from those, and calls of the runtime.

    A program returns 0, or 1 as soon as something fails. Returning early needs
    plain branches, so this runs after `convert-scf-to-cf`.

    ```mlir
    // Before --pdev-cpu-lower-runtime-calls
    func.func @program() {
      pdev_exec.poll
      return
    }
    ```

    ```mlir
    // After
    func.func @program(%call: !llvm.ptr, %arguments: !llvm.ptr, %results: !llvm.ptr) -> i32 {
      ...
      %cancelled = llvm.load %flag atomic monotonic ...
      llvm.cond_br %goes_on ..., ^bb1, ^bb2
      ...
      %failure = llvm.mlir.constant(1 : i32) : i32
      return %failure : i32
    }
    ```
  }];
}

//===----------------------------------------------------------------------===//
// For GPUs
//===----------------------------------------------------------------------===//

class Pdev_GpuPass<string name, string op = "::mlir::func::FuncOp">
    : Pdev_CodegenPass<"gpu-" # name, op> {
  let dependentDialects = !listconcat(
      commonDialects, ["::mlir::gpu::GPUDialect", "::mlir::math::MathDialect"]);
}

def TileGpuRowsPass : Pdev_GpuPass<"tile-rows"> {
  let summary = "Give each thread block a few rows of a reduction and the ops around it";
  let description = [{
    A reduction and the ops around it that run over the same rows move into one
    `scf.parallel`, as in `pdev-cpu-tile-rows`. Each iteration will be one block
    of GPU threads. A softmax or a normalisation then becomes one kernel, whose
    intermediate values are in shared memory.

    ```mlir
    // Before --pdev-gpu-tile-rows
    !m = memref<1024x256xf32>
    !rows = memref<1024xf32>
    func.func @program() {
      %x = pdev_exec.argument 0 : !m
      %sums = pdev_exec.result 0 : !rows
      %y = memref.alloc() : !m
      linalg.exp ins(%x : !m) outs(%y : !m)
      linalg.reduce { arith.addf } ins(%y : !m) outs(%sums : !rows) dimensions = [1]
      return
    }
    ```

    ```mlir
    // After
    scf.parallel (%i) = (%c0) to (%c128) step (%c1) {
      ...
      %x_rows = memref.subview %x[%first, 0] [8, 256] [1, 1] : ...
      %tile = memref.alloc() : memref<2048xf32>
      ...
      linalg.exp ins(%x_rows : ...) outs(%y_rows : ...)
      ...
      linalg.reduce { arith.addf } ins(%y_rows : ...) outs(...) dimensions = [1]
      scf.reduce
    } {pdev_exec.independent}
    ```
  }];
}

def EmitGpuKernelsPass : Pdev_GpuPass<"emit-kernels"> {
  let summary = "Turn each linalg op into launches of kernels";
  let description = [{
    The function stays host code, and each `pdev_exec.gpu_launch` in it holds
    what one GPU thread does.

    - Elementwise ops read and write 16 bytes at a time where the strides allow,
      and transpose through shared memory.
    - Reductions use warp shuffles and shared memory, and a second kernel if
      they have few results.
    - Matmuls and convolutions become a tiled matmul kernel. An operand that
      cannot be read as a strided matrix is copied first.

    ```mlir
    // Before --pdev-gpu-emit-kernels
    !m = memref<4096xf32>
    func.func @program(%x: !m, %y: !m) {
      linalg.copy ins(%x : !m) outs(%y : !m)
      return
    }
    ```

    ```mlir
    // After
    pdev_exec.gpu_launch "elementwise" blocks %c4 buffers(%x, %y : !m, !m)
        attributes {shared_bytes = 0 : i32, threads = 256 : i32} {
      %block = gpu.block_id x
      ...
      %four = llvm.load %from {alignment = 16 : i64} : !llvm.ptr -> vector<4xf32>
      ...
    }
    ```
  }];
  let options = [
    Option<"allowTf32", "allow-tf32", "bool", "false", "As for pd-compile">,
  ];
}

def MoveScalarsPass : Pdev_GpuPass<"move-scalars"> {
  let summary = "Keep the host out of the device's memory";
  let description = [{
    Host code cannot load from a GPU's buffers or store to them. So loads,
    stores, what is computed from them, and loops of nothing else become
    kernels. Independent iterations each get a thread. Only a value that decides
    a size, an offset or control flow is read back, since the host must wait for
    it.

    ```mlir
    // Before --pdev-gpu-move-scalars
    func.func @program(%flag: memref<i1>, %x: memref<f32>) {
      %holds = memref.load %flag[] : memref<i1>
      scf.if %holds {
        %value = memref.load %x[] : memref<f32>
        %square = arith.mulf %value, %value : f32
        memref.store %square, %x[] : memref<f32>
      }
      return
    }
    ```

    ```mlir
    // After
    %holds = pdev_exec.gpu_read %flag[] : memref<i1> -> i1
    scf.if %holds {
      ...
      pdev_exec.gpu_launch "scalars" ... {
        ...
        %square = arith.mulf %value, %value : f32
        memref.store %square, %x[] : memref<f32>
      }
    }
    ```
  }];
  let statistics = [Statistic<"numReads", "reads", "Values that the host waits for">];
}

def OutlineGpuKernelsPass : Pdev_GpuPass<"outline-kernels", "::mlir::ModuleOp"> {
  let summary = "Move the kernels and the constants to a gpu.module";
  let description = [{
    The region of each `pdev_exec.gpu_launch` becomes a function, whose first
    argument points to where it can record a failure. Equal kernels are shared.
    The module also gets the kernels with which the runtime combines values in
    the program's collectives.

    ```mlir
    // Before --pdev-gpu-outline-kernels
    func.func @program(%x: memref<f32>, %blocks: index) {
      pdev_exec.gpu_launch "clear" blocks %blocks inputs(%x : memref<f32>)
          attributes {shared_bytes = 0 : i32, threads = 1 : i32} {
      ^bb0(%buffer: memref<f32>):
        %zero = arith.constant 0.0 : f32
        memref.store %zero, %buffer[] : memref<f32>
      }
      return
    }
    ```

    ```mlir
    // After
    func.func @program(%x: memref<f32>, %blocks: index) {
      pdev_exec.gpu_call "clear_0" blocks %blocks inputs(%x : memref<f32>) ...
      return
    }
    gpu.module @pdev.kernels ... {
      func.func @clear_0(%status: !llvm.ptr, %buffer: memref<f32>) {
        %zero = arith.constant 0.000000e+00 : f32
        memref.store %zero, %buffer[] : memref<f32>
        return
      }
    }
    ```
  }];
}

def LowerKernelOpsPass : Pdev_GpuPass<"lower-kernel-ops", "::mlir::gpu::GPUModuleOp"> {
  let summary = "Lower checks, polls and shared memory in kernels";
  let description = [{
    A thread whose check fails, or that finds the call cancelled, sets a flag
    and returns. The first such thread also records why, for the host to report.
    Every later kernel sees the flag and returns at once. `pdev_exec.scratch`
    becomes a view of the block's shared memory.

    Returning early needs plain branches, so this runs after
    `convert-scf-to-cf`.

    ```mlir
    // Before --pdev-gpu-lower-kernel-ops
    gpu.module @kernels {
      func.func @kernel(%status: !llvm.ptr, %ok: i1, %site: i64) {
        pdev.check %ok, "{}"(%site) : i64
        return
      }
    }
    ```

    ```mlir
    // After
    func.func @kernel(%status: !llvm.ptr, %ok: i1, %site: i64) {
      ...
      cf.cond_br %none_has_failed, ^bb1, ^bb6
      ...
      cf.cond_br %ok, ^bb2, ^bb3
      ...
      %was_set = llvm.atomicrmw xchg ...
      llvm.store %site, ...
    }
    ```
  }];
}

#endif // PARALLELDEVICE_CODEGEN_PASSES_TD
