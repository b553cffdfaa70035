//===- Collectives.h - The protocol of a collective -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Each member of the group
//
//   1. fills in its offer, and waits for all to have done so;
//   2. checks that the offers agree, and has its device move its share of the
//      data, straight from the peers' buffers;
//   3. waits for all to have done so.
//
// Cancellation can end the first wait, and then no member reaches step 2. It
// cannot end the second, which every member that passed the first reaches
// whatever goes wrong. So no peer touches a buffer after its owner has
// returned.
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_COLLECTIVES_H
#define PARALLELDEVICE_LIB_RUNTIME_COLLECTIVES_H

#include "Groups.h"

namespace pd::runtime {

class Collectives {
public:
  Collectives(Monitor &monitor, std::span<const pdx::Device> devices)
      : monitor(monitor), groups(monitor, devices) {}

  /// The arguments have passed `checkExchange`.
  Status run(const Endpoint &self, const pdev_exchange_t &exchange,
             const pdev_keys_t *keys, const pdev_buffer_t *input,
             pdev_buffer_t &output);

  /// After all devices have left.
  void finishCall(bool failed) { groups.finishCall(failed); }

private:
  Status checkAgreement(const Group &group) const;
  Result<int32_t> findSender(const Group &group) const;
  Status transfer(const Endpoint &self, Membership membership,
                  pdev_buffer_t &output);

  Monitor &monitor;
  Groups groups;
};

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_COLLECTIVES_H
