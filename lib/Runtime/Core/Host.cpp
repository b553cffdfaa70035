//===- Host.cpp - The machine that we run on ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Runtime/Core/Host.h"

#include "Core/Cgroups.h"
#include "ParallelDevice/Support/Strings.h"

#include <algorithm>
#include <array>
#include <pthread.h>
#include <sched.h>
#include <sys/auxv.h>
#include <unistd.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

using namespace pd;
using namespace pd::runtime;

#if defined(__x86_64__)

std::string_view runtime::getHostArchitecture() { return "x86_64"; }

static constexpr std::array<std::string_view, 4> levels = {
    "x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4"};

std::string_view runtime::getHostLevel() {
  __builtin_cpu_init();
  if (__builtin_cpu_supports("x86-64-v4"))
    return levels[3];
  if (__builtin_cpu_supports("x86-64-v3"))
    return levels[2];
  return levels[__builtin_cpu_supports("x86-64-v2") ? 1 : 0];
}

static bool hasFeature(std::string_view name) {
  return (name == "avx512vnni" && __builtin_cpu_supports("avx512vnni")) ||
         (name == "avx512bf16" && __builtin_cpu_supports("avx512bf16")) ||
         (name == "avxvnni" && __builtin_cpu_supports("avxvnni"));
}

std::string runtime::getHostCpuIdentity() {
  // The model and the feature bits. Leaf 1's `b` names the core, so it is left
  // out.
  unsigned a = 0, b = 0, c = 0, d = 0;
  __get_cpuid(1, &a, &b, &c, &d);
  std::string identity = strCat(getHostLevel(), ' ', a, ' ', c, ' ', d);
  __get_cpuid_count(7, 0, &a, &b, &c, &d);
  identity += strCat(' ', b, ' ', c, ' ', d);
  __get_cpuid_count(7, 1, &a, &b, &c, &d);
  return strCat(identity, ' ', a);
}

#elif defined(__aarch64__)

std::string_view runtime::getHostArchitecture() { return "aarch64"; }

static constexpr std::array<std::string_view, 1> levels = {"generic"};

std::string_view runtime::getHostLevel() { return levels[0]; }

static bool hasFeature(std::string_view) { return false; }

std::string runtime::getHostCpuIdentity() {
  return strCat("aarch64 ", getauxval(AT_HWCAP), ' ', getauxval(AT_HWCAP2));
}

#else
#error "the .pdx format names only x86_64 and aarch64"
#endif

bool runtime::hostSupportsLevel(std::string_view level) {
  if (size_t plus = level.rfind('+'); plus != std::string_view::npos)
    return hasFeature(level.substr(plus + 1)) &&
           hostSupportsLevel(level.substr(0, plus));
  return std::ranges::find(levels, level) <=
         std::ranges::find(levels, getHostLevel());
}

int runtime::getUsableCoreCount() {
  cpu_set_t set;
  int64_t cores = sched_getaffinity(0, sizeof(set), &set) == 0
                      ? CPU_COUNT(&set)
                      : sysconf(_SC_NPROCESSORS_ONLN);
  return std::max<int64_t>(1, std::min(cores, getCpuQuota().value_or(cores)));
}

uint64_t runtime::getForkCount() {
  // The child has one thread while it counts.
  static uint64_t count = 0;
  [[maybe_unused]] static int isCounting =
      pthread_atfork(nullptr, nullptr, [] { ++count; });
  return count;
}
