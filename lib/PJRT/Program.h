//===- Program.h - A compiled program -------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_PJRT_PROGRAM_H
#define PARALLELDEVICE_LIB_PJRT_PROGRAM_H

#include "Buffer.h"
#include "ParallelDevice/Runtime/Compile/Compiler.h"
#include "ParallelDevice/Runtime/Execution/Executable.h"
#include "Weights.h"

namespace pd::pjrt {

/// The arguments or the results of a program, in the forms that PJRT asks for.
struct Signature {
  /// Takes one of the file's parameters.
  void add(const pdx::Parameter &parameter, std::vector<size_t> partitions,
           std::string_view memoryKind);
  /// Fills in the lists that point at the others.
  void finish();

  /// Of the piece on each device.
  std::vector<TensorSpec> types;
  /// For each: the partition that holds each of its components.
  std::vector<std::vector<size_t>> partitions;
  std::vector<std::string> shardings, layouts;

  std::vector<int> typeNumbers;
  std::vector<int64_t> dims;
  std::vector<size_t> ranks, shardingSizes, kindSizes;
  std::vector<const char *> shardingTexts, kinds;
  std::vector<std::string *> layoutPointers;
  int64_t bytes = 0;
};

/// What it takes to compile a program again.
struct Source {
  Result<runtime::Compilation>
  compile(const std::vector<uint32_t> &weights = {},
          const runtime::Limits &limits = {}) const;
  Result<runtime::Executable> load(pdx::File file) const;

  Client *client;
  std::string code, options;
  /// By partition.
  std::vector<Device *> devices = {};
  PjrtRequest request = {};
};

struct Program {
  Program(Source source, runtime::Executable executable)
      : source(std::move(source)), executable(std::move(executable)) {}

  Source source;
  runtime::Executable executable;
  PjrtReply traits;
  std::shared_ptr<void> callbacks;
  Signature arguments, results;
  std::vector<abi::LogicalDeviceIds> logicalIds;
  std::string fingerprint;
  int64_t codeBytes = 0;
  std::vector<abi::NamedValue> costs;

  /// The context's turn guards it.
  WeightWatcher weights;
  /// Whether its last call was too short to be worth another thread.
  std::atomic<bool> isQuick = false;
};

/// It serves as an executable and as a loaded one.
struct ProgramRef {
  std::shared_ptr<Program> program;
  std::atomic<bool> isDeleted = false;
};

} // namespace pd::pjrt

#endif // PARALLELDEVICE_LIB_PJRT_PROGRAM_H
