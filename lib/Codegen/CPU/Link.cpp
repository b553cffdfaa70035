//===- Link.cpp - From an object file to a shared library -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "CPU/Link.h"

#include "ParallelDevice/Support/Files.h"
#include "llvm/Support/Program.h"

#ifdef PDEV_HAVE_LLD
#include "lld/Common/Driver.h"
LLD_HAS_DRIVER(elf)
#endif

using namespace llvm;

static Error runLinker(ArrayRef<const char *> arguments) {
  std::string messages;
#ifdef PDEV_HAVE_LLD
  raw_string_ostream stream(messages);
  int status =
      lld::lldMain(arguments, stream, stream, {{lld::Gnu, &lld::elf::link}})
          .retCode;
#else
  ErrorOr<std::string> linker = sys::findProgramByName("ld");
  if (!linker)
    return createStringError("there is no 'ld' on the PATH");
  int status = sys::ExecuteAndWait(*linker, to_vector_of<StringRef>(arguments),
                                   std::nullopt, {}, 0, 0, &messages);
#endif
  return status == 0 ? Error::success() : createStringError(messages);
}

Expected<std::string> mlir::pdev::linkSharedLibrary(StringRef object) {
  pd::Result<pd::TemporaryDirectory> folder = pd::TemporaryDirectory::create();
  if (!folder)
    return createStringError(folder.error().message);

  std::string input = folder->getPath() + "/program.o";
  std::string output = folder->getPath() + "/program.so";
  if (pd::Status written = pd::writeFile(input, object); !written)
    return createStringError(written.error().message);
  if (Error error =
          runLinker({"ld.lld", "-shared", "-Bsymbolic", "--eh-frame-hdr",
                     "-znoexecstack", input.c_str(), "-o", output.c_str()}))
    return error;
  pd::Result<std::string> library = pd::readFile(output);
  if (!library)
    return createStringError(library.error().message);
  return std::move(*library);
}
