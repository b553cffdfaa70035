//===- Nvidia.cpp - Where NVIDIA's files are ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Support/Nvidia.h"
#include "ParallelDevice/Support/Strings.h"

#include <cstdlib>
#include <dlfcn.h>
#include <filesystem>
#include <sstream>

using namespace pd;
using Path = std::filesystem::path;

static bool isPresent(const Path &path) {
  std::error_code ignored;
  return exists(path, ignored);
}

/// Code is loaded from these, so none may depend on the working folder.
static std::vector<Path> getListedFolders(const char *variable) {
  const char *list = std::getenv(variable);
  std::istringstream stream(list ? list : "");
  std::vector<Path> folders;
  for (std::string folder; std::getline(stream, folder, ':');)
    if (folder.starts_with('/'))
      folders.emplace_back(folder);
  return folders;
}

/// The folders `nvidia` among the packages of the Python that we are installed
/// in, and of those that the environment names.
static std::vector<Path> findWheels() {
  std::error_code error;
  std::vector<Path> sites, prefixes = getListedFolders("VIRTUAL_ENV");
  Dl_info library = {};
  dladdr(reinterpret_cast<void *>(findWheels), &library);
  for (Path own : {Path(library.dli_fname ? library.dli_fname : ""),
                   read_symlink(Path("/proc/self/exe"), error)})
    for (; own.is_absolute() && own.has_relative_path();
         own = own.parent_path())
      if (own.filename() == "site-packages" ||
          own.filename() == "dist-packages")
        sites.push_back(own);
  for (const Path &site : getListedFolders("PYTHONPATH"))
    sites.push_back(site);
  for (const Path &folder : getListedFolders("PATH"))
    if (isPresent(folder / "python3"))
      prefixes.push_back((folder / "..").lexically_normal());
  // Where pip installs outside a virtual environment.
  for (const Path &home : getListedFolders("HOME"))
    prefixes.push_back(home / ".local");
  prefixes.emplace_back("/usr/local");
  for (const Path &prefix : prefixes)
    for (const Path &version :
         std::filesystem::directory_iterator(prefix / "lib", error))
      if (version.filename().string().starts_with("python3"))
        sites.insert(sites.end(),
                     {version / "site-packages", version / "dist-packages"});
  for (Path &site : sites)
    site /= "nvidia";
  std::erase_if(sites, [](const Path &site) { return !isPresent(site); });
  return sites;
}

static std::vector<Path> findToolkits() {
  for (const char *variable : {"CUDA_HOME", "CUDA_PATH"})
    if (const char *root = std::getenv(variable); root && *root)
      return {root};
  std::vector<Path> roots;
  std::error_code error;
  for (const Path &folder : getListedFolders("PATH"))
    if (Path nvcc = canonical(folder / "nvcc", error); !error)
      roots.push_back(nvcc.parent_path().parent_path());
  roots.insert(roots.end(),
               {"/usr/local/cuda", "/usr/lib/nvidia-cuda-toolkit"});
  return roots;
}

std::vector<std::string> pd::getNvidiaLibraryFolders() {
  std::vector<std::string> folders;
  for (const Path &wheels : findWheels())
    for (const char *package : {"cu13", "cublas", "nccl"})
      folders.push_back(wheels / package / "lib");
  for (const Path &root : findToolkits())
    folders.push_back(root / "lib64");
  return folders;
}

Result<std::string> pd::findLibdevice() {
  std::vector<Path> toolkits = findToolkits(), roots;
  for (const Path &root : toolkits)
    roots.insert(roots.end(), {root / "nvvm", root});
  for (const Path &wheels : findWheels())
    roots.insert(roots.end(),
                 {wheels / "cu13/nvvm", wheels / "cuda_nvcc/nvvm"});
  for (const Path &root : roots)
    if (Path file = root / "libdevice/libdevice.10.bc"; isPresent(file))
      return file.string();
  return Error{
      ErrorCode::NotFound,
      strCat("libdevice is neither under ",
             strJoin(toolkits, ", ",
                     [](const Path &root) { return quote(root.string()); }),
             " nor in a Python package; install this package's extra 'cuda', "
             "or set CUDA_HOME "
             "to a CUDA Toolkit")};
}
