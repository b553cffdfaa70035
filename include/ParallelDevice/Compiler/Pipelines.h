//===- Pipelines.h - The named pipelines ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_COMPILER_PIPELINES_H
#define PARALLELDEVICE_COMPILER_PIPELINES_H

#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassOptions.h"

namespace mlir::pdev {

struct ImportOptions : PassPipelineOptions<ImportOptions> {
  Option<std::string> function{*this, "function",
                               llvm::cl::desc("The entry function")};
  ListOption<std::string> types{*this, "types",
                                llvm::cl::desc("As for pdev-bind-inputs")};
  Option<bool> replicate{*this, "replicate",
                         llvm::cl::desc("The function will be replicated")};
  ListOption<std::string> devices{
      *this, "devices", llvm::cl::desc("As for pdev-import-tensorflow")};
  Option<bool> ignoreDevices{*this, "ignore-devices",
                             llvm::cl::desc("As for pdev-import-tensorflow")};
  Option<bool> replacesMesh{*this, "replaces-mesh",
                            llvm::cl::desc("As for pdev-import-stablehlo")};
  Option<bool> isForPjrt{*this, "pjrt",
                         llvm::cl::desc("Follow PJRT's calling convention")};
  ListOption<unsigned> wholeResults{
      *this, "whole-results",
      llvm::cl::desc("The results that are not to be split")};
};

struct PartitionOptions : PassPipelineOptions<PartitionOptions> {
  Option<bool> chooseLayouts{
      *this, "auto", llvm::cl::desc("Choose layouts even if some are given")};
  Option<int64_t> memoryLimit{*this, "memory-limit",
                              llvm::cl::desc("As for pdev-choose-layouts")};
};

struct DistributeOptions : PassPipelineOptions<DistributeOptions> {
  ListOption<std::string> devices{*this, "devices",
                                  llvm::cl::desc("The available devices")};
  ListOption<std::string> deviceTypes{
      *this, "device-types", llvm::cl::desc("As for pdev-resolve-devices")};
  Option<bool> replicate{
      *this, "replicate",
      llvm::cl::desc("Run the whole function on each device")};
  Option<int64_t> count{*this, "count",
                        llvm::cl::desc("As for pdev-replicate-function")};
  Option<bool> softPlacement{*this, "soft-placement",
                             llvm::cl::desc("As for pdev-resolve-devices")};
};

struct CpuOptions : PassPipelineOptions<CpuOptions> {
  Option<std::string> targetCpu{
      *this, "target-cpu", llvm::cl::desc("As for pd-compile --target-cpu")};
  Option<bool> prepareWeights{
      *this, "prepare-weights",
      llvm::cl::desc("Pack weights, and hoist what depends on them alone"),
      llvm::cl::init(true)};
};

struct GpuOptions : PassPipelineOptions<GpuOptions> {
  Option<bool> allowTf32{*this, "allow-tf32",
                         llvm::cl::desc("As for pd-compile")};
};

/// The two halves of the import pipeline. The first leaves one public function,
/// whose ops do not depend on the inputs or the devices.
void addEntrySelection(OpPassManager &passes, const ImportOptions &options);
void addEntryImport(OpPassManager &passes, const ImportOptions &options);

// pd-compile runs these in this order.

/// From any front end to one function on linalg, with its actual types.
void buildImportPipeline(OpPassManager &passes, const ImportOptions &options);
/// After `pdev-read-layouts`, and only if that has chosen a mesh: to one
/// `pdev.replicate` on the pieces of the function's tensors.
void buildPartitionPipeline(OpPassManager &passes,
                            const PartitionOptions &options);

/// To `pdev.replicate` and `pdev.launch` regions, joined by sends and receives.
void buildDistributePipeline(OpPassManager &passes,
                             const DistributeOptions &options);
/// To a `pdev.executable` and its specialised, checked programs.
void buildOutlinePipeline(OpPassManager &passes);
/// To fused linalg ops on planned buffers.
void buildBufferizePipeline(OpPassManager &passes, const CpuOptions &options);
/// To the LLVM dialect.
void buildCpuPipeline(OpPassManager &passes, const CpuOptions &options);

// A GPU's programs take these in place of the last two.

/// To launches on planned buffers, and a gpu.module in the LLVM and NVVM
/// dialects.
void buildGpuPipeline(OpPassManager &passes, const GpuOptions &options);
/// Without the gpu.module: the rest to the LLVM dialect.
void buildHostPipeline(OpPassManager &passes, const CpuOptions &options);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_COMPILER_PIPELINES_H
