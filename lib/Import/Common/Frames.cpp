//===- Frames.cpp - Where in Python an op came from -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Common/Frames.h"

using namespace mlir;

SmallVector<FileLineColLoc> pdev::frontend::getUserFrames(Location loc) {
  constexpr StringRef libraries[] = {"tensorflow/python/",
                                     "keras/src/",
                                     "-packages/",
                                     "/pdev/_",
                                     "/lib/python3",
                                     "<frozen ",
                                     "__autograph_generated_file"};
  SmallVector<FileLineColLoc> frames;
  loc->walk([&](Location frame) {
    auto line = dyn_cast<FileLineColRange>(frame);
    if (line && llvm::none_of(libraries, [&](StringRef part) {
          return line.getFilename().strref().contains(part);
        }))
      frames.push_back(FileLineColLoc::get(
          line.getFilename(), line.getStartLine(), line.getStartColumn()));
    return WalkResult::advance();
  });
  return frames;
}
