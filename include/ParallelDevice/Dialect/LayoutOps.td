//===- LayoutOps.td - Layouts of plain tensors ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_DIALECT_LAYOUTOPS_TD
#define PARALLELDEVICE_DIALECT_LAYOUTOPS_TD

include "ParallelDevice/Dialect/MeshOps.td"
include "mlir/Interfaces/InferTypeOpInterface.td"

def Pdev_ConstrainOp : Pdev_MeshUserOp<"constrain", [
    Pure, AllTypesMatch<["input", "result"]>]> {
  let summary = "Gives the same tensor, in a layout";
  let description = [{
    The partitioner keeps the result in this layout, and derives those of other
    values from it. It may split the `open` dimensions further. A layout that
    names no axis needs no mesh.

    ```mlir
    %y = pdev.constrain %x to <[[data], []]> on @m : tensor<8x4xf32>
    ```

    A program's author needs no more than that. Between its passes, the
    partitioner also writes its own changes of layout as constraints. `by` then
    names the one step from the operand's layout to this one. An all-reduce
    that is `joined` runs as one collective with the op after it, which must be
    an all-reduce of the same kind:

    ```mlir
    %p = pdev.constrain %a to <[[]]> on @m by all_reduce joined : tensor<8xf32>
    %q = pdev.constrain %b to <[[]]> on @m by all_reduce : tensor<3xf32>
    ```

    Constraints:

    - C1: the layout has no entries, or one per dimension.
    - C2: its axes are distinct, and belong to the mesh.
    - C3: the open dimensions exist.
  }];
  let arguments = (ins AnyRankedTensor:$input, Pdev_LayoutAttr:$layout,
                       OptionalAttr<FlatSymbolRefAttr>:$mesh,
                       DefaultValuedAttr<DenseI64ArrayAttr, "{}">:$open,
                       OptionalAttr<Pdev_ReshardStep>:$step, UnitAttr:$joined);
  let results = (outs AnyRankedTensor:$result);
  let builders = [
    OpBuilder<(ins "::mlir::Value":$input, "LayoutAttr":$layout,
                   "::mlir::FlatSymbolRefAttr":$mesh), [{
      build($_builder, $_state, input, layout, mesh,
            ::llvm::ArrayRef<int64_t>(), nullptr, false);
    }]>];
  let assemblyFormat = [{
    $input `to` $layout (`on` $mesh^)? (`open` $open^)? (`by` $step^)?
    (`joined` $joined^)? attr-dict `:` type($input)
  }];
}

#endif // PARALLELDEVICE_DIALECT_LAYOUTOPS_TD
