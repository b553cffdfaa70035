//===- EmitKernels.cpp - Linalg ops to launched functions -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "CPU/Matmul/Attention.h"
#include "CPU/Matmul/Matmul.h"
#include "CPU/VectorLoops.h"
#include "Kernels/NestKey.h"
#include "ParallelDevice/Codegen/Arena.h"
#include "ParallelDevice/Dialect/Utils/FunctionUniquer.h"
#include "ParallelDevice/Support/ProgramABI.h"
#include "PassDetail.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <map>

namespace mlir::pdev {
#define GEN_PASS_DEF_EMITKERNELSPASS
#include "ParallelDevice/Codegen/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;

/// In cycles: below the first, a kernel is not worth dividing among threads;
/// above the second, a cancelled call should not have to wait for the next
/// kernel too.
constexpr int64_t smallWork = 40'000, largeWork = 1 << 18;

namespace {
/// The body of a function that runs the units from its first argument up to its
/// second.
struct Kernel {
  explicit Kernel(Location loc) : b(loc, loc.getContext()) {
    code->addArguments({b.getIndexType(), b.getIndexType()}, {loc, loc});
    b.setInsertionPointToEnd(code.get());
  }

  std::unique_ptr<Block> code = std::make_unique<Block>();
  KernelBuilder b;
  StringRef name;
  Value count, work;
  int64_t scratchBytes = 0;
  bool launches = false, deals = false;
};

/// How to launch a kernel again, for a nest with the same key.
struct KnownKernel {
  FlatSymbolRefAttr function;
  /// By operand of the launch: its place among the key's inputs.
  SmallVector<size_t> inputs;
  StringRef name;
  int64_t count, scratchBytes;
  bool deals;
};

class Emitter {
public:
  Emitter(ModuleOp module, const CpuTarget &target)
      : target(target), symbols(module) {}

  /// Kernels run one at a time, so they share the memory from `scratchOffset`
  /// on. Returns the end of what they use.
  FailureOr<int64_t> emit(Block &block, int64_t scratchOffset);

  unsigned numMatmuls = 0, numVectorised = 0, numScalar = 0, numReused = 0;

private:
  FailureOr<int64_t> emit(const KernelOps &ops, int64_t scratchOffset);
  template <typename Plan, typename OpTy>
  FailureOr<int64_t> emitFused(OpTy op, StringRef name, int64_t scratchOffset);
  /// Launches the kernel of an equal nest, or else one whose code `build`
  /// emits. That returns the bytes of scratch memory that the code needs.
  int64_t launchNest(KernelBuilder &caller, const LoopNest &nest,
                     StringRef name, Value work, int64_t scratchOffset,
                     function_ref<int64_t(KernelBuilder &, WorkShare &)> build);
  FailureOr<int64_t> emitTileLoop(scf::ParallelOp loop, int64_t scratchOffset);
  exec::LaunchOp launch(KernelBuilder &caller, Kernel &kernel,
                        int64_t scratchOffset);
  void pollAfter(KernelBuilder &caller, exec::LaunchOp launch) const;
  void remember(const NestKey &key, exec::LaunchOp launch);

  const CpuTarget &target;
  SymbolTable symbols;
  FunctionUniquer kernels{symbols, OperationEquivalence::IgnoreLocations};
  TileKernels tiles{symbols, target};
  std::map<std::vector<uintptr_t>, KnownKernel> known;
  bool isInTileLoop = false;
};
} // namespace

/// Small functions keep LLVM's time linear, and the layers of a model share
/// them.
exec::LaunchOp Emitter::launch(KernelBuilder &caller, Kernel &kernel,
                               int64_t scratchOffset) {
  func::ReturnOp::create(kernel.b);
  auto function = func::FuncOp::create(caller.getLoc(), "kernel",
                                       caller.getFunctionType({}, {}));
  function.setPrivate();
  Block *body = kernel.code.release();
  function.getBody().push_back(body);
  eraseUnusedOps(*body);

  auto inside = OpBuilder::atBlockBegin(body);
  IRMapping imported;
  SmallVector<Value> operands;
  body->walk([&](Operation *op) {
    for (OpOperand &use : op->getOpOperands()) {
      Value value = use.get();
      if (function.getBody().isAncestor(value.getParentRegion()))
        continue;
      if (!imported.contains(value) && matchPattern(value, m_Constant())) {
        inside.clone(*value.getDefiningOp(), imported);
      } else if (!imported.contains(value)) {
        imported.map(value, body->addArgument(value.getType(), value.getLoc()));
        operands.push_back(value);
      }
      use.set(imported.lookup(value));
    }
  });
  function.setType(caller.getFunctionType(body->getArgumentTypes(), {}));
  auto op = exec::LaunchOp::create(
      caller, kernels.insert(function).getName(), operands, kernel.count,
      kernel.work, kernel.name, scratchOffset, kernel.scratchBytes,
      kernel.launches, kernel.deals);
  pollAfter(caller, op);
  return op;
}

void Emitter::pollAfter(KernelBuilder &caller, exec::LaunchOp launch) const {
  if (!isInTileLoop &&
      (launch.getLaunches() ||
       getConstantIntValue(launch.getWork()).value_or(largeWork) >= largeWork))
    exec::PollOp::create(caller);
}

void Emitter::remember(const NestKey &key, exec::LaunchOp launch) {
  std::optional<int64_t> count = getConstantIntValue(launch.getCount());
  auto inputs =
      llvm::map_to_vector(launch.getInputs(), [&](Value input) -> size_t {
        return llvm::find(key.inputs, input) - key.inputs.begin();
      });
  if (count && !llvm::is_contained(inputs, key.inputs.size()))
    known[key.words] = {launch.getKernelAttr(),
                        inputs,
                        launch.getLabel(),
                        *count,
                        static_cast<int64_t>(launch.getScratchBytes()),
                        launch.getDeals()};
}

/// In cycles, roughly.
static Value estimateWork(KernelBuilder &b, const LoopNest &nest,
                          const CpuTarget &target) {
  constexpr int64_t libraryCost = 16;
  int64_t instructions = 2 * std::ssize(nest.operands);
  for (Operation &op : nest.body->without_terminator())
    instructions += isa<math::MathDialect>(op.getDialect()) ? libraryCost : 1;
  return b.div(b.mul(countIterations(b, nest.loops), b.index(instructions)),
               b.index(2 * target.getLanes(b.getF32Type())));
}

static StringRef getName(linalg::LinalgOp op) {
  if (op.getNumReductionLoops() > 0)
    return "reduction";
  return getFillValue(op)                         ? "fill"
         : llvm::hasSingleElement(*op.getBlock()) ? "copy"
                                                  : "elementwise";
}

/// Only the program itself can reach the runtime, or return a status.
static bool needsRuntime(Block &body) {
  return body
      .walk([](Operation *op) {
        return isa<CheckOp, SeedOp, memref::AllocOp>(op) ||
                       isa<exec::ExecDialect>(op->getDialect())
                   ? WalkResult::interrupt()
                   : WalkResult::advance();
      })
      .wasInterrupted();
}

int64_t
Emitter::launchNest(KernelBuilder &caller, const LoopNest &nest, StringRef name,
                    Value work, int64_t scratchOffset,
                    function_ref<int64_t(KernelBuilder &, WorkShare &)> build) {
  std::optional<NestKey> key = NestKey::get(nest);
  if (auto found = key ? known.find(key->words) : known.end();
      found != known.end()) {
    ++numReused;
    const KnownKernel &same = found->second;
    auto operands = llvm::map_to_vector(
        same.inputs, [&](size_t index) { return key->inputs[index]; });
    pollAfter(caller,
              exec::LaunchOp::create(caller, same.function.getValue(), operands,
                                     caller.index(same.count), work, same.name,
                                     scratchOffset, same.scratchBytes,
                                     /*launches=*/false, same.deals));
    return scratchOffset + same.scratchBytes;
  }

  Kernel kernel(caller.getLoc());
  bool isSmall = getConstantIntValue(work).value_or(largeWork) < smallWork;
  WorkShare share(caller, isSmall ? Value() : kernel.code->getArgument(0),
                  kernel.code->getArgument(1));
  kernel.scratchBytes = build(kernel.b, share);
  kernel.name = name;
  kernel.count = share.getCount();
  kernel.work = work;
  kernel.deals = share.allowsPieces;
  exec::LaunchOp launched = launch(caller, kernel, scratchOffset);
  if (key)
    remember(*key, launched);
  return scratchOffset + kernel.scratchBytes;
}

template <typename Plan, typename OpTy>
FailureOr<int64_t> Emitter::emitFused(OpTy op, StringRef name,
                                      int64_t scratchOffset) {
  KernelBuilder caller(op.getLoc(), op);
  FailureOr<Plan> plan = Plan::get(caller, op);
  if (failed(plan))
    return op.emitOpError("has operands that no kernel can read");
  return launchNest(caller, plan->nest, name,
                    plan->estimateWork(caller, target), scratchOffset,
                    [&](KernelBuilder &b, WorkShare &share) {
                      ++numMatmuls;
                      return plan->emit(b, share, tiles, target);
                    });
}

FailureOr<int64_t> Emitter::emit(const KernelOps &ops, int64_t scratchOffset) {
  Operation *main = ops.getMain();
  if (!cast<DestinationStyleOpInterface>(main).hasPureBufferSemantics())
    return main->emitOpError("must be bufferized before it becomes a kernel");
  for (auto [loop, size] : llvm::enumerate(
           cast<IndexingMapOpInterface>(main).getStaticLoopRanges()))
    if (size == 0 &&
        (!ops.fused || !cast<exec::FusedOp>(main).isReduction(loop)))
      return scratchOffset;
  if (auto op = dyn_cast<exec::ContractOp>(main))
    return emitFused<Matmul>(op, "product", scratchOffset);
  if (auto op = dyn_cast<exec::AttentionOp>(main))
    return emitFused<Attention>(op, "attention", scratchOffset);

  KernelBuilder caller(main->getLoc(), ops.getOps().back());
  FailureOr<LoopNest> nest = LoopNest::get(caller, ops);
  if (failed(nest)) {
    if (failed(ops.lowerToLoops()))
      return failure();
    ++numScalar;
    return scratchOffset;
  }
  auto build = [&](KernelBuilder &b, WorkShare &share) {
    ++(emitVectorLoops(b, *nest, share, target) ? numVectorised : numScalar);
    return 0;
  };
  Value work = estimateWork(caller, *nest, target);
  if (!nest->loops.empty() && !needsRuntime(*nest->body))
    return launchNest(caller, *nest, getName(ops.main), work, scratchOffset,
                      build);
  WorkShare all(caller, {}, {});
  build(caller, all);
  if (getConstantIntValue(work).value_or(largeWork) >= largeWork)
    exec::PollOp::create(caller);
  return scratchOffset;
}

/// In cycles, for all iterations of a tile loop whose kernels are launches
/// already.
static int64_t sumWork(Operation *op) {
  if (auto launch = dyn_cast<exec::LaunchOp>(op))
    return getConstantIntValue(launch.getWork()).value_or(0);
  auto loop = dyn_cast<scf::ParallelOp>(op);
  if (!loop)
    return 0;
  int64_t work = 0;
  for (Operation &nested : *loop.getBody())
    work += sumWork(&nested);
  for (Value bound : loop.getUpperBound())
    work *= getConstantIntValue(bound).value_or(1);
  return work;
}

FailureOr<int64_t> Emitter::emitTileLoop(scf::ParallelOp loop,
                                         int64_t scratchOffset) {
  int64_t localBytes = 0;
  loop.walk([&](exec::ScratchOp op) {
    localBytes = std::max<int64_t>(
        localBytes, op.getOffset() + getBufferBytes(op.getType()));
  });
  isInTileLoop = true;
  FailureOr<int64_t> bytes = emit(*loop.getBody(), localBytes);
  isInTileLoop = false;
  if (failed(bytes))
    return failure();

  KernelBuilder caller(loop.getLoc(), loop);
  SmallVector<LoopNest::Loop> loops;
  for (Value bound : loop.getUpperBound())
    loops.push_back({bound});
  Kernel kernel(loop.getLoc());
  kernel.name = "tiles";
  kernel.count = countIterations(caller, loops);
  kernel.work = caller.index(sumWork(loop));
  kernel.scratchBytes = *bytes;
  kernel.launches = true;
  kernel.b.loop(kernel.code->getArgument(0), kernel.code->getArgument(1), 1,
                [&](Value tile) {
                  for (auto [variable, position] :
                       llvm::zip_equal(loop.getInductionVars(),
                                       delinearize(kernel.b, loops, tile)))
                    variable.replaceAllUsesWith(position);
                  Block::OpListType &ops = loop.getBody()->getOperations();
                  kernel.b.getInsertionBlock()->getOperations().splice(
                      kernel.b.getInsertionPoint(), ops, ops.begin(),
                      std::prev(ops.end()));
                });
  launch(caller, kernel, scratchOffset);
  loop.erase();
  return scratchOffset + *bytes;
}

FailureOr<int64_t> Emitter::emit(Block &block, int64_t scratchOffset) {
  int64_t end = scratchOffset;
  auto add = [&](FailureOr<int64_t> used) {
    end = std::max(end, used.value_or(0));
    return succeeded(used);
  };
  std::vector<KernelOps> all = KernelOps::findAll(block);
  for (Operation &op : llvm::make_early_inc_range(block)) {
    if (!isInTileLoop && isTileLoop(&op)) {
      if (!add(emitTileLoop(cast<scf::ParallelOp>(op), scratchOffset)))
        return failure();
      continue;
    }
    if (!isInTileLoop && isa<exec::ScratchOp>(op))
      return op.emitOpError("must be inside a tile loop");
    for (Region &region : op.getRegions())
      for (Block &nested : region)
        if (!add(emit(nested, scratchOffset)))
          return failure();
  }
  for (const KernelOps &ops : all) {
    if (!add(emit(ops, scratchOffset)))
      return failure();
    for (Operation *op : ops.getOps())
      op->erase();
  }
  return end;
}

namespace {
struct EmitKernels : pdev::impl::EmitKernelsPassBase<EmitKernels> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<CpuTarget> target = CpuTarget::get(targetCpu, &getContext());
    if (failed(target))
      return signalPassFailure();
    Emitter emitter(getOperation(), *target);
    for (func::FuncOp program :
         llvm::to_vector(getOperation().getOps<func::FuncOp>())) {
      convertCopiesToLinalg(program);
      program.walk([](exec::OverwriteOp op) {
        IRRewriter(op).replaceOp(op, op.getValue());
      });
      int64_t buffers = getArenaBytes(program);
      for (Block &block : program) {
        FailureOr<int64_t> end = emitter.emit(block, buffers);
        if (failed(end))
          return signalPassFailure();
        if (*end > buffers)
          reserveArenaBytes(program, *end);
      }
    }
    numMatmuls += emitter.numMatmuls;
    numVectorised += emitter.numVectorised;
    numScalar += emitter.numScalar;
    numReused += emitter.numReused;
  }
};
} // namespace
