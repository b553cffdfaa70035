//===- Temporary.cpp - Files that must not outlive us ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A library must not keep a program's signals. So our handler stands only while
// a temporary exists, and only in place of the default action. A program with a
// handler of its own either goes on, so that we finish, or calls `exit`.
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Support/Temporary.h"

#include "ParallelDevice/Support/Strings.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <dirent.h>
#include <fcntl.h>
#include <mutex>
#include <pthread.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

using namespace pd;
namespace fs = std::filesystem;

/// Removes a file, or a folder of files. Safe in a signal handler.
static void removeFlat(const char *path) {
  if (unlink(path) == 0 || errno == ENOENT)
    return;
  // Another thread, or the compiler, may still be adding to the folder.
  for (int attempt = 0; attempt < 8 && rmdir(path) != 0; ++attempt) {
    FileDescriptor folder(
        open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    alignas(dirent64) std::array<char, 2048> entries;
    ssize_t size = getdents64(folder.get(), entries.data(), entries.size());
    for (ssize_t offset = 0; offset < size;) {
      auto *entry = reinterpret_cast<dirent64 *>(&entries[offset]);
      unlinkat(folder.get(), entry->d_name, 0);
      offset += entry->d_reclen;
    }
  }
}

//===----------------------------------------------------------------------===//
// Those of this process
//===----------------------------------------------------------------------===//

namespace {
/// It changes only under its mutex and a `TerminationDelay`.
struct Registry {
  void removeAll() const {
    for (const Temporary *temporary : live)
      removeFlat(temporary->getPath().c_str());
  }

  std::mutex mutex;
  std::vector<const Temporary *> live;
};
} // namespace

/// Never destroyed, since other threads may run on during `exit`.
static std::atomic<Registry *> registry;
/// The number of `TerminationDelay`s, or `isEnding`.
static std::atomic<int> delayCount;
static constexpr int isEnding = -1;
static std::atomic<int> pendingSignal;

static void endUnlessDelayed() {
  if (int none = 0; !delayCount.compare_exchange_strong(none, isEnding))
    return;
  registry.load()->removeAll();
  int number = pendingSignal;
  std::signal(number, SIG_DFL);
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, number);
  pthread_sigmask(SIG_UNBLOCK, &set, nullptr);
  std::raise(number);
  // The first process of a container survives that.
  _exit(128 + number);
}

static void onTermination(int number) {
  pendingSignal = number;
  endUnlessDelayed();
}

TerminationDelay::TerminationDelay() {
  int count = 0;
  while (!delayCount.compare_exchange_weak(count, count + 1))
    while (count == isEnding)
      pause();
}

TerminationDelay::~TerminationDelay() {
  if (--delayCount == 0 && pendingSignal != 0)
    endUnlessDelayed();
}

static void replaceHandlers(void (*from)(int), void (*to)(int)) {
  for (int number : {SIGHUP, SIGINT, SIGTERM}) {
    struct sigaction action = {};
    if (sigaction(number, nullptr, &action) != 0 || action.sa_handler != from)
      continue;
    action.sa_handler = to;
    action.sa_flags = SA_RESTART;
    sigaction(number, &action, nullptr);
  }
}

static Registry &getRegistry() {
  static std::once_flag once;
  std::call_once(once, [] {
    registry = new Registry;
    // The temporaries stay the parent's.
    pthread_atfork(nullptr, nullptr, [] {
      new (registry.load()) Registry;
      delayCount = pendingSignal = 0;
      replaceHandlers(onTermination, SIG_DFL);
    });
    std::atexit([] {
      TerminationDelay delay;
      std::lock_guard lock(registry.load()->mutex);
      registry.load()->removeAll();
    });
  });
  return *registry;
}

//===----------------------------------------------------------------------===//
// Those of dead processes
//===----------------------------------------------------------------------===//

static bool isTemporaryName(std::string_view name) {
  auto consumeNumber = [&] {
    size_t digits = std::min(name.find_first_not_of("0123456789"), name.size());
    name.remove_prefix(digits);
    return digits > 0;
  };
  return consumePrefix(name, ".pdev-") && consumeNumber() &&
         consumePrefix(name, "-") && consumeNumber() && name == ".tmp";
}

static bool isLinkedAndOurs(const FileDescriptor &file) {
  struct stat info;
  return fstat(file.get(), &info) == 0 && info.st_nlink > 0 &&
         info.st_uid == geteuid();
}

/// The lock decides and not the PID, which says nothing about another machine
/// or container.
static void removeAbandoned(const std::string &folder) {
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const fs::path &path = entry->path();
    if (!isTemporaryName(path.filename().native()))
      continue;
    FileDescriptor file(
        open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    if (file && flock(file.get(), LOCK_SH | LOCK_NB) == 0 &&
        isLinkedAndOurs(file))
      removeFlat(path.c_str());
  }
}

//===----------------------------------------------------------------------===//
// Temporary
//===----------------------------------------------------------------------===//

/// Unlike `mkstemp`, this gives a file the usual permissions.
static int openNew(const char *path, Temporary::Kind kind,
                   unsigned permissions) {
  if (kind == Temporary::Kind::File)
    return open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, permissions);
  if (mkdir(path, permissions) != 0)
    return -1;
  int descriptor = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  if (descriptor < 0 && errno == ENOENT)
    errno = EEXIST;
  return descriptor;
}

/// Creates and locks one under a free name, which it leaves in `path`.
static FileDescriptor claim(const fs::path &folder, Temporary::Kind kind,
                            unsigned permissions, std::string &path) {
  static std::atomic<unsigned> serial;
  while (true) {
    path = folder / strCat(".pdev-", getpid(), '-', serial++, ".tmp");
    FileDescriptor file(openNew(path.c_str(), kind, permissions));
    if (!file && errno == EEXIST)
      continue;
    // Until it is locked, another process may take it for abandoned. Where
    // there are no locks, none does.
    struct stat info;
    if (!file || (flock(file.get(), LOCK_EX | LOCK_NB) == 0
                      ? stat(path.c_str(), &info) == 0
                      : errno != EWOULDBLOCK))
      return file;
  }
}

Temporary::Temporary(std::string given, Kind kind, unsigned permissions)
    : folder(std::move(given)),
      descriptor(claim(folder, kind, permissions, path)) {}

std::unique_ptr<Temporary> Temporary::create(const fs::path &given, Kind kind,
                                             unsigned permissions) {
  std::error_code error;
  std::string folder = fs::absolute(given.empty() ? "." : given, error);
  if (error) {
    errno = error.value();
    return nullptr;
  }
  Registry &all = getRegistry();
  std::unique_lock lock(all.mutex);
  // Once is enough for a batch of files.
  if (std::ranges::none_of(all.live, [&](const Temporary *other) {
        return other->folder == folder;
      })) {
    lock.unlock();
    removeAbandoned(folder);
    lock.lock();
  }

  TerminationDelay delay;
  all.live.reserve(std::bit_ceil(all.live.size() + 1));
  replaceHandlers(SIG_DFL, onTermination);
  std::unique_ptr<Temporary> temporary(
      new Temporary(std::move(folder), kind, permissions));
  int number = errno;
  if (temporary->descriptor)
    all.live.push_back(temporary.get());
  lock.unlock();
  if (!temporary->descriptor)
    temporary.reset();
  errno = number;
  return temporary;
}

Temporary::~Temporary() {
  Registry &all = getRegistry();
  std::unique_lock lock(all.mutex);
  if (std::ranges::count(all.live, this)) {
    lock.unlock();
    std::error_code ignored;
    if (unlink(path.c_str()) != 0 && errno != ENOENT)
      fs::remove_all(path, ignored);
    lock.lock();
  }
  TerminationDelay delay;
  std::erase(all.live, this);
  if (all.live.empty())
    replaceHandlers(onTermination, SIG_DFL);
}

bool Temporary::close() {
  // Closing a copy reports the errors of a network's file system, and keeps the
  // lock. Only a batch that would use up the descriptors goes without.
  rlimit limit = {};
  getrlimit(RLIMIT_NOFILE, &limit);
  bool keepsLock = static_cast<rlim_t>(descriptor.get()) < limit.rlim_cur / 2;
  return ::close(keepsLock ? fcntl(descriptor.get(), F_DUPFD_CLOEXEC, 0)
                           : descriptor.release()) == 0;
}
