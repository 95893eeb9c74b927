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

}  // namespace
}  // namespace gradfold
