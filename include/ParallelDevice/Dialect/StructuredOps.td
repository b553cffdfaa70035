//===- StructuredOps.td - What linalg lacks -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Front ends emit these in place of loops, which could be neither sharded nor
// run on a GPU.
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_DIALECT_STRUCTUREDOPS_TD
#define PARALLELDEVICE_DIALECT_STRUCTUREDOPS_TD

include "ParallelDevice/Dialect/Types.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Pdev_IndexTensor : RankedTensorOf<[AnySignlessInteger]>;

def Pdev_GatherOp : Pdev_Op<"gather", [
    Pure, AllElementTypesMatch<["source", "result"]>]> {
  let summary = "Picks slices of a tensor along one axis";
  let description = [{
    The result's shape is the source's, with `axis` replaced by the shape of the
    indices. Their first `batch` dimensions are not added: they run together
    with the source's first. Indices are signed, and are clamped into range; an
    empty axis gives zeros.

    ```mlir
    %rows = pdev.gather %table[%ids] axis 0
        : tensor<10x4xf32>, tensor<3xi32> -> tensor<3x4xf32>
    ```

    Constraints:
    - C1: `batch <= axis < rank`, and the batch dimensions agree.
    - C2: the result has the shape above.
  }];
  let arguments = (ins AnyRankedTensor:$source, Pdev_IndexTensor:$indices,
                       I64Attr:$axis, DefaultValuedAttr<I64Attr, "0">:$batch);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = [{
    $source `[` $indices `]` `axis` $axis (`batch` $batch^)? attr-dict `:`
    type($source) `,` type($indices) `->` type($result)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// Arranges what belongs to the dimensions of the operands as the result's.
    template <typename T>
    static ::llvm::SmallVector<T> arrangeDims(::llvm::ArrayRef<T> source,
                                              ::llvm::ArrayRef<T> indices,
                                              int64_t axis, int64_t batch) {
      ::llvm::SmallVector<T> dims(source.take_front(axis));
      ::llvm::append_range(dims, indices.drop_front(batch));
      ::llvm::append_range(dims, source.drop_front(axis + 1));
      return dims;
    }
  }];
}

def Pdev_ScatterOp : Pdev_Op<"scatter", [
    Pure, AllTypesMatch<["dest", "result"]>,
    AllElementTypesMatch<["dest", "updates"]>]> {
  let summary = "Writes slices into a tensor, or combines them with it";
  let description = [{
    The last dimension of the indices holds K signed coordinates, which pick a
    slice of `dest` by its first K dimensions. Without a reduction, an update
    replaces its slice. Updates apply in row-major order, and one whose
    coordinates are out of range is dropped.

    `batched` promises that each first coordinate equals its own position along
    the first dimension of the indices. All operands can then be split there.

    ```mlir
    // [0, 0, 0] with [5, 6, 7] at [[2], [0], [2]] gives [6, 0, 12].
    %r = pdev.scatter sum %dest[%at], %updates
        : tensor<3xf32>, tensor<3x1xi32>, tensor<3xf32>
    ```

    Constraints:
    - C1: K is static, and at most the rank of `dest`.
    - C2: the updates have the shape of the indices without their last
      dimension, followed by the shape of a slice.
    - C3: `umin` and `umax` need integers.
    - C4: if it is batched, there is a coordinate, and the indices start with
      the first dimension of `dest`.
  }];
  let arguments = (ins RankedTensorOf<[AnySignlessInteger, AnyFloat]>:$dest,
                       Pdev_IndexTensor:$indices, AnyRankedTensor:$updates,
                       OptionalAttr<Pdev_Reduction>:$reduction,
                       UnitAttr:$batched);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = [{
    ($reduction^)? $dest `[` $indices `]` `,` $updates (`batched` $batched^)?
    attr-dict `:`
    type($dest) `,` type($indices) `,` type($updates)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    int64_t getNumCoordinates() {
      return getIndices().getType().getShape().back();
    }

    /// Arranges what belongs to the dimensions of the operands as the updates'.
    template <typename T>
    static ::llvm::SmallVector<T> arrangeDims(::llvm::ArrayRef<T> dest,
                                              ::llvm::ArrayRef<T> indices,
                                              int64_t numCoordinates) {
      ::llvm::SmallVector<T> dims(indices.drop_back());
      ::llvm::append_range(dims, dest.drop_front(numCoordinates));
      return dims;
    }
  }];
}

def Pdev_ScanOp : Pdev_Op<"scan", [Pure, AllTypesMatch<["input", "result"]>]> {
  let summary = "Gives the running totals along one axis";
  let description = [{
    Each element is combined with all before it or, with `reverse`, all after
    it. With `exclusive`, a total leaves its own element out.

    ```mlir
    // [1, 2, 3] gives [0, 1, 3].
    %r = pdev.scan sum %x axis 0 exclusive : tensor<3xf32>
    ```

    Constraints:
    - C1: `axis < rank`.
    - C2: `umin` and `umax` need integers.
  }];
  let arguments = (ins RankedTensorOf<[AnySignlessInteger, AnyFloat]>:$input,
                       Pdev_Reduction:$reduction, I64Attr:$axis,
                       UnitAttr:$exclusive, UnitAttr:$reverse);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = [{
    $reduction $input `axis` $axis (`exclusive` $exclusive^)?
    (`reverse` $reverse^)? attr-dict `:` type($input)
  }];
  let hasVerifier = 1;
}

def Pdev_SortOp : Pdev_Op<"sort", [
    Pure, AllTypesMatch<["input", "values"]>,
    AllShapesMatch<["input", "positions"]>]> {
  let summary = "Sorts along one axis, keeping equal elements in order";
  let description = [{
    `positions` says where along the axis each of the `values` was. NaN is
    greater than all numbers, and the two zeros are equal. Integers are signed
    unless the op says `unsigned`.

    ```mlir
    // [5, 7, 5] gives [7, 5, 5] and [1, 0, 2].
    %values, %positions = pdev.sort %x axis 0 descending
        : tensor<3xf32>, tensor<3xi32>
    ```

    Constraints:
    - C1: `axis < rank`.
    - C2: `unsigned` needs integers.
  }];
  let arguments = (ins RankedTensorOf<[AnySignlessInteger, AnyFloat]>:$input,
                       I64Attr:$axis, UnitAttr:$descending,
                       UnitAttr:$is_unsigned);
  let results = (outs AnyRankedTensor:$values,
                      RankedTensorOf<[I32, I64]>:$positions);
  let assemblyFormat = [{
    $input `axis` $axis (`descending` $descending^)? (`unsigned` $is_unsigned^)?
    attr-dict `:` type($input) `,` type($positions)
  }];
  let hasVerifier = 1;
}

def Pdev_TopKOp : Pdev_Op<"top_k", [
    Pure, AllElementTypesMatch<["input", "values"]>,
    AllShapesMatch<["values", "positions"]>]> {
  let summary = "Gives the greatest elements along the last axis";
  let description = [{
    The first entries of a descending `pdev.sort`, as many as the results' last
    dimension says. Unlike a sort, it needs few elements from each piece of a
    split axis.

    ```mlir
    // [5, 7, 5] gives [7, 5] and [1, 0].
    %values, %positions = pdev.top_k %x
        : tensor<3xf32> -> tensor<2xf32>, tensor<2xi32>
    ```

    Constraints:

    - C1: the results have the operand's shape, but for the last dimension. That
      is static in all, and no larger in the results.
    - C2: `unsigned` needs integers.
  }];
  let arguments = (ins RankedTensorOf<[AnySignlessInteger, AnyFloat]>:$input,
                       UnitAttr:$is_unsigned);
  let results = (outs AnyRankedTensor:$values,
                      RankedTensorOf<[I32, I64]>:$positions);
  let assemblyFormat = [{
    $input (`unsigned` $is_unsigned^)? attr-dict `:` type($input) `->`
    type($values) `,` type($positions)
  }];
  let hasVerifier = 1;
}

def Pdev_NonzeroOp : Pdev_Op<"nonzero", [Pure]> {
  let summary = "Lists the coordinates of the true elements, in order";
  let description = [{
    ```mlir
    // [[0, 1], [1, 0]] gives [[0, 1], [1, 0]].
    %at = pdev.nonzero %mask : tensor<2x2xi1> -> tensor<?x2xi64>
    ```

    Constraints:
    - C1: the result is `tensor<?xRxi64>` for an operand of rank R.
  }];
  let arguments = (ins RankedTensorOf<[I1]>:$mask);
  let results = (outs 2DTensorOf<[I64]>:$result);
  let assemblyFormat = "$mask attr-dict `:` type($mask) `->` type($result)";
  let hasVerifier = 1;
}

def Pdev_UniqueOp : Pdev_Op<"unique", [
    Pure, AllElementTypesMatch<["input", "values"]>,
    AllShapesMatch<["input", "positions"]>]> {
  let summary = "Lists the distinct elements, in order of first appearance";
  let description = [{
    `positions` says where each element is in `values`. Every NaN is distinct,
    and the two zeros are equal.

    ```mlir
    // [5, 3, 5] gives [5, 3] and [0, 1, 0].
    %values, %positions = pdev.unique %x
        : tensor<3xf32> -> tensor<?xf32>, tensor<3xi32>
    ```

    Constraints:
    - C1: the size of `values` is dynamic.
  }];
  let arguments = (ins 1DTensorOf<[AnySignlessInteger, AnyFloat]>:$input);
  let results = (outs 1DTensorOf<[AnyType]>:$values,
                      1DTensorOf<[I32, I64]>:$positions);
  let assemblyFormat = [{
    $input attr-dict `:` type($input) `->` type($values) `,` type($positions)
  }];
  let hasVerifier = 1;
}

def Pdev_StorageCastOp : Pdev_Op<"storage_cast", [
    Pure, Elementwise, SameOperandsAndResultShape]> {
  let summary = "Gives the bits of elements that programs do not compute on";
  let description = [{
    Complex numbers, floats of 8 bits and integers of 4 appear only in a
    function's signature. Inside, each element is an integer: an `i64` or an
    `i128` whose low half is the real part, or an `i8`. This converts either
    way, and moves nothing.

    ```mlir
    %bits = pdev.storage_cast %z : tensor<4xcomplex<f32>> to tensor<4xi64>
    ```

    Constraints:
    - C1: one side's elements are the storage of the other's.
  }];
  let arguments = (ins AnyRankedTensor:$input);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = "$input attr-dict `:` type($input) `to` type($result)";
  let hasVerifier = 1;
  let hasFolder = 1;
}

def Pdev_Failure : Resource<"::mlir::pdev::FailureResource">;

def Pdev_SeedOp : Pdev_Op<"seed", [MemoryEffects<[MemWrite<Pdev_Failure>]>]> {
  let summary = "Gives fresh random bits from the operating system";
  let description = [{
    Each run on each device gets its own. Random tensors are formulas of a seed
    and the position, so this is the only op that does not repeat.

    ```mlir
    %seed = pdev.seed
    ```
  }];
  let results = (outs I64:$result);
  let assemblyFormat = "attr-dict";
}

def Pdev_CheckOp : Pdev_Op<"check", [MemoryEffects<[MemWrite<Pdev_Failure>]>]> {
  let summary = "Ends the call with an error unless a condition holds";
  let description = [{
    The error carries the op's location, and the other devices are cancelled.

    ```mlir
    pdev.check %ok, "index {} is out of range"(%index) : i64
    ```

    Constraints:
    - C1: the message has a `{}` for each value.
  }];
  let arguments = (ins I1:$condition, StrAttr:$message,
                       Variadic<AnySignlessIntegerOrIndex>:$values);
  let assemblyFormat = [{
    $condition `,` $message attr-dict (`(` $values^ `)` `:` type($values))?
  }];
  let hasVerifier = 1;
  let hasCanonicalizeMethod = 1;
}

def Pdev_HostCallOp : Pdev_Op<"host_call", [MemoryEffects<[MemWrite<Pdev_Failure>]>]> {
  let summary = "Calls a function of the process that runs the program";
  let description = [{
    The runtime's host function gets `id` and the tensors in the host's memory,
    and writes the results. JAX's callbacks become these. A sharded function
    calls it once, with the whole tensors; in a `pdev.manual`, each device does.

    ```mlir
    %y = pdev.host_call 7(%x) : (tensor<4xf32>) -> tensor<f32>
    ```
  }];
  let arguments = (ins I64Attr:$id, Variadic<AnyStaticShapeTensor>:$inputs);
  let results = (outs Variadic<AnyStaticShapeTensor>:$outputs);
  let assemblyFormat = "$id `(` $inputs `)` attr-dict `:` functional-type($inputs, $outputs)";
}

def Pdev_PrintOp : Pdev_Op<"print", [MemoryEffects<[MemWrite<Pdev_Failure>]>]> {
  let summary = "Prints tensors, with text around them";
  let description = [{
    It writes to standard error, or with `to_stdout` to standard output. Each
    dimension shows its first and last `edge` elements, or all for -1. A sharded
    function prints the whole tensors, once. `is_unsigned` lists the operands
    that are to be read so.

    ```mlir
    pdev.print ["loss ", "\n"](%loss) edge 3 : tensor<f32>
    ```

    Constraints:
    - C1: there is one more piece of text than there are tensors.
  }];
  let arguments = (ins Variadic<AnyRankedTensor>:$values, StrArrayAttr:$text,
                       I64Attr:$edge, UnitAttr:$to_stdout,
                       DefaultValuedAttr<DenseI64ArrayAttr, "{}">:$is_unsigned);
  let assemblyFormat = [{
    $text `(` $values `)` `edge` $edge attr-dict (`:` type($values)^)?
  }];
  let hasVerifier = 1;
}

#endif // PARALLELDEVICE_DIALECT_STRUCTUREDOPS_TD
