//===- Driver.h - The steps of pd-run -------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_TOOLS_PD_RUN_DRIVER_H
#define PARALLELDEVICE_TOOLS_PD_RUN_DRIVER_H

namespace pd::run {

/// Returns the exit status.
int runTool(int argc, const char *const *argv);

} // namespace pd::run

#endif // PARALLELDEVICE_TOOLS_PD_RUN_DRIVER_H
