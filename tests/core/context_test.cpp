#include <sched.h>

#include <atomic>
#include <cfenv>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <thread>

#include "cluster/cluster.h"
#include "core/fail.h"
#include "core/parallel.h"
#include "core/platform/cpu_limits.h"
#include "core/platform/files.h"
#include "support/checks.h"

namespace gradfold {
namespace {

TEST(Context, RunsAsManyThreadsAsAsked) {
  for (const int threads : {1, 2, 3, 8}) {
    const Context context(threads);
    std::atomic<int> arrived = 0;
    std::atomic<int> met = 0;
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
    for_each_task(context, threads, [&](size_t, size_t) {
      ++arrived;
      while (arrived < threads && std::chrono::steady_clock::now() < deadline)
        std::this_thread::yield();
      met += arrived == threads ? 1 : 0;
    });
    EXPECT_EQ(met, threads);
  }
}

TEST(Context, VisitsEveryItemOnceAndNeverSharesAWorker) {
  const Context context(3);
  std::vector<int> visits(10007);
  std::array<std::atomic<int>, 3> busy{};
  for_each_slice(context, visits.size(), 13, [&](Range range, size_t thread) {
    EXPECT_EQ(++busy.at(thread), 1);
    for (size_t i = range.begin; i < range.end; ++i) ++visits[i];
    --busy.at(thread);
  });
  EXPECT_EQ(visits, std::vector<int>(visits.size(), 1));
}

// The pauses are shorter and longer than a helper waits, so helpers come and go as work is offered.
TEST(Context, ServesNestedCallsAndSeveralCallers) {
  const Context context(4);
  const auto count_pairs = [&](size_t& total) {
    for (size_t call = 0; call < 300; ++call) {
      std::array<std::array<int, 5>, 7> visits{};
      for_each_slice(context, visits.size(), 1, [&](Range outer, size_t) {
        for_each_task(context, 5, [&](size_t inner, size_t) { ++visits[outer.begin][inner]; });
      });
      for (const auto& row : visits) total += std::ranges::count(row, 1);
      std::this_thread::sleep_for(std::chrono::microseconds(call % 20 * 20));
    }
  };
  std::array<size_t, 2> totals{};
  std::thread other(count_pairs, std::ref(totals[1]));
  count_pairs(totals[0]);
  other.join();
  EXPECT_EQ(totals, (std::array<size_t, 2>{10500, 10500}));
}

TEST(Context, WaitsForAHelperThatTakesLong) {
  const Context context(2);
  std::atomic<bool> has_begun = false;
  bool has_ended = false;
  for_each_task(context, 2, [&](size_t, size_t thread) {
    if (thread == 0) return has_begun.wait(false);
    has_begun = true;
    has_begun.notify_one();
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    has_ended = true;
  });
  EXPECT_TRUE(has_ended);
}

TEST(Context, HelpersRoundAsTheCallerDoes) {
  for (const int mode : {FE_TONEAREST, FE_UPWARD, FE_TONEAREST}) {
    std::fesetround(mode);
    std::atomic<int> helpers_mode = -1;
    for_each_task(Context(2), 2, [&](size_t, size_t thread) {
      if (thread == 0) return helpers_mode.wait(-1);
      helpers_mode = std::fegetround();
      helpers_mode.notify_one();
    });
    EXPECT_EQ(helpers_mode, mode);
  }
}

TEST(Context, FoldsInSliceOrder) {
  struct Trace {
    std::string text;
    void merge(const Trace& other) { text += other.text; }
  };
  const auto trace = fold_slices<Trace>(
      Context(8), 10, 3, [](Range range) { return Trace{std::to_string(range.end)}; });
  EXPECT_EQ(trace.text, "36910");
}

TEST(Context, TheFirstFailingTaskReachesTheCaller) {
  for (const int threads : {1, 2, 8}) {
    const Context context(threads);
    const auto task = [](size_t index, size_t) {
      if (index >= 40) fail("task {}!", index);
    };
    EXPECT_FAILS(for_each_task(context, 1000, task), "task 40!");
    EXPECT_FAILS(for_each_task(context, 1000, task, Dealing::kInRuns), "task 40!");
    EXPECT_THROW(for_each_task(context, 9, [](size_t, size_t) { throw std::bad_alloc(); }),
                 std::bad_alloc);
  }
}

TEST(Context, Cancels) {
  Context context(1);
  int done = 0;
  context.should_cancel = [&] { return done == 5; };
  EXPECT_FAILS(for_each_task(context, 100, [&](size_t, size_t) { ++done; }), "interrupted");
  EXPECT_EQ(done, 5);
  EXPECT_FAILS(Context(-2), "threads must be");
}

TEST(CpuLimits, FollowsAffinity) {
  std::thread([] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    EXPECT_EQ(Context().threads(), 1);
  }).join();
}

TEST(CpuLimits, FollowOpenMpsVariablesUnlessThreadsAreGiven) {
  unsetenv("OMP_NUM_THREADS");
  unsetenv("OMP_THREAD_LIMIT");
  const int all = Context().threads();
  for (const char* variable : {"OMP_NUM_THREADS", "OMP_THREAD_LIMIT"}) {
    for (const char* one : {"1", " 1 ", "1,4"}) {
      setenv(variable, one, 1);
      EXPECT_EQ(Context().threads(), 1) << variable << one;
      EXPECT_EQ(Context(3).threads(), 3) << variable << one;
    }
    for (const char* no_limit : {"", "0", "-1", "many", "1.5", ",1", "999,1", "4294967297"}) {
      setenv(variable, no_limit, 1);
      EXPECT_EQ(Context().threads(), all) << variable << no_limit;
    }
    unsetenv(variable);
  }
}

TEST(CpuLimits, AreSharedByTheProcessesThatMayUseTheSameCores) {
  const CoreSet six{0, 1, 2, 3, 4, 5};
  const CoreSet others{6, 7, 8, 9};
  EXPECT_EQ(own_core_count(six, {six}, std::nullopt), 6);
  EXPECT_EQ(own_core_count(six, {six, six, six}, std::nullopt), 2);
  EXPECT_EQ(own_core_count(six, {six, others}, std::nullopt), 6);
  EXPECT_EQ(own_core_count(others, {six, others, others}, std::nullopt), 2);
  EXPECT_EQ(own_core_count(six, {six, others}, 4), 2);
  EXPECT_EQ(own_core_count(six, {six, six, six}, 2), 1);
  EXPECT_EQ(own_core_count({0}, {{0}, {0}}, std::nullopt), 1);
}

// A made-up /proc and /sys.
class SystemFiles : public ::testing::Test {
 protected:
  void put(const std::string& path, std::string_view text) const {
    std::filesystem::create_directories(std::filesystem::path(root + path).parent_path());
    write_file(root + path, text);
  }
  void TearDown() override { std::filesystem::remove_all(root); }

  const std::string root = ::testing::TempDir() + fmt::format("system-{}", getpid());
};

TEST_F(SystemFiles, GiveTheDataCachesOrElseModestSizes) {
  EXPECT_EQ(read_cache_sizes(root).l2, CacheSizes().l2);
  int index = 0;
  for (const auto& [level, type, size] : {std::array{"1", "Data", "48K"},
                                          {"1", "Instruction", "64K"},
                                          {"2", "Unified", "1280K"},
                                          {"3", "Unified", "32768K"}}) {
    const std::string folder = fmt::format("/sys/devices/system/cpu/cpu0/cache/index{}/", index++);
    put(folder + "level", level);
    put(folder + "type", type);
    put(folder + "size", size);
  }
  EXPECT_EQ(read_cache_sizes(root).l1, 48 * 1024);
  EXPECT_EQ(read_cache_sizes(root).l2, 1280 * 1024);
}

TEST_F(SystemFiles, GiveTheTightestQuotaOfTheGroupAndItsAncestors) {
  EXPECT_EQ(quota_cores(root), std::nullopt);
  put("/proc/self/cgroup", "0::/pod/job\n");
  put("/sys/fs/cgroup/pod/job/cpu.max", "max 100000\n");
  EXPECT_EQ(quota_cores(root), std::nullopt);
  put("/sys/fs/cgroup/pod/cpu.max", "250000 100000\n");
  EXPECT_EQ(quota_cores(root), 3);
  put("/proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/docker/abc\n");
  put("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n");
  put("/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(quota_cores(root), 1);
}

TEST(Context, AForkedProcessWorksWithoutItsParentsThreads) {
  const auto tasks_run = [](const Context& context) {
    std::atomic<int> count = 0;
    for_each_task(context, 100, [&](size_t, size_t) { ++count; });
    return count.load();
  };
  const Context inherited(2);
  ASSERT_EQ(tasks_run(inherited), 100);
  const auto in_child = [&] {
    const Context own(2);
    const bool is_alone = inherited.threads() == 1 && own.threads() == 1;
    std::_Exit(is_alone && tasks_run(inherited) + tasks_run(own) == 200 ? 0 : 1);
  };
  EXPECT_EXIT(in_child(), ::testing::ExitedWithCode(0), "");
  EXPECT_EQ(inherited.threads(), 2);
}

}  // namespace
}  // namespace gradfold
