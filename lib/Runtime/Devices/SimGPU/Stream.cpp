//===- Stream.cpp - Work that waits until it is waited for ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Devices/SimGPU/Stream.h"

#include <thread>

using namespace pd;
using namespace pd::runtime;
using namespace pd::runtime::sim;

static thread_local int captureCount;

void sim::checkNotCapturing() {
  if (captureCount > 0)
    throw Fault{cuda::captureUnsupported,
                "this is not allowed while a graph is captured"};
}

std::string &sim::getLastMessage() {
  static thread_local std::string message;
  return message;
}

Stream &Stream::get(cuda::Pointer handle) {
  if (!handle)
    throw Fault{cuda::invalidValue, "the simulator has no default stream"};
  Stream &stream = **static_cast<Handle *>(handle);
  if (stream.device != getCurrentDevice())
    throw Fault{cuda::invalidContext,
                "the stream is not of the current context"};
  return stream;
}

void Stream::push(Work work) {
  // A real queue is finite too.
  constexpr uint64_t maxQueued = 1 << 14;
  {
    std::lock_guard lock(mutex);
    if (capture && !capture->empty() && happens(Mishap::Capture)) {
      isCaptureSpoiled = true;
      throw Fault{cuda::captureInvalidated, "the capture has been invalidated"};
    }
    if (capture)
      return capture->push_back(std::move(work));
    queue.push_back(std::move(work));
    ++pushedCount;
  }
  if (uint64_t done = doneCount; pushedCount - done > maxQueued)
    advance(done + 1);
}

bool Stream::advance(uint64_t mark) {
  if (doneCount >= mark)
    return true;
  // Another thread may be running it, and may be waiting for the caller's
  // stream.
  std::unique_lock running(runMutex, std::try_to_lock);
  while (running && doneCount < mark) {
    std::unique_lock lock(mutex);
    const Work &work = queue.front();
    bool isSkipped = fault.has_value();
    lock.unlock();
    try {
      if (!isSkipped && !work())
        return false;
      lock.lock();
    } catch (Fault &thrown) {
      lock.lock();
      fault = std::move(thrown);
    }
    queue.pop_front();
    ++doneCount;
  }
  return doneCount >= mark;
}

void Stream::report() {
  std::lock_guard lock(mutex);
  if (fault)
    throw Fault(*fault);
}

void Stream::synchronize() {
  checkNotCapturing();
  ++counters.hostWaits;
  for (uint64_t mark = getMark(); !advance(mark);)
    std::this_thread::yield();
  report();
}

void Stream::beginCapture() {
  std::lock_guard lock(mutex);
  if (capture)
    throw Fault{cuda::invalidValue, "the stream is being captured already"};
  capture = std::make_unique<Graph>();
  ++captureCount;
}

std::unique_ptr<Graph> Stream::endCapture() {
  std::lock_guard lock(mutex);
  if (!capture)
    throw Fault{cuda::invalidValue, "the stream is not being captured"};
  --captureCount;
  std::unique_ptr<Graph> graph = std::move(capture);
  if (std::exchange(isCaptureSpoiled, false))
    throw Fault{cuda::captureInvalidated, "the capture has been invalidated"};
  return graph;
}
