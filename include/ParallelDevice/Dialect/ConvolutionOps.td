//===- ConvolutionOps.td - Convolutions with their padding ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_DIALECT_CONVOLUTIONOPS_TD
#define PARALLELDEVICE_DIALECT_CONVOLUTIONOPS_TD

include "ParallelDevice/Dialect/Dialect.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Pdev_ConvolutionOp : Pdev_Op<"convolution", [
    Pure, AllElementTypesMatch<["input", "kernel", "result"]>]> {
  let summary = "Sums the products of a kernel with each window of a tensor";
  let description = [{
    The layout names the dimensions of the input, the kernel and the result.
    Letters are as in an einsum: one that the result lacks is summed over, and
    one that all three have runs over groups. Digit `i` is a dimension that the
    kernel slides along, as entry `i` of each list says:

    - `input_dilations` spreads the input's elements apart, with zeros between.
    - `low` and `high` then add zeros at its ends, or crop it where negative.
    - `dilations` spreads the kernel's elements apart.
    - `strides` is the distance from one window to the next.

    The result has an element for each window that fits. Both gradients of a
    convolution are convolutions, with other layouts.

    ```mlir
    %y = pdev.convolution "n01c,01cf->n01f" %x, %w
        strides [2, 2] low [0, 0] high [1, 1]
        dilations [1, 1] input_dilations [1, 1]
        : tensor<8x32x32x3xf32>, tensor<3x3x3x16xf32> -> tensor<8x16x16x16xf32>
    ```

    Constraints:
    - C1: the lists have equal lengths, of at most 10. Strides and dilations are
      positive. No entry's magnitude exceeds 2^30.
    - C2: the layout has a distinct letter or digit for each dimension of each
      tensor. All three have each list entry's digit and no other, and at least
      two have each letter.
    - C3: dimensions with the same letter agree, and no operand's dimension with
      a digit exceeds 2^30.
    - C4: the result has the shape above.
  }];
  let arguments = (ins RankedTensorOf<[AnySignlessInteger, AnyFloat]>:$input,
                       AnyRankedTensor:$kernel, StrAttr:$layout,
                       DenseI64ArrayAttr:$strides, DenseI64ArrayAttr:$low,
                       DenseI64ArrayAttr:$high, DenseI64ArrayAttr:$dilations,
                       DenseI64ArrayAttr:$input_dilations);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = [{
    $layout $input `,` $kernel `strides` $strides `low` $low `high` $high
    `dilations` $dilations `input_dilations` $input_dilations attr-dict `:`
    type($input) `,` type($kernel) `->` type($result)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// Keeps the arithmetic on windows from overflowing.
    static constexpr int64_t maxExtent = int64_t{1} << 30;

    /// The three parts of the layout.
    struct Labels {
      ::llvm::StringRef input, kernel, result;
    };
    Labels getLabels();

    /// The dimensions of the input and the kernel that have the same letter.
    ::llvm::SmallVector<std::pair<int64_t, int64_t>> getSharedDims();

    /// The result's type, for operands of these types.
    ::mlir::RankedTensorType inferType(::mlir::TypeRange operands);
  }];
}

#endif // PARALLELDEVICE_DIALECT_CONVOLUTIONOPS_TD
