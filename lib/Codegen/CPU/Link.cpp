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

static Error runLinker(SmallVector<const char *> arguments) {
  std::string messages;
#ifdef PDEV_HAVE_LLD
  // Starting threads takes longer than linking these few objects.
  arguments.push_back("--threads=1");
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

Expected<std::string>
mlir::pdev::linkSharedLibrary(ArrayRef<std::string> objects) {
  pd::Result<pd::TemporaryDirectory> folder = pd::TemporaryDirectory::create();
  if (!folder)
    return createStringError(folder.error().message);

  std::vector<std::string> inputs;
  for (const std::string &object : objects) {
    inputs.push_back(folder->getPath() + '/' + std::to_string(inputs.size()) +
                     ".o");
    if (pd::Status written = pd::writeFile(inputs.back(), object); !written)
      return createStringError(written.error().message);
  }

  std::string output = folder->getPath() + "/program.so";
  SmallVector<const char *> arguments = {
      "ld.lld",        "-shared", "-Bsymbolic",  "--eh-frame-hdr",
      "-znoexecstack", "-o",      output.c_str()};
  for (const std::string &input : inputs)
    arguments.push_back(input.c_str());
  if (Error error = runLinker(std::move(arguments)))
    return error;
  pd::Result<std::string> library = pd::readFile(output);
  if (!library)
    return createStringError(library.error().message);
  return std::move(*library);
}
