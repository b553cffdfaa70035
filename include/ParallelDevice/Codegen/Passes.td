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

class Pdev_CpuPass<string name> : Pdev_CodegenPass<name, "::mlir::ModuleOp"> {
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
    The passes after it change the signatures that the executable describes.
  }];
}

def PromoteVariablesPass : Pdev_CodegenPass<"promote-variables"> {
  let summary = "Turn variables into values";
  let description = [{
    A variable becomes a tensor argument that control flow carries along. If it
    is assigned, its last value becomes an extra result.
  }];
}

def LowerStructuredOpsPass : Pdev_CodegenPass<"lower-structured-ops"> {
  let summary = "Expand the structured pdev ops, device_id and tensor.reshape";
  let options = [
    Option<"forGpu", "gpu", "bool", "false",
           "Give sorts and scatters loops whose iterations are independent">,
  ];
}

def FusePass : Pdev_CodegenPass<"fuse"> {
  let summary = "Fuse elementwise ops into their users";
  let description = [{
    An op fuses when that repeats no arithmetic. Contractions take only
    transposes and broadcasts, so that they stay recognisable.
  }];
  let options = [
    Option<"forGpu", "gpu", "bool", "false",
           "Contractions also take the widening of 16-bit floats">,
  ];
}

//===----------------------------------------------------------------------===//
// On buffers
//===----------------------------------------------------------------------===//

def BufferizePass : Pdev_CodegenPass<"bufferize", "::mlir::ModuleOp"> {
  let summary = "Run One-Shot Bufferize, updating variables in place";
}

def ReuseBuffersPass : Pdev_CodegenPass<"reuse-buffers"> {
  let summary = "Write results over dead inputs, and straight into pads and concatenations";
  let description = [{
    An elementwise op or a large all-reduce overwrites an input that nothing
    reads later. A buffer that is copied into a box of another becomes that box,
    and a pad fills only its borders.
  }];
}

def BindBuffersPass : Pdev_CodegenPass<"bind-buffers"> {
  let summary = "Take arguments and results from the runtime's descriptors";
  let description = [{
    A static result is computed straight into the caller's memory where it can
    be. Loops poll for cancellation.
  }];
}

def TileRowsPass : Pdev_CpuPass<"cpu-tile-rows"> {
  let summary = "Take tiles of rows through several kernels while they are in cache";
  let description = [{
    Kernels whose outermost loops match move into one `scf.parallel`, if what
    they pass each other would not stay in cache. A buffer that only they use
    shrinks to a tile. That fuses a softmax or a normalisation by rows,
    attention by heads, and the layers of a network by images.
  }];
  let statistics = [Statistic<"numGroups", "groups", "Tile loops made">];
}

def InsertCommitPass : Pdev_CodegenPass<"insert-commit"> {
  let summary = "Move the writes of variables behind everything that can fail";
  let description = [{
    The writes, and the ops that depend on them, move to the end of the
    program, after a `pdev_exec.commit`. There the devices agree that the call
    succeeds, so a call that fails has changed none of these variables.

    ```mlir
    linalg.copy ins(%new) outs(%variable)        pdev.check %ok, "..."
    pdev.check %ok, "..."                   =>   pdev_exec.commit
                                                 linalg.copy ins(%new) outs(%variable)
    ```

    A variable's writes stay where they are if a check, a collective or an
    unbounded loop depends on them, or so much work that Ctrl-C should not wait
    for it. The runtime then backs that variable up before each call.
  }];
  let statistics = [
    Statistic<"numDeferred", "deferred", "Variables written only after the commit">,
    Statistic<"numBackedUp", "backed-up", "Variables that need a backup">,
  ];
}

def PlanBuffersPass : Pdev_CodegenPass<"plan-buffers"> {
  let summary = "Lay out the static buffers in one arena";
  let description = [{
    Buffers that are never live together share memory. Dynamic buffers, and
    those that outlive a loop iteration, stay allocations. Those of a tile loop
    go to each thread's scratch memory.
  }];
  let statistics = [Statistic<"numPlanned", "planned", "Buffers in the arena">];
}

def StackOwnershipListsPass : Pdev_CodegenPass<"stack-ownership-lists"> {
  let summary = "Put the lists that decide what to free on the host's stack";
  let description = [{
    `bufferization-lower-deallocations` allocates them, and an allocation is in the
    device's memory, which the host may be unable to touch.
  }];
}

def LowerExpandShapePass : Pdev_CodegenPass<"lower-expand-shape"> {
  let summary = "Turn a dynamic memref.expand_shape into explicit strides";
  let description = [{
    `expand-strided-metadata` infers the sizes by division, which fails when a
    group has two dynamic ones. This takes them from the op's `output_shape`.
  }];
}

//===----------------------------------------------------------------------===//
// For CPUs
//===----------------------------------------------------------------------===//

def EmitKernelsPass : Pdev_CpuPass<"cpu-emit-kernels"> {
  let summary = "Turn each linalg op into a tiled, vectorised function";
  let description = [{
    Floating-point contractions become a packed, register-tiled matmul. Other
    ops become loops that are vectorised along their cheapest dimension. A
    reduction's kernel includes the fill before it and the elementwise update
    after it. Large kernels and tile loops are cut into units for the device's
    threads. Equal kernels are shared.
  }];
  let statistics = [
    Statistic<"numMatmuls", "matmuls", "Ops emitted as a matmul">,
    Statistic<"numVectorised", "vectorised", "Ops emitted as vector loops">,
    Statistic<"numScalar", "scalar", "Ops emitted as scalar loops">,
  ];
}

def ExpandMathPass : Pdev_CpuPass<"cpu-expand-math"> {
  let summary = "Expand transcendental functions for vectors";
  let description = [{
    The f32 `exp`, `log`, `tanh` and `erf` are expanded inline. The others call
    glibc's vector library where the target has it, and libm otherwise.
  }];
}

def LowerRuntimeCallsPass
    : Pdev_CodegenPass<"cpu-lower-runtime-calls", "::mlir::ModuleOp"> {
  let summary = "Give programs the entry-point convention";
  let description = [{
    Lowers `pdev_exec` ops, checks and allocations to the runtime's services. A
    failure returns a status, so this runs after `convert-scf-to-cf`.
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
  let summary = "Give a block a few rows of a reduction and the ops around it";
  let description = [{
    As `pdev-cpu-tile-rows`. A softmax or a normalisation then becomes one
    kernel, whose intermediate values are in shared memory.
  }];
}

def EmitGpuKernelsPass : Pdev_GpuPass<"emit-kernels"> {
  let summary = "Turn each linalg op into launches of kernels";
  let description = [{
    Elementwise ops use 16-byte accesses where the layout allows, and transpose
    through shared memory. Reductions use warp shuffles and shared memory, and a
    second kernel if they have few results. Products and convolutions become a
    GEMM, with a copy of each operand that is no strided matrix.
  }];
  let options = [
    Option<"allowTf32", "allow-tf32", "bool", "false", "As for pd-compile">,
  ];
}

def MoveScalarsPass : Pdev_GpuPass<"move-scalars"> {
  let summary = "Keep the host out of the device's memory";
  let description = [{
    Loads and stores, what is computed from them, and loops of nothing else become
    kernels. Independent iterations each get a thread. Only a value that decides
    a size, an offset or control flow is read back.
  }];
  let statistics = [Statistic<"numReads", "reads", "Values that the host waits for">];
}

def OutlineGpuKernelsPass : Pdev_GpuPass<"outline-kernels", "::mlir::ModuleOp"> {
  let summary = "Move the kernels and the constants to a gpu.module";
  let description = [{
    Equal kernels are shared. It adds those that collectives combine with.
  }];
}

def LowerKernelOpsPass : Pdev_GpuPass<"lower-kernel-ops", "::mlir::gpu::GPUModuleOp"> {
  let summary = "Lower checks, polls and shared memory in kernels";
  let description = [{
    A thread that fails records why and returns, and so do all later kernels. This
    runs after `convert-scf-to-cf`.
  }];
}

#endif // PARALLELDEVICE_CODEGEN_PASSES_TD
