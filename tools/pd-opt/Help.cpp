//===- Help.cpp - pd-opt's own options ------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Help.h"

#include "mlir/Pass/PassRegistry.h"
#include "llvm/Support/CommandLine.h"

using namespace mlir;

static SmallVector<StringRef> getOwnOptions() {
  SmallVector<StringRef> names;
  for (const auto &[name, option] : llvm::cl::getRegisteredOptions())
    if (name.starts_with("pdev-"))
      names.push_back(name);
  llvm::sort(names);
  return names;
}

pd::CommandLine pdev::describeTool() {
  pd::CommandLine page(
      "pd-opt", "FILE [passes] [options]",
      "Runs passes on a program, and prints it. It also takes all of "
      "mlir-opt's passes\n"
      "and options. --help-list shows those, and the options of each pass.",
      "pd-opt model.mlir --pdev-import-pipeline \\\n"
      "      --pdev-read-layouts='mesh=d=2 shard=0=d,_' "
      "--pdev-partition-pipeline");
  page.add({"-o", "OUT", "The file to write, in place of standard output."});
  page.add({"--pass-pipeline", "TEXT",
            "The passes, as in builtin.module(pdev-inline,canonicalize)."});
  page.add({"--emit-bytecode", "", "Write bytecode, and not text."});
  page.add(
      {"--mlir-print-ir-after-all", "", "Print the program after each pass."});
  page.add(
      {"--show-passes", "", "List the passes that make up the pipelines."});
  page.add({"--show-stablehlo-ops", "", "List the supported StableHLO ops."});
  page.add({"--show-tensorflow-ops", "", "List the supported TensorFlow ops."});
  for (StringRef name : getOwnOptions())
    if (const PassPipelineInfo *pipeline = PassPipelineInfo::lookup(name))
      page.add(
          {"--" + name.str(), "", pipeline->getPassDescription().str() + '.'});
  return page;
}

void pdev::printPasses(llvm::raw_ostream &os) {
  for (StringRef name : getOwnOptions())
    if (const PassInfo *pass = PassInfo::lookup(name))
      os << "--" << name << "\n    " << pass->getPassDescription() << ".\n";
}
