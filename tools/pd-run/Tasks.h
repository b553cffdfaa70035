//===- Tasks.h - Whether a run needs a cluster ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_TOOLS_PD_RUN_TASKS_H
#define PARALLELDEVICE_TOOLS_PD_RUN_TASKS_H

#include "ParallelDevice/Support/Pdx.h"
#include "ParallelDevice/Support/Plan.h"

namespace pd::run {

/// Whether one of the file's devices is a task's.
bool usesTask(const pdx::File &file);

/// Whether the plan or the program, which is source or a `.pdx` file, names a
/// task's device. Source is only scanned, so that the tasks can meet before
/// anything fails in one of them.
bool namesTask(const Plan &plan, std::string_view program);

} // namespace pd::run

#endif // PARALLELDEVICE_TOOLS_PD_RUN_TASKS_H
