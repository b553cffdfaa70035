//===- HostLibrary.cpp - Loading a .pdx file's native code ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Execution/HostLibrary.h"

#include "ParallelDevice/Runtime/Core/Host.h"
#include "ParallelDevice/Support/Files.h"
#include "ParallelDevice/Support/Strings.h"

#include <dlfcn.h>
#include <mutex>
#include <sys/stat.h>

using namespace pd;
using namespace pd::runtime;

static Status checkCompatible(const pdx::Code &code) {
  auto refuse = [](const auto &...parts) {
    return Error{ErrorCode::Unsupported, strCat("the program ", parts...)};
  };
  if (code.architecture != getHostArchitecture())
    return refuse("is compiled for ", quote(code.architecture),
                  ", and this machine is ", getHostArchitecture(),
                  "; compile it again here");
  if (code.abiVersion == 0 || code.abiVersion > PDEV_PROGRAM_ABI_VERSION)
    return refuse("uses version ", code.abiVersion,
                  " of the runtime's interface, and this runtime has version ",
                  PDEV_PROGRAM_ABI_VERSION,
                  "; compile it again with this release");
  if (!hostSupportsLevel(code.level))
    return refuse("needs a CPU of level ", quote(code.level),
                  ", and this one is ", getHostLevel(),
                  "; compile it again with --target-cpu ", getHostLevel());
  return {};
}

/// The code names no libraries, so that compiling it needs none. If one is
/// absent here, only code that uses it fails to load.
static void loadSystemLibraries() {
  for (const char *name : {"libm.so.6", "libmvec.so.1", "libgcc_s.so.1"})
    dlopen(name, RTLD_NOW | RTLD_GLOBAL);
}

/// glibc hands back any loaded library that had the same path, and descriptor
/// numbers are reused. So each path spells the file's inode with `/` and `./`.
/// A counter would not do: a process may hold several copies of the runtime.
static std::string getUniquePath(int descriptor) {
  struct stat file = {};
  fstat(descriptor, &file);
  std::string path = "/proc/self/fd/";
  for (uint64_t bits = file.st_ino; bits; bits >>= 1)
    path += bits & 1 ? "./" : "/";
  return strCat(path, descriptor);
}

HostLibrary::HostLibrary(void *handle) : handle(handle, dlclose) {}

Result<HostLibrary> HostLibrary::load(const pdx::Code &code) {
  if (Status status = checkCompatible(code); !status)
    return status.error();
  return open(code.bytes);
}

Result<HostLibrary> HostLibrary::open(std::string_view bytes) {
  static std::once_flag once;
  std::call_once(once, loadSystemLibraries);

  Result<MemoryFile> file = MemoryFile::create("pdev-program", bytes);
  if (!file)
    return file.error();
  std::string path = getUniquePath(file->getDescriptor());
  if (void *handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL))
    return HostLibrary(handle);
  std::string_view cause = dlerror();
  consumePrefix(cause, path + ": ");
  return Error{ErrorCode::System,
               strCat("cannot load the program's code: ", cause)};
}

void *HostLibrary::find(const char *symbol) const {
  return dlsym(handle.get(), symbol);
}

Result<pdev_entry_point_t>
HostLibrary::lookUp(const std::string &symbol) const {
  if (void *address = find(symbol.c_str()))
    return reinterpret_cast<pdev_entry_point_t>(address);
  return Error{ErrorCode::NotFound,
               "the program's code has no entry point " + quote(symbol)};
}
