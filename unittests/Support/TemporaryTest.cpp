//===- TemporaryTest.cpp - Nothing is left behind -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Support/Temporary.h"
#include "TestSupport.h"

#include <csignal>
#include <set>
#include <sys/wait.h>
#include <unistd.h>

using namespace pd;
using namespace pd::test;
namespace fs = std::filesystem;

namespace {
struct Temporaries : testing::Test {
  /// Gives the wait status of a child that holds a file and a full folder while
  /// it runs `body`.
  template <typename Body>
  int runInChild(const Body &body) {
    pid_t child = fork();
    if (child == 0) {
      for (int number : {SIGHUP, SIGINT, SIGTERM})
        std::signal(number, SIG_DFL);
      PendingFile file = take(PendingFile::create(root / "a", {"new"}));
      std::unique_ptr<Temporary> folder =
          Temporary::create(root, Temporary::Kind::Folder, 0700);
      if (writeFile(folder->getPath() + "/b", "b"))
        body(file);
      _exit(0);
    }
    int status = 0;
    waitpid(child, &status, 0);
    return status;
  }

  std::set<fs::path> list() {
    std::set<fs::path> names;
    for (const fs::directory_entry &entry : fs::directory_iterator(root))
      names.insert(entry.path().filename());
    return names;
  }

  TemporaryDirectory directory = take(TemporaryDirectory::create());
  fs::path root = directory.getPath();
};
} // namespace

TEST_F(Temporaries, ASignalRemovesThemAndStillEndsTheProcess) {
  for (int number : {SIGHUP, SIGINT, SIGTERM}) {
    int status = runInChild([&](PendingFile &) { std::raise(number); });
    EXPECT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == number);
    EXPECT_TRUE(list().empty());
  }
}

TEST_F(Temporaries, ASignalWaitsForADelay) {
  int status = runInChild([](PendingFile &file) {
    TerminationDelay delay;
    std::raise(SIGTERM);
    (void)file.commit();
  });
  EXPECT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM);
  EXPECT_EQ(list(), std::set<fs::path>{"a"});
}

TEST_F(Temporaries, TheProgramKeepsItsHandlers) {
  auto *before = std::signal(SIGINT, SIG_IGN);
  PendingFile file = take(PendingFile::create(root / "a", {"a"}));
  std::raise(SIGINT);
  EXPECT_OK(file.commit());
  EXPECT_EQ(std::signal(SIGINT, before), SIG_IGN);
}

TEST(TemporaryHandler, StandsOnlyWhileOneExists) {
  auto *before = std::signal(SIGTERM, SIG_DFL);
  EXPECT_OK(TemporaryDirectory::create());
  EXPECT_EQ(std::signal(SIGTERM, before), SIG_DFL);
}

TEST_F(Temporaries, ThoseOfAKilledProcessDoNotPileUp) {
  for (int round = 0; round < 3; ++round)
    runInChild([](PendingFile &) { std::raise(SIGKILL); });
  EXPECT_EQ(list().size(), 2u);
  ASSERT_OK(writeFile(root / ".pdev-notes.tmp", "the user's"));
  ASSERT_OK(writeFile(root / "a", "a"));
  EXPECT_EQ(list(), (std::set<fs::path>{".pdev-notes.tmp", "a"}));
}

TEST_F(Temporaries, ThoseOfALiveProcessStay) {
  PendingFile file = take(PendingFile::create(root / "own", {"own"}));
  runInChild([](PendingFile &) { std::raise(SIGTERM); });
  ASSERT_OK(file.commit());
  EXPECT_EQ(take(readFile(root / "own")), "own");
}
