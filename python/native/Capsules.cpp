//===- Capsules.cpp - DLPack's capsules -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Capsules.h"

#include "CAPI/DLPackVersioned.h"
#include "Gil.h"

namespace nb = nanobind;
using namespace pd;

template <typename Managed>
static constexpr const char *usedName =
    std::is_same_v<Managed, DLManagedTensor> ? "used_dltensor"
                                             : "used_dltensor_versioned";
template <typename Managed>
static constexpr const char *freshName = usedName<Managed> + sizeof("used");

/// Null unless the capsule still owns a `Managed`.
template <typename Managed>
static Managed *peek(PyObject *capsule) {
  return PyCapsule_IsValid(capsule, freshName<Managed>)
             ? static_cast<Managed *>(
                   PyCapsule_GetPointer(capsule, freshName<Managed>))
             : nullptr;
}

namespace {
/// Another library's tensor, whose deleter may ask for the GIL.
template <typename Managed>
struct Imported : python::ForeignResource {
  explicit Imported(Managed *original) : original(original), proxy(*original) {
    proxy.manager_ctx = this;
    proxy.deleter = [](Managed *self) {
      static_cast<Imported *>(self->manager_ctx)->release();
    };
  }
  void releaseNow() override {
    if (original->deleter)
      original->deleter(original);
  }

  Managed *original;
  Managed proxy;
};
} // namespace

template <typename Managed>
static api::Tensor consume(api::Device device, PyObject *capsule,
                           Managed *managed) {
  Managed *proxy = &(new Imported<Managed>(managed))->proxy;
  PyCapsule_SetName(capsule, usedName<Managed>);
  return api::Tensor::fromDLPack(device, proxy);
}

api::Tensor python::fromCapsule(api::Device device,
                                const nb::capsule &capsule) {
  if (auto *managed = peek<DLManagedTensorVersioned>(capsule.ptr()))
    return consume(device, capsule.ptr(), managed);
  if (auto *managed = peek<DLManagedTensor>(capsule.ptr()))
    return consume(device, capsule.ptr(), managed);
  throw nb::value_error("this is no DLPack capsule, or it has been used");
}

template <typename Managed>
static nb::object wrap(Managed *managed) {
  PyObject *capsule =
      PyCapsule_New(managed, freshName<Managed>, [](PyObject *self) {
        nb::error_scope keepsTheCurrentException;
        if (auto *unused = peek<Managed>(self))
          unused->deleter(unused);
      });
  if (capsule)
    return nb::steal(capsule);
  managed->deleter(managed);
  throw nb::python_error();
}

template <typename Export>
static auto withoutGil(const Export &body) {
  python::ReleasedGil released;
  return body();
}

nb::object python::toCapsule(const api::Tensor &tensor, bool isVersioned,
                             bool copy) {
  if (isVersioned)
    return wrap(withoutGil([&] { return tensor.toDLPackVersioned(copy); }));
  return wrap(withoutGil([&] { return tensor.toDLPack(); }));
}
