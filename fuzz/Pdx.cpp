//===- Pdx.cpp - Fuzzes the reader of .pdx files --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Support/Pdx.h"

#include "Fuzzer.h"
#include "ParallelDevice/Runtime/Execution/Executable.h"
#include "ParallelDevice/Support/Hash.h"

#include <array>
#include <cstring>

using namespace pd;

void fuzz(std::string_view input) {
  (void)pdx::read(input);

  // With a right size and checksum, the damage reaches the body's parser.
  constexpr size_t sizeOffset = 8, bodyOffset = 24;
  if (input.size() < bodyOffset)
    return;
  std::string bytes(input);
  std::array<uint64_t, 2> fields = {input.size() - bodyOffset,
                                    checksum(input.substr(bodyOffset))};
  std::memcpy(&bytes[sizeOffset], fields.data(), sizeof(fields));
  Result<pdx::File> file = pdx::read(bytes);
  if (!file)
    return;
  Result<pdx::File> again = pdx::read(pdx::write(*file));
  require(again && pdx::write(*again) == pdx::write(*file));

  // Native code is trusted, so the loader gets all but that. Tasks need MPI.
  for (pdx::Code &code : file->code)
    code.bytes.clear();
  for (const pdx::Device &device : file->devices)
    if (!device.name.isLocal())
      return;
  (void)runtime::Executable::load(*runtime::Context::create({}),
                                  std::move(*file), {});
}
