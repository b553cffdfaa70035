//===- Arrays.cpp - Fuzzes the readers of .npy and .npz -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Fuzzer.h"
#include "ParallelDevice/Support/Npz.h"
#include "ParallelDevice/Support/Printer.h"

using namespace pd;

static void use(const Result<HostView> &value) {
  if (!value)
    return;
  require(value->bytes.size() == *value->type.getByteSize());
  HostTensor tensor{value->type, std::string(value->bytes)};
  (void)formatElements(tensor);
  Result<HostTensor> again = decodeNpy(encodeNpy(tensor));
  require(again && *again == tensor);
}

void fuzz(std::string_view input) {
  use(viewNpy({input}));
  if (Result<Npz> archive = Npz::parse({input}, ""))
    for (const std::string &name : archive->getNames())
      use(archive->read(name));
}
