//===- Checkpoint.cpp - Saved tensors -------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Runtime/IO/Checkpoint.h"
#include "Boundary.h"

using namespace pd;
using namespace pd::runtime;
using namespace pd::capi;

pdev_status_t *pdev_save(const char *path, const char *const *names,
                         pdev_tensor_t *const *tensors, size_t count) {
  return guard([&] {
    std::vector<Handle> handles = useTensors(tensors, count);
    std::vector<SavedValue> values;
    for (const char *name : use(names, count, "names")) {
      const Handle &handle = handles[values.size()];
      Handle value = take(handle.read());
      std::span pieces = take(value.getPieces());
      values.push_back({&use(name, "a name"),
                        {pieces.begin(), pieces.end()},
                        handle.getLayout().get()});
    }
    check(saveCheckpoint(&use(path, "path"), values));
  });
}

static Handle restore(const LogicalDevice &device, const Checkpoint &saved,
                      const std::string &name) {
  std::vector<HostView> values = take(saved.read(name));
  // They are in the file's pages, and need not be aligned.
  if (values.size() == 1)
    return take(Handle::fromHost(device, {values[0].type, values[0].bytes}));
  if (values.size() != device.leaves.size())
    reject(quote(name), " has ", values.size(), " components that differ, and ",
           device.name.shortStr(), " has ", device.leaves.size());
  std::vector<Tensor> pieces;
  for (const HostView &value : values) {
    if (value.type.elementType != values[0].type.elementType)
      reject("the components of ", quote(name),
             " differ in their element type");
    pieces.push_back(
        take(Tensor::fromHost(device.leaves[pieces.size()], value)));
  }
  return {device, std::move(pieces)};
}

pdev_status_t *pdev_restore(const pdev_device_t *device, const char *path,
                            const char *const *names, pdev_tensor_t **out,
                            size_t count) {
  return guard([&] {
    std::ranges::fill(use(out, count, "the output"), nullptr);
    Checkpoint saved = take(Checkpoint::open(&use(path, "path")));
    std::vector<Handle> values;
    for (const char *name : use(names, count, "names"))
      values.push_back(restore(useDevice(device), saved, &use(name, "a name")));
    giveTensors(std::move(values), {out, count});
  });
}
