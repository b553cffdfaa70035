//===- Agreement.h - Whether participants agree, and on what --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_COLLECTIVES_AGREEMENT_H
#define PARALLELDEVICE_LIB_RUNTIME_COLLECTIVES_AGREEMENT_H

#include "Collectives/Groups.h"

namespace pd::runtime {

/// Every member compares in the same order, so that all of them find the same
/// difference unless it is in that order itself.
Status checkAgreement(const Group &group, const Groups &groups,
                      const CallCoordinator &coordinator);

/// The rank that sends a broadcast.
Result<int32_t> findSender(const Group &group,
                           const CallCoordinator &coordinator);

/// The type of the result at `rank`. Only a gather and an all-to-all look at
/// the participants of peers other than `source`.
BufferType getResultType(const Group &group, int32_t rank, int32_t source);

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_COLLECTIVES_AGREEMENT_H
