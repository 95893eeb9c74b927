#include "gradfold/stream/trial.h"
#include "support/checks.h"
#include "support/lazy_queue.h"
#include "support/stream_cases.h"

namespace gradfold {
namespace {

using namespace stream;

TEST(Stream, TheCasesPassOnTheCpu) {
  CpuQueue queue;
  EXPECT_NO_THROW(testing::check_stream_cases(queue));
}

TEST(Stream, EventsAloneKeepTheTracksInOrder) {
  for (unsigned seed = 0; seed < 10; ++seed) {
    testing::LazyQueue queue(seed);
    EXPECT_NO_THROW(testing::check_stream_cases(queue));
    EXPECT_TRUE(queue.overlapped);
  }
}

// A device whose runtime spoils one result of the last item.
struct FaultyQueue : CpuQueue {
  void (*spoil)(detail::Answers&) = nullptr;

  void launch(const detail::TrialKernel& kernel, LaunchShape shape) {
    CpuQueue::launch(kernel, shape);
    spoil(kernel.found[shape.groups - 1]);
  }
};

TEST(Stream, ADeviceThatGetsTheTrialKernelWrongIsRefused) {
  using detail::Answers;
  FaultyQueue queue;
  queue.spoil = [](Answers& answers) { answers.logarithm *= 1.0002F; };  // as fast maths may
  EXPECT_NO_THROW(detail::require_right_answers(queue));
  for (const auto spoil :
       std::initializer_list<void (*)(Answers&)>{[](Answers& answers) { ++answers.remainder; },
                                                 [](Answers& answers) { answers.logarithm = 0; },
                                                 [](Answers& answers) { answers.quotient *= 2; },
                                                 [](Answers& answers) { answers.power = NAN; }}) {
    queue.spoil = spoil;
    EXPECT_FAILS(detail::require_right_answers(queue), "install a newer runtime");
  }
}

}  // namespace
}  // namespace gradfold
