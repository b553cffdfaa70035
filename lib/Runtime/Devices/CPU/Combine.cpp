//===- Combine.cpp - The arithmetic of reductions -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Devices/CPU/Combine.h"

#include "ParallelDevice/Runtime/Core/Host.h"
#include "ParallelDevice/Support/HalfFloats.h"

#include <cmath>
#include <type_traits>

using namespace pd;
using namespace pd::runtime;

/// Integers come as unsigned types, whose arithmetic wraps.
template <pdev_reduction_t Reduction, typename T>
[[gnu::always_inline]] static inline T combine(T a, T b) {
  constexpr bool isMin =
      Reduction == PDEV_REDUCTION_MIN || Reduction == PDEV_REDUCTION_UMIN;
  if constexpr (std::is_class_v<T>) {
    return T(combine<Reduction>(float(a), float(b)));
  } else if constexpr (Reduction == PDEV_REDUCTION_SUM) {
    return a + b;
  } else if constexpr (Reduction == PDEV_REDUCTION_PROD) {
    // Narrow integers would otherwise be promoted to `int`, and overflow it.
    return static_cast<std::common_type_t<T, unsigned>>(a) * b;
  } else if constexpr (std::is_floating_point_v<T>) {
    // As in a kernel, -0 is less than +0.
    bool winsTie = (a == b) & (std::signbit(b) == isMin);
    return ((isMin ? b < a : a < b) | winsTie | std::isnan(b)) ? b : a;
  } else {
    using Compared = std::conditional_t<(Reduction < PDEV_REDUCTION_UMIN),
                                        std::make_signed_t<T>, T>;
    return (Compared(a) < Compared(b)) == isMin ? a : b;
  }
}

template <pdev_reduction_t Reduction, typename T>
[[gnu::always_inline]] static inline void
combineAll(void *out, const void *a, const void *b, size_t count) {
  // The pragma stands in for `restrict`, which would forbid `out == a`.
#pragma omp simd
  for (size_t i = 0; i < count; ++i)
    static_cast<T *>(out)[i] = combine<Reduction>(static_cast<const T *>(a)[i],
                                                  static_cast<const T *>(b)[i]);
}

// Clang cannot apply `target_clones` to a template.
#ifdef __x86_64__
template <pdev_reduction_t Reduction, typename T>
[[gnu::target("avx2")]] static void combineAvx2(void *out, const void *a,
                                                const void *b, size_t count) {
  combineAll<Reduction, T>(out, a, b, count);
}

template <pdev_reduction_t Reduction, typename T>
[[gnu::target("avx512f,avx512bw,avx512dq,avx512vl")]] static void
combineAvx512(void *out, const void *a, const void *b, size_t count) {
  combineAll<Reduction, T>(out, a, b, count);
}
#endif

template <pdev_reduction_t Reduction, typename T>
static Combiner selectWidth() {
#ifdef __x86_64__
  static const bool hasAvx512 = hostSupportsLevel("x86-64-v4");
  static const bool hasAvx2 = hostSupportsLevel("x86-64-v3");
  if (hasAvx512)
    return combineAvx512<Reduction, T>;
  if (hasAvx2)
    return combineAvx2<Reduction, T>;
#endif
  return combineAll<Reduction, T>;
}

template <typename T>
static Combiner selectReduction(pdev_reduction_t reduction) {
  constexpr bool isInteger = std::is_integral_v<T>;
  constexpr auto min = PDEV_REDUCTION_MIN, max = PDEV_REDUCTION_MAX;
  switch (reduction) {
  case PDEV_REDUCTION_SUM:
    return selectWidth<PDEV_REDUCTION_SUM, T>();
  case PDEV_REDUCTION_PROD:
    return selectWidth<PDEV_REDUCTION_PROD, T>();
  case PDEV_REDUCTION_MIN:
    return selectWidth<min, T>();
  case PDEV_REDUCTION_MAX:
    return selectWidth<max, T>();
  case PDEV_REDUCTION_UMIN:
    return selectWidth<(isInteger ? PDEV_REDUCTION_UMIN : min), T>();
  case PDEV_REDUCTION_UMAX:
    return selectWidth<(isInteger ? PDEV_REDUCTION_UMAX : max), T>();
  }
  __builtin_unreachable();
}

Combiner runtime::getCombiner(ElementType type, pdev_reduction_t reduction) {
  switch (type) {
  case ElementType::Bool: {
    bool isOr = reduction == PDEV_REDUCTION_SUM ||
                reduction == PDEV_REDUCTION_MAX ||
                reduction == PDEV_REDUCTION_UMAX;
    return selectReduction<uint8_t>(isOr ? PDEV_REDUCTION_UMAX
                                         : PDEV_REDUCTION_UMIN);
  }
  case ElementType::I8:
  case ElementType::U8:
    return selectReduction<uint8_t>(reduction);
  case ElementType::I16:
  case ElementType::U16:
    return selectReduction<uint16_t>(reduction);
  case ElementType::I32:
  case ElementType::U32:
    return selectReduction<uint32_t>(reduction);
  case ElementType::I64:
  case ElementType::U64:
    return selectReduction<uint64_t>(reduction);
  case ElementType::F16:
    return selectReduction<F16>(reduction);
  case ElementType::BF16:
    return selectReduction<BF16>(reduction);
  case ElementType::F32:
    return selectReduction<float>(reduction);
  case ElementType::F64:
    return selectReduction<double>(reduction);
  default:
    // A program only moves the others.
    return nullptr;
  }
}
