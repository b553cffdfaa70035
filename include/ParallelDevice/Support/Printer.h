//===- Printer.h - Tensors as text ----------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_SUPPORT_PRINTER_H
#define PARALLELDEVICE_SUPPORT_PRINTER_H

#include "ParallelDevice/Support/HostTensor.h"

namespace pd {

/// `[[1, 2], [3, 4.5]]`. Beyond 64 elements, `...` stands for the middle of
/// each long dimension, and for whatever follows the 64th element shown.
std::string formatElements(const TensorSpec &type, std::string_view bytes);
inline std::string formatElements(const HostTensor &tensor) {
  return formatElements(tensor.type, tensor.bytes);
}

} // namespace pd

#endif // PARALLELDEVICE_SUPPORT_PRINTER_H
