//===- LayerNames.cpp - The layers that names belong to -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "LayerNames.h"

#include "ParallelDevice/Dialect/Utils/Values.h"

using namespace mlir;
using namespace mlir::pdev;

/// Without a gradient's prefix, and without scopes too deep to be shown.
static StringRef getForwardName(StringRef name) {
  constexpr int maxDepth = 16;
  while (name.consume_front("gradient_tape/"))
    ;
  size_t end = 0;
  for (int depth = 0; depth < maxDepth && end != StringRef::npos; ++depth)
    end = name.find('/', end + 1);
  return name.take_front(end);
}

LayerNames::LayerNames(Operation *root) {
  root->walk([&](Operation *op) {
    for (StringRef scope = getScope(getForwardName(getName(op->getLoc())));
         !scope.empty() && scopes.lookup(scope) != scope;
         scope = getScope(scope)) {
      scopes[scope] = scope;
      for (StringRef end = scope; !(end = end.split('/').second).empty();)
        scopes.try_emplace(end, scope);
    }
  });
}

std::string LayerNames::addWeight(StringRef path) {
  StringRef own = getScope(getForwardName(path));
  auto known = scopes.find(own);
  std::string layer = known == scopes.end() ? own.str() : known->second;
  if (!layer.empty())
    owners.insert(layer);
  for (StringRef scope = layer; !(scope = getScope(scope)).empty();)
    ancestors.insert(scope);
  return layer;
}

std::string LayerNames::find(StringRef name) const {
  StringRef scope = getScope(getForwardName(name));
  // A layer without weights is a scope right inside one that has layers.
  while (!scope.empty() && !owners.contains(scope) &&
         !ancestors.contains(scope) && scope.contains('/') &&
         !ancestors.contains(getScope(scope)))
    scope = getScope(scope);
  return scope.str();
}
