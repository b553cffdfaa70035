//===- Spectra.cpp - Fourier transforms -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Common/Fourier.h"
#include "Ops/Shared.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::tf;

/// A transform of a real signal has its lengths as an operand, and crops its
/// input to them.
static FailureOr<SmallVector<int64_t>>
getLengths(OpImporter &op, FourierKind kind, int64_t rank) {
  Tensor &input = op.operands[0];
  if (kind < FourierKind::FromReal)
    return llvm::to_vector(input.getShape().take_back(rank));
  PDEV_TRY(lengths, op.getConstantOperand(1));
  if (std::ssize(lengths) != rank || *llvm::min_element(lengths) < 1)
    return op.error() << "needs " << rank << " positive lengths";
  Box box = op.getBox(input);
  for (int64_t dim : llvm::seq(rank)) {
    OpFoldResult &size = box.sizes[input.getRank() - rank + dim];
    int64_t needed = kind == FourierKind::ToReal && dim == rank - 1
                         ? lengths[dim] / 2 + 1
                         : lengths[dim];
    if (failed(require(op, op.size(size) >= op.size(needed),
                       "has only {} samples", op.size(size))))
      return failure();
    size = op.getIndexAttr(needed);
  }
  input = op.slice(input, box);
  return lengths;
}

static Lowering fourier(FourierKind kind, int64_t rank) {
  return [=](OpImporter &op) -> Lowered {
    if (failed(op.requireRank(0, rank)))
      return failure();
    PDEV_TRY(lengths, getLengths(op, kind, rank));
    if (*llvm::min_element(lengths) < 0 ||
        *llvm::max_element(lengths) > maxFourierLength)
      return op.error() << "needs static lengths of up to 2^30";
    if (llvm::is_contained(lengths, 0))
      return op.operands[0];
    Parts signal = decode(op, op.operands[0], op.getOperandElementType());
    return encode(op, transformFourier(op, signal, kind, lengths),
                  op.getResultType().getElementType());
  };
}

OpFamily tf::getSpectrumOps() {
  using enum FourierKind;
  return {"Spectra",
          {
              {"FFT", "T->T", Complexes, fourier(Forward, 1)},
              {"FFT2D", "T->T", Complexes, fourier(Forward, 2)},
              {"FFT3D", "T->T", Complexes, fourier(Forward, 3)},
              {"IFFT", "T->T", Complexes, fourier(Inverse, 1)},
              {"IFFT2D", "T->T", Complexes, fourier(Inverse, 2)},
              {"IFFT3D", "T->T", Complexes, fourier(Inverse, 3)},
              {"RFFT", "Ti->c", Floats, fourier(FromReal, 1)},
              {"RFFT2D", "Ti->c", Floats, fourier(FromReal, 2)},
              {"RFFT3D", "Ti->c", Floats, fourier(FromReal, 3)},
              {"IRFFT", "ci->T", Floats, fourier(ToReal, 1)},
              {"IRFFT2D", "ci->T", Floats, fourier(ToReal, 2)},
              {"IRFFT3D", "ci->T", Floats, fourier(ToReal, 3)},
          }};
}
