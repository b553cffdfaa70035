//===- Mirror.cpp - TensorFlow's side of a captured variable --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Python runs signal handlers between any two bytecodes, and a handler may
// raise or save the model. So a call and the assignments of all that it wrote
// are one native function here, and no handler sees half a step.
// pdev/_captured.py has the rest of the logic, and _native.pyi says what the
// fields mean.
//
//===----------------------------------------------------------------------===//

#include "Mirror.h"

#include "Blocking.h"
#include "Capsules.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <dlpack/dlpack.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>
#include <optional>

namespace nb = nanobind;
using namespace pd;
using namespace pd::python;

namespace {
/// Functions of TensorFlow that run no bytecode. They are never released.
struct TensorFlow {
  nb::handle execute, toCapsule, fromCapsule;
} tensorFlow;

/// The memory of one of TensorFlow's tensors, while that lives.
struct Buffer {
  Buffer() = default;
  explicit Buffer(nb::handle tensor);

  bool operator==(const Buffer &) const = default;

  const void *data = nullptr;
  size_t bytes = 0;
  /// Without allocating, since every call compares them.
  std::array<int64_t, 32> sizes = {};
  int rank = 0;
  bool isOnHost = true;
};

struct Mirror {
  Mirror(nb::object context, nb::str device, nb::object resource, int type)
      : context(std::move(context)), device(std::move(device)),
        resource(std::move(resource)), type(type) {}

  void see(nb::object tensor) {
    buffer = tensor.is_none() ? Buffer() : Buffer(tensor);
    seen = std::move(tensor);
  }
  bool shows(nb::handle tensor) const {
    // A slice or a reshape of the old value has its address.
    return !seen.is_none() && Buffer(tensor) == buffer;
  }
  bool hasBytesOf(nb::handle tensor) const;

  void noteWrite(const nb::str &layout, api::Device hostDevice);
  /// Gives TensorFlow a copy of `value`. A call never writes that, so tensors
  /// that were read from the variable keep their values.
  void assign(const api::Tensor &value);
  void writeBack();

  nb::object context;
  nb::str device;
  /// A weak reference to the variable's handle.
  nb::object resource;
  int type;

  nb::object seen = nb::none(), written = nb::none();
  Buffer buffer;
  nb::dict copies;
  /// The variable on the devices, while it is newer than `seen`.
  std::optional<api::Tensor> ahead;
  api::Device host;
};
} // namespace

Buffer::Buffer(nb::handle tensor) {
  nb::object capsule = callPython(tensorFlow.toCapsule, tensor);
  const DLTensor &view = static_cast<DLManagedTensor *>(
                             nb::cast<nb::capsule>(capsule).data("dltensor"))
                             ->dl_tensor;
  data = view.data;
  bytes = view.dtype.bits / 8;
  rank = view.ndim;
  std::copy_n(view.shape, std::min<size_t>(rank, sizes.size()), sizes.begin());
  for (int dim = 0; dim < view.ndim; ++dim)
    bytes *= view.shape[dim];
  isOnHost = view.device.device_type == kDLCPU;
}

bool Mirror::hasBytesOf(nb::handle tensor) const {
  Buffer other(tensor);
  return !seen.is_none() && buffer.isOnHost && other.bytes == buffer.bytes &&
         (other.bytes == 0 ||
          std::memcmp(other.data, buffer.data, other.bytes) == 0);
}

void Mirror::noteWrite(const nb::str &layout, api::Device hostDevice) {
  nb::object variable = copies[layout];
  if (copies.size() > 1) {
    copies.clear();
    copies[layout] = variable;
  }
  written = layout;
  ahead = nb::cast<api::Tensor>(variable);
  host = hostDevice;
}

void Mirror::assign(const api::Tensor &value) {
  api::Tensor copy = [&] {
    ReleasedGil released;
    return value.copyTo(host);
  }();
  nb::object tensor = callPython(
      tensorFlow.fromCapsule,
      toCapsule(copy, /*isVersioned=*/false, /*copy=*/false), context);
  nb::object handle = resource();
  if (handle.is_none())
    return;
  callPython(tensorFlow.execute, context, device, "AssignVariableOp",
             nb::list(nb::make_tuple(handle, tensor)),
             nb::make_tuple("dtype", type, "validate_shape", false), 0);
  // A variable in other memory has made a copy of its own.
  if (!buffer.isOnHost)
    tensor = callPython(tensorFlow.execute, context, device, "ReadVariableOp",
                        nb::list(nb::make_tuple(handle)),
                        nb::make_tuple("dtype", type), 1)[0];
  see(tensor);
}

void Mirror::writeBack() {
  if (!ahead)
    return;
  api::Tensor first = *ahead;
  while (!first.isGlobal() && !first.getDevice().getComponents().empty())
    first = first.unpack().front();
  assign(first);
  ahead.reset();
}

static std::vector<size_t> findMoved(const nb::list &mirrors,
                                     const nb::list &tensors) {
  std::vector<size_t> moved;
  for (size_t i = 0; i < mirrors.size(); ++i)
    if (!nb::cast<const Mirror &>(mirrors[i]).shows(tensors[i]))
      moved.push_back(i);
  return moved;
}

/// Each mirror that the call writes comes with the layout that it is passed in.
static std::vector<api::Tensor>
executeStep(const api::Executable &executable,
            const std::vector<api::Tensor> &arguments, double timeout,
            Trace *trace,
            const std::vector<std::pair<Mirror *, nb::str>> &writes,
            api::Device host, bool writesBack) {
  std::vector<api::Tensor> results =
      execute(executable, arguments, timeout, trace);
  for (const auto &[mirror, layout] : writes)
    mirror->noteWrite(layout, host);
  if (writesBack)
    for (const auto &write : writes)
      write.first->writeBack();
  return results;
}

void python::bindMirror(nb::module_ &module) {
  nb::class_<Mirror>(module, "Mirror")
      .def(nb::init<nb::object, nb::str, nb::object, int>())
      .def_ro("resource", &Mirror::resource)
      .def_ro("copies", &Mirror::copies)
      .def_prop_rw(
          "seen", [](const Mirror &self) { return self.seen; }, &Mirror::see,
          nb::for_setter(nb::arg().none()))
      .def_rw("written", &Mirror::written, nb::for_setter(nb::arg().none()))
      .def_prop_ro("is_ahead",
                   [](const Mirror &self) { return self.ahead.has_value(); })
      .def("shows", &Mirror::shows)
      .def("has_bytes_of", &Mirror::hasBytesOf)
      .def("assign", &Mirror::assign);

  module.def("use_tensorflow", [](nb::object execute, nb::object toCapsule,
                                  nb::object fromCapsule) {
    tensorFlow = {execute.release(), toCapsule.release(),
                  fromCapsule.release()};
  });
  module.def("share_memory", [](nb::handle first, nb::handle second) {
    return Buffer(first).data == Buffer(second).data;
  });
  module.def("find_moved", findMoved);
  module.def("execute_step", executeStep, nb::arg(), nb::arg(), nb::arg(),
             nb::arg().none(), nb::arg(), nb::arg(), nb::arg());
  module.def("write_back", [](const std::vector<Mirror *> &mirrors) {
    for (Mirror *mirror : mirrors)
      mirror->writeBack();
  });
}
