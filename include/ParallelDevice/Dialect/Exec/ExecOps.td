//===- ExecOps.td - A program's view of the runtime -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_DIALECT_EXEC_EXECOPS_TD
#define PARALLELDEVICE_DIALECT_EXEC_EXECOPS_TD

include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Exec_Dialect : Dialect {
  let name = "pdev_exec";
  let cppNamespace = "::mlir::pdev::exec";
  let summary = "ProgramABI.h, as ops on memrefs";
  let description = [{
    It exists only during code generation, and is not a stable format.
  }];
  let extraClassDeclaration = [{
    /// On a result: it is the new value of the argument with this index.
    static constexpr ::llvm::StringLiteral updatesAttrName = "pdev_exec.updates";
    /// On an argument: it seldom changes between calls.
    static constexpr ::llvm::StringLiteral weightAttrName = "pdev_exec.weight";
    /// On a program: its preparations, as `pdev-hoist-weights` describes them.
    static constexpr ::llvm::StringLiteral preparationsAttrName = "pdev_exec.preparations";
    /// On a program: the indices of the arguments that it writes.
    static constexpr ::llvm::StringLiteral writtenAttrName = "pdev_exec.written";
    /// On a program: those of them that it writes only after its commit.
    static constexpr ::llvm::StringLiteral deferredAttrName = "pdev_exec.deferred";
    /// On a program: the size of its arena.
    static constexpr ::llvm::StringLiteral arenaAttrName = "pdev_exec.arena_bytes";
    /// On a loop: no iteration touches what another writes.
    static constexpr ::llvm::StringLiteral independentAttrName = "pdev_exec.independent";
    /// On a gpu.module: the bytes that `gpu_constant` points into.
    static constexpr ::llvm::StringLiteral constantsAttrName = "pdev_exec.constants";
  }];
}

class Exec_Op<string mnemonic, list<Trait> traits = []>
    : Op<Exec_Dialect, mnemonic, traits>;

def Exec_Peers : Resource<"::mlir::pdev::PeerResource">;
def Exec_Failure : Resource<"::mlir::pdev::FailureResource">;

class Exec_BufferOp<string mnemonic, string attribute> : Exec_Op<mnemonic, [Pure]> {
  let arguments = !dag(ins, [I64Attr], [attribute]);
  let results = (outs AnyMemRef:$result);
  let assemblyFormat = "$" # attribute # " attr-dict `:` type($result)";
}

def Exec_ArgumentOp : Exec_BufferOp<"argument", "index"> {
  let summary = "The buffer of an argument";
}

def Exec_ResultOp : Exec_BufferOp<"result", "index"> {
  let summary = "The buffer that the caller provides for a static result";
}

def Exec_ArenaOp : Exec_BufferOp<"arena", "offset"> {
  let summary = "A static buffer at a byte offset in the device's arena";
}

def Exec_ScratchOp : Exec_BufferOp<"scratch", "offset"> {
  let summary = "A static buffer at a byte offset in the running thread's scratch memory";
  let description = [{
    It is inside a kernel, or inside the outermost tile loop, which becomes one.
    On a GPU it is the block's shared memory.
  }];
}

def Exec_LaunchOp : Exec_Op<"launch"> {
  let summary = "Runs the units of a kernel on the device's threads";
  let description = [{
    The kernel takes the start and the end of a range of units, and then the
    inputs. `work` estimates the cycles of all units. This thread's scratch
    memory is at an offset in the arena, or in its own if this is a kernel too.
    With `deals`, a thread may get its units in several ranges.
  }];
  let arguments = (ins FlatSymbolRefAttr:$kernel, Variadic<AnyType>:$inputs,
                       Index:$count, Index:$work, StrAttr:$label,
                       I64Attr:$scratch_offset, I64Attr:$scratch_bytes,
                       UnitAttr:$launches, UnitAttr:$deals);
  let assemblyFormat = [{
    $label $kernel `(` $inputs `)` `count` $count `work` $work attr-dict
    (`:` type($inputs)^)?
  }];
}

class Exec_GpuKernelOp<string mnemonic, list<Trait> traits = []>
    : Exec_Op<mnemonic, traits # [AttrSizedOperandSegments,
                                  MemoryEffects<[MemRead, MemWrite]>]> {
  let arguments = (ins Index:$blocks, Variadic<AnyType>:$inputs,
                       Variadic<AnyMemRef>:$buffers, StrAttr:$label,
                       I32Attr:$threads, I32Attr:$shared_bytes,
                       OptionalAttr<DenseI32ArrayAttr>:$product, UnitAttr:$never_fails);
  string operandFormat = [{
    $label `blocks` $blocks (`inputs` `(` $inputs^ `:` type($inputs) `)`)?
    (`buffers` `(` $buffers^ `:` type($buffers) `)`)? attr-dict-with-keyword
  }];
}

def Exec_GpuLaunchOp : Exec_GpuKernelOp<"gpu_launch", [NoTerminator, SingleBlock]> {
  let summary = "Queues a kernel on the device's stream";
  let description = [{
    The kernel is the region, whose arguments are the inputs. `buffers` are those that
    it reaches by pointers. For a product, `product` holds the fields of
    `pdev_gpu_kernel_t` from `is_product` to `allows_tf32`.
  }];
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = operandFormat # "$region";
}

def Exec_GpuCallOp : Exec_GpuKernelOp<"gpu_call"> {
  let summary = "A `gpu_launch` whose kernel is the function `label` of the gpu.module";
  let assemblyFormat = operandFormat;
}

def Exec_GpuReadOp : Exec_Op<"gpu_read", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Waits for the device, and gives the host an element";
  let arguments = (ins AnyMemRef:$memref, Variadic<Index>:$indices);
  let results = (outs AnyType:$result);
  let assemblyFormat = [{
    $memref `[` $indices `]` attr-dict `:` type($memref) `->` type($result)
  }];
}

def Exec_GpuConstantOp : Exec_BufferOp<"gpu_constant", "offset"> {
  let summary = "A buffer at a byte offset in the device's copy of the constants";
}

def Exec_GpuSiteOp : Exec_Op<"gpu_site", [Pure]> {
  let summary = "The address by which a kernel names the check that has failed";
  let arguments = (ins StrAttr:$text);
  let results = (outs I64:$result);
  let assemblyFormat = "$text attr-dict";
}

def Exec_AllocateResultOp
    : Exec_Op<"allocate_result", [MemoryEffects<[MemWrite<Exec_Failure>]>]> {
  let summary = "Allocates a dynamic result, which the caller will own";
  let arguments = (ins I64Attr:$index, Variadic<Index>:$dynamic_sizes);
  let results = (outs AnyMemRef:$result);
  let assemblyFormat = "$index `(` $dynamic_sizes `)` attr-dict `:` type($result)";
}

def Exec_DeviceIndexOp : Exec_Op<"device_index", [Pure]> {
  let summary = "The running device's index in the executable";
  let results = (outs Index:$result);
  let assemblyFormat = "attr-dict";
}

def Exec_OverwriteOp
    : Exec_Op<"overwrite", [Pure, AllTypesMatch<["old", "value", "result"]>]> {
  let summary = "Gives `value`, but counts as a use of `old`";
  let description = [{
    Upstream discards the contents of a linalg output that the body does not
    use, even where the op writes only some of its elements.
  }];
  let arguments = (ins AnyType:$old, AnyType:$value);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$old `,` $value attr-dict `:` type($result)";
}

def Exec_PollOp : Exec_Op<"poll", [MemoryEffects<[MemWrite<Exec_Failure>]>]> {
  let summary = "Leaves the program if the call has been cancelled";
  let assemblyFormat = "attr-dict";
}

def Exec_CommitOp
    : Exec_Op<"commit", [MemoryEffects<[MemWrite<Exec_Failure>, MemWrite<Exec_Peers>]>]> {
  let summary = "Waits for the other devices, and leaves the program if one has failed";
  let description = [{
    Nothing after it can fail, and the call can no longer be cancelled.
  }];
  let assemblyFormat = "attr-dict";
}

def Exec_SortOp : Exec_Op<"sort", [MemoryEffects<[MemWrite<Exec_Failure>]>]> {
  let summary = "`pdev.sort` on contiguous buffers, whose results may be shorter";
  let arguments = (ins Arg<AnyMemRef, "", [MemRead]>:$input,
                       Arg<AnyMemRef, "", [MemWrite]>:$values,
                       Arg<AnyMemRef, "", [MemWrite]>:$positions, I32Attr:$axis,
                       UnitAttr:$descending, UnitAttr:$is_unsigned);
  let assemblyFormat = [{
    $input `into` $values `,` $positions attr-dict `:` type(operands)
  }];
}

def Exec_HostCallOp : Exec_Op<"host_call", [
    AttrSizedOperandSegments, MemoryEffects<[MemWrite<Exec_Failure>]>]> {
  let summary = "`pdev.host_call` on contiguous buffers";
  let arguments = (ins I64Attr:$id, Arg<Variadic<AnyMemRef>, "", [MemRead]>:$inputs,
                       Arg<Variadic<AnyMemRef>, "", [MemWrite]>:$outputs);
  let assemblyFormat = [{
    $id `(` $inputs `)` `to` `(` $outputs `)` attr-dict `:` functional-type($inputs, $outputs)
  }];
}

def Exec_PrintOp : Exec_Op<"print", [MemoryEffects<[MemWrite<Exec_Failure>]>]> {
  let summary = "`pdev.print` on contiguous buffers";
  let arguments = (ins Arg<Variadic<AnyMemRef>, "", [MemRead]>:$values,
                       StrArrayAttr:$text, I64Attr:$edge, UnitAttr:$to_stdout,
                       DefaultValuedAttr<DenseI64ArrayAttr, "{}">:$is_unsigned);
  let assemblyFormat = [{
    $text `(` $values `)` `edge` $edge attr-dict (`:` type($values)^)?
  }];
}

def Exec_ExchangeOp : Exec_Op<"exchange", [
    AttrSizedOperandSegments, MemoryEffects<[MemWrite<Exec_Peers>]>]> {
  let summary = "A collective, a send or a receive on contiguous buffers";
  let description = [{
    The attributes are the fields of `pdev_exchange_t`. The output is an
    operand, unless the runtime allocates it: a dynamic one, or that of a large
    receive. A fetch has the origins of its
    input and then of its output.
  }];
  let arguments = (ins Arg<Optional<AnyMemRef>, "", [MemRead]>:$input,
                       Arg<Optional<AnyMemRef>, "", [MemWrite]>:$output,
                       Variadic<I32>:$keys, Variadic<Index>:$origins,
                       I32Attr:$kind,
                       DefaultValuedAttr<I32Attr, "0">:$reduction,
                       DefaultValuedAttr<I32Attr, "0">:$split_dim,
                       DefaultValuedAttr<I32Attr, "0">:$concat_dim,
                       DefaultValuedAttr<I32Attr, "0">:$peer,
                       DefaultValuedAttr<I32Attr, "0">:$tag,
                       OptionalAttr<I64ElementsAttr>:$groups,
                       OptionalAttr<DenseI64ArrayAttr>:$sources);
  // With MemAlloc alone, upstream erases the op when its result is only freed.
  let results = (outs Res<Optional<AnyMemRef>, "", [MemAlloc, MemWrite]>:$allocated);
  let assemblyFormat = [{
    (`in` `(` $input^ `:` type($input) `)`)?
    (`out` `(` $output^ `:` type($output) `)`)? (`keys` `(` $keys^ `)`)?
    (`origins` `(` $origins^ `)`)? attr-dict (`->` type($allocated)^)?
  }];
}

include "ParallelDevice/Dialect/Exec/FusedOps.td"

#endif // PARALLELDEVICE_DIALECT_EXEC_EXECOPS_TD
