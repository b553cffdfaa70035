//===- LowerRuntimeCalls.cpp - The entry-point convention -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Fields are addressed by their offsets in ProgramABI.h, so the two sides
// cannot drift apart.
//
//===----------------------------------------------------------------------===//

#include "CPU/Globals.h"
#include "ParallelDevice/Codegen/Arena.h"
#include "ParallelDevice/Dialect/Utils/Values.h"
#include "ParallelDevice/Support/GpuABI.h"
#include "ParallelDevice/Support/ProgramABI.h"
#include "PassDetail.h"
#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Conversion/LLVMCommon/Pattern.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/LLVMIR/FunctionCallUtils.h"
#include "llvm/ADT/TypeSwitch.h"

#include "mlir/IR/TypeUtilities.h"
#include <cstddef>

namespace mlir::pdev {
#define GEN_PASS_DEF_LOWERRUNTIMECALLSPASS
#include "ParallelDevice/Codegen/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;

namespace {
class ProgramLowering {
public:
  ProgramLowering(func::FuncOp program, Globals &globals)
      : program(program), globals(globals), converter(program.getContext()),
        b(program.getLoc(), program.getContext()),
        pointerType(b.getType<LLVM::LLVMPointerType>()) {}

  void lowerProgram();
  /// Gives it the signature of `pdev_kernel_t::run`.
  void lowerKernel();

private:
  Value i32(int64_t value) {
    return LLVM::ConstantOp::create(b, b.getI32Type(), value);
  }
  Value i64(int64_t value) {
    return LLVM::ConstantOp::create(b, b.getI64Type(), value);
  }
  Value null() { return LLVM::ZeroOp::create(b, pointerType); }
  Value at(Value pointer, size_t offset);
  Value loadPointer(Value pointer, size_t offset);
  Value allocateOnStack(size_t bytes);
  Value spill(ValueRange values);
  /// `bytes` in the stack slot that all launches pass their inputs in.
  Value getRecord(int64_t bytes);
  Value callPointer(Value function, Value self, Type result,
                    ValueRange operands);
  Value callService(size_t offset, Type result, ValueRange operands);
  Value getGpu() {
    return loadPointer(call, offsetof(pdev_call_t, device_program));
  }
  void callGpu(size_t offset, ValueRange operands);
  /// Leaves the program unless `condition` holds, after running `onFailure`.
  void require(Value condition, function_ref<void()> onFailure = nullptr);
  Value isZero(Value value);

  MemRefDescriptor open(Value memref);
  Value makeMemRef(MemRefType type, Value data, ValueRange sizes);
  SmallVector<Value> getSizes(MemRefType type,
                              function_ref<Value(size_t)> getDynamic);
  Value allocate(MemRefType type, ValueRange dynamicSizes);
  Value readBuffer(MemRefType type, Value buffer);
  Value makeBuffer(Type element, Value data, ValueRange sizes,
                   ValueRange origin = {});
  Value makeBuffer(Value memref, ValueRange origin);

  Value convert(Value value, Type type);
  /// The struct in which a kernel gets its inputs.
  Type getRecordType(ValueRange inputs);
  Value getField(Value pointer, Type record, int32_t index);
  Value getScratch(int64_t offset) {
    return at(scratch ? scratch
                      : loadPointer(call, offsetof(pdev_call_t, arena)),
              offset);
  }

  void lowerAll();
  void forwardAddress(Operation *op);
  Value lower(Operation *op);
  Value lowerLaunch(exec::LaunchOp op);
  Value lowerGpuCall(exec::GpuCallOp op);
  Value lowerGpuRead(exec::GpuReadOp op);
  Value lowerAllocateResult(exec::AllocateResultOp op);
  Value lowerExchange(exec::ExchangeOp op);
  Value lowerSort(exec::SortOp op);
  Value lowerHostCall(exec::HostCallOp op);
  Value lowerPrint(exec::PrintOp op);
  Value lowerSeed();
  void check(Value condition, StringRef message, ValueRange operands = {});

  func::FuncOp program;
  Globals &globals;
  LLVMTypeConverter converter;
  ImplicitLocOpBuilder b;
  Type pointerType;
  Value call, arguments, results;
  /// Null in a program.
  Value scratch;
  LLVM::ConstantOp recordBytes;
  Value record;
  Block *failure = nullptr;
};
} // namespace

//===----------------------------------------------------------------------===//
// Calling the runtime
//===----------------------------------------------------------------------===//

Value ProgramLowering::at(Value pointer, size_t offset) {
  return LLVM::GEPOp::create(b, pointerType, b.getI8Type(), pointer,
                             i64(offset));
}

Value ProgramLowering::loadPointer(Value pointer, size_t offset) {
  return LLVM::LoadOp::create(b, pointerType, at(pointer, offset));
}

Value ProgramLowering::allocateOnStack(size_t bytes) {
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(&program.front());
  return LLVM::AllocaOp::create(b, pointerType, b.getI8Type(), i64(bytes),
                                alignof(int64_t));
}

/// An array of integers of one type.
Value ProgramLowering::spill(ValueRange values) {
  if (values.empty())
    return null();
  size_t stride = getByteWidth(values.front().getType());
  Value array = allocateOnStack(stride * values.size());
  for (auto [index, value] : llvm::enumerate(values))
    LLVM::StoreOp::create(b, value, at(array, index * stride));
  return array;
}

Value ProgramLowering::getRecord(int64_t bytes) {
  if (!record) {
    record = allocateOnStack(0);
    recordBytes = record.getDefiningOp<LLVM::AllocaOp>()
                      .getArraySize()
                      .getDefiningOp<LLVM::ConstantOp>();
  }
  recordBytes.setValueAttr(b.getI64IntegerAttr(
      std::max(bytes, cast<IntegerAttr>(recordBytes.getValue()).getInt())));
  return record;
}

Value ProgramLowering::callService(size_t offset, Type result,
                                   ValueRange operands) {
  Value services = loadPointer(call, offsetof(pdev_call_t, services));
  return callPointer(loadPointer(services, offset), call, result, operands);
}

void ProgramLowering::callGpu(size_t offset, ValueRange operands) {
  Value gpu = getGpu();
  require(isZero(
      callPointer(loadPointer(gpu, offset), gpu, b.getI32Type(), operands)));
}

Value ProgramLowering::callPointer(Value function, Value self, Type result,
                                   ValueRange operands) {
  SmallVector<Value> all = {function, self};
  llvm::append_range(all, operands);
  auto type = LLVM::LLVMFunctionType::get(
      result ? result : b.getType<LLVM::LLVMVoidType>(),
      llvm::to_vector(ValueRange(all).drop_front().getTypes()));
  return LLVM::CallOp::create(b, type, all).getResult();
}

void ProgramLowering::require(Value condition, function_ref<void()> onFailure) {
  Block *current = b.getInsertionBlock(), *target = failure;
  Block *rest = current->splitBlock(b.getInsertionPoint());
  if (onFailure) {
    target = b.createBlock(failure);
    onFailure();
    LLVM::BrOp::create(b, failure);
  }
  b.setInsertionPointToEnd(current);
  LLVM::CondBrOp::create(b, condition, rest, ValueRange(), target, ValueRange(),
                         std::pair(1U << 20, 1U));
  b.setInsertionPointToStart(rest);
}

Value ProgramLowering::isZero(Value value) {
  return LLVM::ICmpOp::create(b, LLVM::ICmpPredicate::eq, value, i32(0));
}

//===----------------------------------------------------------------------===//
// Memrefs and buffers
//===----------------------------------------------------------------------===//

Value ProgramLowering::convert(Value value, Type type) {
  return value.getType() == type
             ? value
             : UnrealizedConversionCastOp::create(b, type, value).getResult(0);
}

MemRefDescriptor ProgramLowering::open(Value memref) {
  return MemRefDescriptor(
      convert(memref, converter.convertType(memref.getType())));
}

Value ProgramLowering::makeMemRef(MemRefType type, Value data,
                                  ValueRange sizes) {
  Location loc = b.getLoc();
  auto descriptor =
      MemRefDescriptor::poison(b, loc, converter.convertType(type));
  descriptor.setAllocatedPtr(b, loc, data);
  descriptor.setAlignedPtr(b, loc, data);
  descriptor.setConstantOffset(b, loc, 0);
  Value stride = i64(1);
  for (size_t dim : llvm::reverse(llvm::seq(sizes.size()))) {
    descriptor.setSize(b, loc, dim, sizes[dim]);
    descriptor.setStride(b, loc, dim, stride);
    stride = LLVM::MulOp::create(b, stride, sizes[dim]);
  }
  return convert(descriptor, type);
}

SmallVector<Value>
ProgramLowering::getSizes(MemRefType type,
                          function_ref<Value(size_t)> getDynamic) {
  SmallVector<Value> sizes;
  for (auto [dim, size] : llvm::enumerate(type.getShape()))
    sizes.push_back(ShapedType::isDynamic(size) ? getDynamic(dim) : i64(size));
  return sizes;
}

Value ProgramLowering::allocate(MemRefType type, ValueRange dynamicSizes) {
  SmallVector<Value> sizes = getSizes(type, [&](size_t dim) {
    return arith::IndexCastOp::create(
        b, b.getI64Type(), dynamicSizes[type.getDynamicDimIndex(dim)]);
  });
  // The product saturates, so that a size that overflows fails to allocate.
  Value bytes = i64(getByteWidth(type.getElementType()));
  for (Value size : sizes) {
    auto product = arith::MulUIExtendedOp::create(b, bytes, size);
    Value fits = LLVM::ICmpOp::create(b, LLVM::ICmpPredicate::eq,
                                      product.getHigh(), i64(0));
    bytes = LLVM::SelectOp::create(b, fits, product.getLow(), i64(INT64_MAX));
  }
  Value data = callService(offsetof(pdev_services_t, allocate), pointerType,
                           {bytes, globals.getLocation(b)});
  require(LLVM::ICmpOp::create(b, LLVM::ICmpPredicate::ne, data, null()));
  return makeMemRef(type, data, sizes);
}

Value ProgramLowering::readBuffer(MemRefType type, Value buffer) {
  SmallVector<Value> sizes = getSizes(type, [&](size_t dim) {
    Value dims = loadPointer(buffer, offsetof(pdev_buffer_t, dims));
    return LLVM::LoadOp::create(b, b.getI64Type(),
                                at(dims, dim * sizeof(int64_t)));
  });
  return makeMemRef(type, loadPointer(buffer, offsetof(pdev_buffer_t, data)),
                    sizes);
}

Value ProgramLowering::makeBuffer(Type element, Value data, ValueRange sizes,
                                  ValueRange origin) {
  SmallVector<Value> dims = sizes;
  for (Value offset : origin)
    dims.push_back(arith::IndexCastOp::create(b, b.getI64Type(), offset));
  Value buffer = allocateOnStack(sizeof(pdev_buffer_t));
  auto set = [&](size_t offset, Value value) {
    LLVM::StoreOp::create(b, value, at(buffer, offset));
  };
  set(offsetof(pdev_buffer_t, data), data);
  set(offsetof(pdev_buffer_t, dims), spill(dims));
  set(offsetof(pdev_buffer_t, rank), i32(sizes.size()));
  set(offsetof(pdev_buffer_t, element_type),
      i32(static_cast<int>(*getRuntimeElementType(element))));
  return buffer;
}

Value ProgramLowering::makeBuffer(Value memref, ValueRange origin) {
  if (!memref)
    return null();
  auto type = cast<MemRefType>(memref.getType());
  MemRefDescriptor descriptor = open(memref);
  Value data = descriptor.bufferPtr(b, b.getLoc(), converter, type);
  return makeBuffer(
      type.getElementType(), data,
      getSizes(type,
               [&](size_t dim) { return descriptor.size(b, b.getLoc(), dim); }),
      origin);
}

//===----------------------------------------------------------------------===//
// Ops
//===----------------------------------------------------------------------===//

Value ProgramLowering::lowerAllocateResult(exec::AllocateResultOp op) {
  Value memref = allocate(op.getType(), op.getDynamicSizes());
  MemRefDescriptor descriptor = open(memref);
  Value buffer = at(results, op.getIndex() * sizeof(pdev_buffer_t));
  LLVM::StoreOp::create(b, descriptor.alignedPtr(b, b.getLoc()),
                        at(buffer, offsetof(pdev_buffer_t, data)));
  Value dims = loadPointer(buffer, offsetof(pdev_buffer_t, dims));
  for (int64_t dim : llvm::seq(op.getType().getRank()))
    LLVM::StoreOp::create(b, descriptor.size(b, b.getLoc(), dim),
                          at(dims, dim * sizeof(int64_t)));
  return memref;
}

Value ProgramLowering::lowerExchange(exec::ExchangeOp op) {
  ValueRange origins = op.getOrigins();
  Value input =
      makeBuffer(op.getInput(), origins.take_front(origins.size() / 2));
  Value output =
      makeBuffer(op.getOutput(), origins.drop_front(origins.size() / 2));
  MemRefType type;
  if (op.getAllocated()) {
    type = op.getAllocated().getType();
    Value data = null();
    output = makeBuffer(type.getElementType(), data,
                        getSizes(type, [&](size_t) { return i64(-1); }));
  }
  require(isZero(callService(
      offsetof(pdev_services_t, exchange), b.getI32Type(),
      {globals.getExchange(b, op), spill(op.getKeys()), input, output})));
  return type ? readBuffer(type, output) : Value();
}

Value ProgramLowering::lowerSort(exec::SortOp op) {
  SmallVector<Value> operands = {spill(
      {i32(op.getAxis()), i32(op.getDescending()), i32(op.getIsUnsigned())})};
  for (Value buffer : op->getOperands())
    operands.push_back(makeBuffer(buffer, {}));
  operands.push_back(globals.getLocation(b));
  require(isZero(
      callService(offsetof(pdev_services_t, sort), b.getI32Type(), operands)));
  return {};
}

Value ProgramLowering::lowerHostCall(exec::HostCallOp op) {
  Value buffers = allocateOnStack(op.getNumOperands() * sizeof(void *));
  for (auto [index, value] : llvm::enumerate(op.getOperands()))
    LLVM::StoreOp::create(b, makeBuffer(value, {}),
                          at(buffers, index * sizeof(void *)));
  require(isZero(
      callService(offsetof(pdev_services_t, call_host), b.getI32Type(),
                  {i64(op.getId()), buffers, i32(op.getInputs().size()),
                   i32(op.getOutputs().size()), globals.getLocation(b)})));
  return {};
}

Value ProgramLowering::lowerPrint(exec::PrintOp op) {
  Value buffers = allocateOnStack(op.getValues().size() * sizeof(void *)),
        texts = allocateOnStack(op.getText().size() * sizeof(void *));
  for (auto [index, value] : llvm::enumerate(op.getValues())) {
    Value buffer = makeBuffer(value, {});
    if (auto type = dyn_cast<IntegerType>(getElementTypeOrSelf(value));
        type && llvm::is_contained(op.getIsUnsigned(), index))
      if (std::optional<pd::ElementType> own = getRuntimeElementType(
              b.getIntegerType(type.getWidth(), /*isSigned=*/false)))
        LLVM::StoreOp::create(
            b, i32(static_cast<int>(*own)),
            at(buffer, offsetof(pdev_buffer_t, element_type)));
    LLVM::StoreOp::create(b, buffer, at(buffers, index * sizeof(void *)));
  }
  for (auto [index, text] :
       llvm::enumerate(op.getText().getAsValueRange<StringAttr>()))
    LLVM::StoreOp::create(b, globals.getString(b, text),
                          at(texts, index * sizeof(void *)));
  require(isZero(callService(offsetof(pdev_services_t, print), b.getI32Type(),
                             {texts, buffers, i32(op.getValues().size()),
                              i64(op.getEdge()), i32(op.getToStdout()),
                              globals.getLocation(b)})));
  return {};
}

Type ProgramLowering::getRecordType(ValueRange inputs) {
  return LLVM::LLVMStructType::getLiteral(
      b.getContext(), llvm::map_to_vector(inputs, [&](Value input) {
        return converter.convertType(input.getType());
      }));
}

Value ProgramLowering::getField(Value pointer, Type record, int32_t index) {
  return LLVM::GEPOp::create(b, pointerType, record, pointer,
                             ArrayRef<LLVM::GEPArg>{0, index});
}

Value ProgramLowering::lowerLaunch(exec::LaunchOp op) {
  int64_t bytes = 0;
  Type type = getRecordType(op.getInputs());
  for (auto [index, input] : llvm::enumerate(op.getInputs())) {
    Value value = convert(input, converter.convertType(input.getType()));
    LLVM::StoreOp::create(b, value, getField(getRecord(0), type, index));
    // A field may be aligned to its own size, as an i128 is.
    size_t size = std::max<size_t>(
        llvm::PowerOf2Ceil(DataLayout().getTypeSize(value.getType())),
        sizeof(int64_t));
    bytes = llvm::alignTo(bytes, size) + size;
  }
  return callService(op.getDeals() ? offsetof(pdev_services_t, deal)
                                   : offsetof(pdev_services_t, launch),
                     nullptr,
                     {globals.getKernel(b, op), getRecord(bytes),
                      getScratch(op.getScratchOffset()),
                      convert(op.getCount(), b.getI64Type()),
                      convert(op.getWork(), b.getI64Type())});
}

Value ProgramLowering::lowerGpuCall(exec::GpuCallOp op) {
  SmallVector<Value> operands;
  for (Value input : op.getInputs()) {
    Value value = convert(input, converter.convertType(input.getType()));
    if (auto type = dyn_cast<MemRefType>(input.getType()))
      MemRefDescriptor::unpack(b, b.getLoc(), value, type, operands);
    else
      operands.push_back(value);
  }
  Value words = getRecord(operands.size() * sizeof(uint64_t));
  for (auto [index, operand] : llvm::enumerate(operands)) {
    // The device compares whole words to recognise a call.
    Value word = at(words, index * sizeof(uint64_t));
    LLVM::StoreOp::create(b, i64(0), word);
    LLVM::StoreOp::create(b, operand, word);
  }
  callGpu(offsetof(pdev_gpu_t, launch),
          {globals.getGpuKernel(b, op, operands.size()), words,
           convert(op.getBlocks(), b.getI64Type())});
  return {};
}

Value ProgramLowering::lowerGpuRead(exec::GpuReadOp op) {
  auto indices = llvm::map_to_vector(op.getIndices(), [&](Value index) {
    return convert(index, b.getI64Type());
  });
  Value from = LLVM::getStridedElementPtr(b, b.getLoc(), converter,
                                          op.getMemref().getType(),
                                          open(op.getMemref()), indices);
  int64_t bytes = getByteWidth(op.getType());
  Value to = getRecord(bytes);
  callGpu(offsetof(pdev_gpu_t, read), {to, from, i64(bytes)});
  return convert(
      LLVM::LoadOp::create(b, converter.convertType(op.getType()), to),
      op.getType());
}

Value ProgramLowering::lowerSeed() {
  Value bits = allocateOnStack(sizeof(int64_t));
  FailureOr<LLVM::LLVMFuncOp> fill =
      LLVM::lookupOrCreateFn(b, program->getParentOp(), "getentropy",
                             {pointerType, b.getI64Type()}, b.getI32Type());
  Value status =
      LLVM::CallOp::create(b, *fill, ValueRange{bits, i64(sizeof(int64_t))})
          .getResult();
  check(isZero(status), "the system gives no random numbers");
  return LLVM::LoadOp::create(b, b.getI64Type(), bits);
}

void ProgramLowering::check(Value condition, StringRef message,
                            ValueRange operands) {
  require(condition, [&] {
    auto values = llvm::map_to_vector(operands, [&](Value value) {
      return convertScalarToDtype(
          b, b.getLoc(), value, b.getI64Type(),
          /*isUnsignedCast=*/value.getType().isInteger(1));
    });
    callService(offsetof(pdev_services_t, fail), nullptr,
                {globals.getString(b, addName(message, b.getLoc())),
                 globals.getLocation(b), spill(values), i32(values.size())});
  });
}

/// Returns the op's result, if it has one.
Value ProgramLowering::lower(Operation *op) {
  return llvm::TypeSwitch<Operation *, Value>(op)
      .Case([&](exec::ArgumentOp op) {
        return readBuffer(op.getType(),
                          at(arguments, op.getIndex() * sizeof(pdev_buffer_t)));
      })
      .Case([&](exec::ResultOp op) {
        return readBuffer(op.getType(),
                          at(results, op.getIndex() * sizeof(pdev_buffer_t)));
      })
      .Case<exec::ArenaOp, exec::ScratchOp>([&](auto op) {
        return makeMemRef(op.getType(), getScratch(op.getOffset()),
                          getSizes(op.getType(), nullptr));
      })
      .Case([&](exec::LaunchOp op) { return lowerLaunch(op); })
      .Case([&](exec::GpuCallOp op) { return lowerGpuCall(op); })
      .Case([&](exec::GpuReadOp op) { return lowerGpuRead(op); })
      .Case([&](exec::GpuConstantOp op) {
        Value start = loadPointer(getGpu(), offsetof(pdev_gpu_t, constants));
        return makeMemRef(op.getType(), at(start, op.getOffset()),
                          getSizes(op.getType(), nullptr));
      })
      .Case([&](exec::GpuSiteOp op) {
        return LLVM::PtrToIntOp::create(b, b.getI64Type(),
                                        globals.getString(b, op.getText()));
      })
      .Case([&](exec::AllocateResultOp op) { return lowerAllocateResult(op); })
      .Case([&](exec::ExchangeOp op) { return lowerExchange(op); })
      .Case([&](exec::SortOp op) { return lowerSort(op); })
      .Case([&](exec::HostCallOp op) { return lowerHostCall(op); })
      .Case([&](exec::PrintOp op) { return lowerPrint(op); })
      .Case([&](exec::DeviceIndexOp) {
        Value index = LLVM::LoadOp::create(
            b, b.getI64Type(), at(call, offsetof(pdev_call_t, device_index)));
        return arith::IndexCastOp::create(b, b.getIndexType(), index);
      })
      .Case([&](exec::PollOp) {
        auto flag = LLVM::LoadOp::create(
            b, b.getI32Type(),
            loadPointer(call, offsetof(pdev_call_t, cancelled)),
            alignof(int32_t));
        flag.setOrdering(LLVM::AtomicOrdering::monotonic);
        require(isZero(flag));
        return Value();
      })
      .Case([&](exec::CommitOp) {
        require(isZero(callService(offsetof(pdev_services_t, commit),
                                   b.getI32Type(), {})));
        return Value();
      })
      .Case([&](memref::AllocOp op) {
        return allocate(op.getType(), op.getDynamicSizes());
      })
      .Case([&](memref::DeallocOp op) {
        return callService(offsetof(pdev_services_t, deallocate), nullptr,
                           open(op.getMemref()).allocatedPtr(b, b.getLoc()));
      })
      .Case([&](MarkOp op) {
        return callService(offsetof(pdev_services_t, mark), nullptr,
                           {globals.getString(b, op.getLabel()),
                            arith::IndexCastOp::create(b, b.getI64Type(),
                                                       op.getMicrobatch())});
      })
      .Case([&](SeedOp) { return lowerSeed(); })
      .Case([&](CheckOp op) {
        check(op.getCondition(), op.getMessage(), op.getValues());
        return Value();
      });
}

/// Most buffers are used only for their addresses, and so need no descriptor.
/// LLVM would remove those, but they would be most of a large program's code.
void ProgramLowering::forwardAddress(Operation *op) {
  auto getData = [&](Value buffers, int64_t index) {
    return loadPointer(buffers, index * sizeof(pdev_buffer_t) +
                                    offsetof(pdev_buffer_t, data));
  };
  Value data;
  for (Operation *user : llvm::make_early_inc_range(op->getUsers())) {
    if (!isa<memref::ExtractAlignedPointerAsIndexOp>(user))
      continue;
    if (!data)
      data = llvm::TypeSwitch<Operation *, Value>(op)
                 .Case([&](exec::ArgumentOp op) {
                   return getData(arguments, op.getIndex());
                 })
                 .Case([&](exec::ResultOp op) {
                   return getData(results, op.getIndex());
                 })
                 .Case<exec::ArenaOp, exec::ScratchOp>(
                     [&](auto op) { return getScratch(op.getOffset()); });
    // As KernelBuilder writes it: through an index and an integer.
    for (Operation *integer : llvm::make_early_inc_range(user->getUsers())) {
      if (!isa<CastOpInterface>(integer) ||
          !integer->getResult(0).getType().isInteger(64))
        continue;
      for (Operation *pointer : llvm::make_early_inc_range(integer->getUsers()))
        if (isa<LLVM::IntToPtrOp>(pointer))
          IRRewriter(pointer).replaceOp(pointer, data);
      if (integer->use_empty())
        integer->erase();
    }
    if (user->use_empty())
      user->erase();
  }
}

void ProgramLowering::lowerAll() {
  SmallVector<Operation *> ops;
  program.walk([&](Operation *op) {
    if (isa<exec::ExecDialect>(op->getDialect()) ||
        isa<CheckOp, MarkOp, SeedOp, memref::AllocOp, memref::DeallocOp>(op))
      ops.push_back(op);
  });
  // Going backwards, each split of a block moves only a few ops.
  for (Operation *op : llvm::reverse(ops)) {
    b.setInsertionPoint(op);
    b.setLoc(op->getLoc());
    bool isBuffer =
        isa<exec::ArenaOp, exec::ArgumentOp, exec::ResultOp, exec::ScratchOp>(
            op);
    if (isBuffer)
      forwardAddress(op);
    if (Value result = isBuffer && op->use_empty() ? Value() : lower(op))
      op->getResult(0).replaceAllUsesWith(result);
    op->erase();
  }
}

void ProgramLowering::lowerKernel() {
  Block &entry = program.front();
  unsigned count = entry.getNumArguments();
  call = entry.addArgument(pointerType, program.getLoc());
  Value operands = entry.addArgument(pointerType, program.getLoc());
  scratch = entry.addArgument(pointerType, program.getLoc());
  for (unsigned bound : {0, 1})
    entry.getArgument(bound).replaceAllUsesWith(
        entry.addArgument(b.getIndexType(), program.getLoc()));
  b.setInsertionPointToStart(&entry);
  ValueRange inputs = entry.getArguments().take_front(count).drop_front(2);
  Type record = getRecordType(inputs);
  for (auto [index, input] : llvm::enumerate(inputs)) {
    Value value =
        LLVM::LoadOp::create(b, converter.convertType(input.getType()),
                             getField(operands, record, index));
    Value(input).replaceAllUsesWith(convert(value, input.getType()));
  }
  entry.eraseArguments(0, count);
  program.setType(b.getFunctionType(entry.getArgumentTypes(), {}));
  lowerAll();
}

void ProgramLowering::lowerProgram() {
  program.walk([&](func::ReturnOp op) {
    b.setInsertionPoint(op);
    op->setOperands(i32(0));
  });
  for (Value *argument : {&call, &arguments, &results})
    *argument = program.front().addArgument(pointerType, program.getLoc());
  program.setType(
      b.getFunctionType(program.front().getArgumentTypes(), b.getI32Type()));
  failure = b.createBlock(&program.getBody(), program.getBody().end());
  func::ReturnOp::create(b, i32(1));

  lowerAll();
  if (failure->hasNoPredecessors())
    failure->erase();
}

namespace {
struct LowerRuntimeCalls
    : pdev::impl::LowerRuntimeCallsPassBase<LowerRuntimeCalls> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    Globals globals(module);
    DenseSet<StringRef> kernels;
    module.walk([&](exec::LaunchOp op) { kernels.insert(op.getKernel()); });
    for (auto program : module.getOps<func::FuncOp>()) {
      if (kernels.contains(program.getName()))
        ProgramLowering(program, globals).lowerKernel();
      if (!program.isPublic())
        continue;
      if (program.getNumArguments() != 0 || program.getNumResults() != 0) {
        program.emitError("run pdev-bind-buffers first");
        return signalPassFailure();
      }
      ProgramLowering(program, globals).lowerProgram();
    }
  }
};
} // namespace
