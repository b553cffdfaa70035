//===- Printer.h - Tensors as text ----------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_TOOLS_PD_RUN_PRINTER_H
#define PARALLELDEVICE_TOOLS_PD_RUN_PRINTER_H

#include "ParallelDevice/Support/HostTensor.h"

namespace pd::run {

/// `[[1, 2], [3, 4.5]]`. Beyond 64 elements, `...` stands for the middle of
/// each long dimension, and for whatever follows the 64th element shown.
std::string formatElements(const HostTensor &tensor);

} // namespace pd::run

#endif // PARALLELDEVICE_TOOLS_PD_RUN_PRINTER_H
