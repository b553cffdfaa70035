//===- Target.cpp - The CPU to generate code for --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Codegen/CPU/Target.h"

#include "ParallelDevice/Support/MeshFlags.h"
#include "mlir/IR/Diagnostics.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/X86TargetParser.h"

#include <unistd.h>

using namespace mlir;
using namespace mlir::pdev;

namespace {
/// Read once: every pass asks, and in a virtual machine each CPUID traps.
struct HostCpu {
  static const HostCpu &get() {
    static const HostCpu host;
    return host;
  }

  StringRef name = llvm::sys::getHostCPUName();
  llvm::StringMap<bool> features = llvm::sys::getHostCPUFeatures();
  int64_t l1Bytes = sysconf(_SC_LEVEL1_DCACHE_SIZE),
          l2Bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
};
} // namespace

static SmallVector<StringRef> getX86Features(StringRef cpu) {
  SmallVector<StringRef> features;
  llvm::X86::getFeaturesForCPU(cpu, features);
  return features;
}

/// Sets the highest level that `cpu`, or else the host, has all features of.
static void setX86Level(CpuTarget &target, StringRef cpu) {
  llvm::StringMap<bool> available;
  if (cpu.empty())
    available = HostCpu::get().features;
  else
    for (StringRef feature : getX86Features(cpu)) {
      available[feature] = true;
      llvm::X86::updateImpliedFeatures(feature, /*Enabled=*/true, available);
    }
  // Every x86-64 CPU has these, but they are not always listed.
  for (StringRef feature : getX86Features("x86-64"))
    available[feature] = true;

  struct Level {
    StringRef name;
    int64_t vectorBits, numRegisters;
  };
  for (Level level :
       {Level{"x86-64", 128, 16}, Level{"x86-64-v2", 128, 16},
        Level{"x86-64-v3", 256, 16}, Level{"x86-64-v4", 512, 32}}) {
    if (!llvm::all_of(getX86Features(level.name), [&](StringRef feature) {
          return available.lookup(feature);
        }))
      break;
    target.level = level.name;
    target.nativeVectorBits = level.vectorBits;
    target.numVectorRegisters = level.numRegisters;
    target.hasFma = level.vectorBits > 128;
  }
  bool isV4 = target.nativeVectorBits == 512;
  target.hasAvx512Vnni = isV4 && available.lookup("avx512vnni");
  target.hasAvxVnni = target.hasFma && available.lookup("avxvnni");
  // Cores with AMX run this instruction no faster than f32's multiply-adds.
  target.hasAvx512Bf16 =
      isV4 && available.lookup("avx512bf16") && !available.lookup("amx-bf16");
}

static bool addFeature(CpuTarget &target, StringRef feature) {
  bool isV4 = target.nativeVectorBits == 512;
  if (feature == "avx512vnni")
    return target.hasAvx512Vnni = isV4;
  if (feature == "avx512bf16")
    return target.hasAvx512Bf16 = isV4;
  return feature == "avxvnni" && (target.hasAvxVnni = target.hasFma);
}

static bool applyOption(CpuTarget &target, StringRef option) {
  if (auto [cache, text] = option.split('='); cache == "l1" || cache == "l2") {
    pd::Result<int64_t> bytes = pd::parseBytes(cache, text);
    (cache == "l1" ? target.l1Bytes : target.l2Bytes) = bytes ? *bytes : 0;
    return bytes && *bytes >= 256 && *bytes <= 1 << 30;
  }
  if (option == "dots")
    return target.dotsBytes = target.dotsBf16 = true;
  if (option.getAsInteger(10, target.vectorBits))
    return false;
  if (target.vectorBits == 512)
    target.numVectorRegisters = 32;
  return llvm::is_contained({128, 256, 512}, target.vectorBits);
}

FailureOr<CpuTarget> CpuTarget::get(StringRef name, MLIRContext *context) {
  auto [model, options] = name.split(':');
  auto [cpu, features] = model.split('+');
  Location loc = UnknownLoc::get(context);
  CpuTarget target;
  target.triple = llvm::Triple(llvm::sys::getProcessTriple());
  target.tuning = cpu.empty() ? HostCpu::get().name : cpu;
  if (target.triple.getArch() == llvm::Triple::x86_64) {
    if (!cpu.empty() &&
        llvm::X86::parseArchX86(cpu, /*Only64Bit=*/true) == llvm::X86::CK_None)
      return emitError(loc, "unknown target CPU '")
             << cpu << "'; use x86-64, x86-64-v2, x86-64-v3, x86-64-v4, or a "
             << "name such as znver3";
    setX86Level(target, cpu);
  } else {
    if (!cpu.empty() && cpu != "generic")
      return emitError(loc, "unknown target CPU '") << cpu << "'; use generic";
    target.level = "generic";
    target.hasFma = target.triple.isAArch64();
    target.numVectorRegisters = target.triple.isAArch64() ? 32 : 16;
  }

  target.l2Bytes = target.nativeVectorBits == 512 ? 1 << 20 : target.l2Bytes;
  if (cpu.empty()) {
    // Beyond these bounds, the system reports nothing or a cache that cores
    // share.
    target.l1Bytes =
        std::clamp<int64_t>(HostCpu::get().l1Bytes, target.l1Bytes, 64 << 10);
    target.l2Bytes =
        std::clamp<int64_t>(HostCpu::get().l2Bytes, target.l2Bytes, 2 << 20);
  }
  if (!features.empty())
    for (StringRef feature : llvm::split(features, '+'))
      if (!addFeature(target, feature))
        return emitError(
                   loc,
                   "a feature of the target must be avxvnni from x86-64-v3 on, "
                   "or avx512vnni or avx512bf16 with x86-64-v4, not '")
               << feature << "'";
  target.dotsBytes = target.hasAvx512Vnni ||
                     (target.hasAvxVnni && target.nativeVectorBits == 256);
  target.dotsBf16 = target.hasAvx512Bf16;
  target.vectorBits = target.nativeVectorBits;
  if (!options.empty())
    for (StringRef option : llvm::split(options, ':'))
      if (!applyOption(target, option))
        return emitError(loc, "a suffix of the target must be a vector width "
                              "of 128, 256 or 512, or the size of a cache, as "
                              "in l1=32K or l2=1M, not '")
               << option << "'";
  return target;
}
