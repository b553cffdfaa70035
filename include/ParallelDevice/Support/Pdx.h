//===- Pdx.h - The executable file format ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// docs/pdx-format.md gives the bytes.
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_SUPPORT_PDX_H
#define PARALLELDEVICE_SUPPORT_PDX_H

#include "ParallelDevice/Support/DeviceName.h"
#include "ParallelDevice/Support/HostTensor.h"
#include "ParallelDevice/Support/Result.h"
#include "ParallelDevice/Support/TensorSpec.h"

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace pd::pdx {

inline constexpr uint32_t formatVersion = 2;

/// The numbers of this file's enumerators are stored.
enum class CodeKind : uint8_t {
  /// An ELF shared object whose entry points follow ProgramABI.h.
  HostLibrary = 0,
  /// The same, but it drives a GPU as GpuABI.h says.
  Cuda = 1,
};

struct Code {
  CodeKind kind = CodeKind::HostLibrary;
  /// The first part of an LLVM triple: `x86_64` or `aarch64`.
  std::string architecture;
  /// The lowest CPU level that runs the code: `x86-64`, `x86-64-v2`,
  /// `x86-64-v3`, `x86-64-v4`, or `generic` on other architectures. Each
  /// further feature that it needs follows, as in `x86-64-v4+avx512vnni`.
  std::string level;
  /// PDEV_PROGRAM_ABI_VERSION of the compiler.
  uint32_t abiVersion = 0;
  std::string bytes;
  /// For a GPU: its kernels in either form or both, and the data that they
  /// read.
  std::string ptx = {}, simulatorLibrary = {}, constants = {};
};

/// A native function of some of a program's weights, such as the packing of a
/// matrix. Its results are kept for as long as those weights do not change.
struct Preparation {
  /// An entry point in the program's code.
  std::string symbol;
  uint64_t arenaBytes = 0;
  /// Positions among the program's arguments.
  std::vector<uint32_t> arguments;
  std::vector<TensorSpec> results;
  /// Equal for preparations that compute the same, in any file.
  std::string key;
};

/// One native function, which one or several devices run.
struct Program {
  /// An index into `File::code`.
  uint32_t code = 0;
  std::string symbol;
  /// The size of the memory that holds its statically planned buffers.
  uint64_t arenaBytes = 0;
  /// Their results follow the program's own arguments, in this order.
  std::vector<Preparation> preparations = {};
};

struct Device {
  /// A complete name. It may repeat; every entry still runs concurrently.
  DeviceName name;
  /// An index into `File::programs`, unless the device has nothing to do.
  std::optional<uint32_t> program;
};

/// The part of an argument or result that one device holds. A program's buffers
/// are the components on its device, in the order of the signature.
struct Component {
  /// An index into `File::devices`.
  uint32_t device = 0;
  TensorSpec type;
  /// Where it starts in the whole tensor. Empty unless the value is `Global`.
  std::vector<int64_t> offsets;
};

enum class Distribution : uint8_t {
  /// One component.
  Single = 0,
  /// Unrelated components, in the order of their mesh.
  PerDevice = 1,
  /// The components are copies or pieces of one tensor, and cover it.
  Global = 2,
};

/// When the programs write a variable. `pdev_services_t::commit` is the point
/// after which a call cannot fail.
enum class Update : uint8_t {
  /// The runtime keeps a backup, and restores it if the call fails.
  BeforeCommit = 0,
  AfterCommit = 1,
  /// They only read it.
  Never = 2,
};

/// An argument or a result.
struct Parameter {
  bool isWritten() const { return isVariable && update != Update::Never; }
  bool needsBackup() const {
    return isVariable && update == Update::BeforeCommit;
  }

  Distribution distribution = Distribution::Single;
  /// An argument that the call may update in place. Its shape is static.
  bool isVariable = false;
  /// Set if and only if the value is `Global`. Where it has a dynamic
  /// dimension, every component spans that dimension.
  std::optional<TensorSpec> globalType;
  std::vector<Component> components;
  /// `file:line:column`, or empty.
  std::string location;
  /// For an argument that needs no input: the value to start from.
  std::optional<HostTensor> initialValue;
  /// Only for a variable.
  Update update = Update::BeforeCommit;
};

struct File {
  std::string functionName;
  std::vector<Device> devices;
  std::vector<Parameter> arguments;
  std::vector<Parameter> results;
  std::vector<Program> programs;
  std::vector<Code> code;
  /// Stands for what the function computes, whatever its devices, layouts and
  /// input shapes. Empty in a file of version 1.
  std::string fingerprint = {};
};

/// Whether `bytes` start as a `.pdx` file does.
bool hasMagic(std::string_view bytes);

std::string write(const File &file);

/// Checks what the comments above promise, that every index is in range, and
/// that only devices with a program hold components.
Status verify(const File &file);

/// Checks the version and the checksum, and verifies the contents.
Result<File> read(std::string_view bytes);

} // namespace pd::pdx

#endif // PARALLELDEVICE_SUPPORT_PDX_H
