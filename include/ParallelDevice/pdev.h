//===- pdev.h - The runtime's C API ---------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// CAPI/Base.h gives the rules for ownership, threads and errors.
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_PDEV_H
#define PARALLELDEVICE_PDEV_H

#include "ParallelDevice/CAPI/Base.h"
#include "ParallelDevice/CAPI/Cluster.h"
#include "ParallelDevice/CAPI/Context.h"
#include "ParallelDevice/CAPI/DLPack.h"
#include "ParallelDevice/CAPI/Executable.h"
#include "ParallelDevice/CAPI/Op.h"
#include "ParallelDevice/CAPI/Tensor.h"

#endif // PARALLELDEVICE_PDEV_H
