//===- Fiber.cpp - A stack that can be suspended --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Devices/SimGPU/Fiber.h"

using namespace pd::runtime::sim;

#ifdef __x86_64__

// swapcontext makes a system call each time, and takes seventy times as long.
// clang-format off
asm(R"(
  .pushsection .text
  .globl pdevSwitchFiber, pdevStartFiber
  .hidden pdevSwitchFiber, pdevStartFiber
pdevSwitchFiber:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov (%rsi), %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret
pdevStartFiber:
  mov %r15, %rdi
  call *%r14
  ud2
  .popsection
)");
// clang-format on
extern "C" void pdevStartFiber();

void Fiber::prepare(char *stack, size_t bytes, void (*main)(void *),
                    void *argument) {
  // Six registers and an address to return to, after which the stack is
  // aligned.
  void **frame = reinterpret_cast<void **>(stack + bytes) - 7;
  frame[0] = argument;
  frame[1] = reinterpret_cast<void *>(main);
  frame[6] = reinterpret_cast<void *>(pdevStartFiber);
  stackPointer = static_cast<void *>(frame);
}

#else

/// glibc passes pointers whole on 64-bit machines.
void Fiber::prepare(char *stack, size_t bytes, void (*main)(void *),
                    void *argument) {
  getcontext(&context);
  context.uc_stack = {.ss_sp = stack, .ss_size = bytes};
  context.uc_link = nullptr;
  makecontext(&context, reinterpret_cast<void (*)()>(main), 1, argument);
}

extern "C" PDEV_ON_FIBER void pdevSwitchFiber(Fiber *from, Fiber *to) {
  swapcontext(&from->context, &to->context);
}

#endif
