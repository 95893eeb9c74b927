// Shows how finely work is sliced for a machine with many cores. Every task runs in turn on this
// thread and is timed, and the times are dealt out to the cores as the scheduler would deal them.
// Usage: slicing_driver CORES trees | segments | NET POSITIONS
// Prints the seconds of work, and the seconds until the last core would finish.

#include <algorithm>
#include <iostream>
#include <random>

#include "core/parallel.h"
#include "core/stopwatch.h"
#include "support/tables.h"

namespace {

using namespace gradfold;

constexpr double kSecondsToShareOut = 10e-6;  // far more than it takes on two cores

struct Tally {
  Stopwatch stopwatch;
  double saved = 0;  // seconds, by running tasks side by side
  bool in_task = false;
};

Tally& tally() {
  static Tally held;
  return held;
}

void print_tally() {
  const double work = tally().stopwatch.seconds();
  std::cout << work << ' ' << work - tally().saved << '\n';
}

void reduce_segments(const Context& context) {
  constexpr size_t kRows = 1000000;
  constexpr size_t kWidth = 64;
  constexpr size_t kSegments = 50000;
  std::mt19937 random(0);
  std::vector<int64_t> ids(kRows);
  for (int64_t& id : ids) id = static_cast<int64_t>(random() % kSegments);
  std::sort(ids.begin(), ids.end());
  const std::vector<float> values(kRows * kWidth, 1);
  std::vector<float> gradient(values.size());
  std::vector<float> out(kSegments * kWidth);
  const ops::Reduction<float> sum{
      ops::Reducer::kSum, {values.data(), kRows, kWidth}, ops::Segments::ids(ids, kSegments)};
  tally() = {};
  ops::segment_reduce(context, sum, out);
  ops::segment_reduce_backward(context, sum, out, gradient);
  print_tally();
}

}  // namespace

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" void __wrap__ZN8gradfold9run_tasksERKNS_7ContextEmNS_7DealingEPFvPKvmmES5_(
    const Context& context, size_t count, Dealing /*dealing*/, TaskCall call, const void* task) {
  const bool nested = std::exchange(tally().in_task, true);
  std::vector<double> busy(std::clamp<size_t>(count, 1, context.threads()));
  double work = 0;
  for (size_t index = 0; index < count; ++index) {
    const auto core = std::min_element(busy.begin(), busy.end());
    const Stopwatch stopwatch;
    call(task, index, core - busy.begin());
    const double seconds = stopwatch.seconds();
    *core += seconds;
    work += seconds;
  }
  if (!nested && count > 1)
    tally().saved += work - *std::max_element(busy.begin(), busy.end()) - kSecondsToShareOut;
  tally().in_task = nested;
}

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  Context context(std::stoi(arguments.at(0)));
  // The first round or epoch includes setting up, so it is left out.
  context.on_progress = [](const Progress& progress) {
    if (progress.step == 1) tally() = {};
    if (progress.step == progress.steps) print_tally();
    return true;
  };
  if (arguments.at(1) == "segments") {
    reduce_segments(context);
  } else if (arguments.at(1) == "trees") {
    const testing::Recipe recipe{.rows = 1000000, .features = 28, .classes = 2};
    train(context, testing::make_table(recipe),
          testing::options_for(recipe, {{"n_estimators", 11}, {"num_leaves", 255}}));
  } else {
    train_chess(
        context, {arguments.at(2)},
        {{"net", arguments.at(1)}, {"epochs", 2}, {"epoch_size", 163840}, {"batch_size", 16384}});
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
