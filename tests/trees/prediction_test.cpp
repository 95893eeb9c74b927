#include <cstdlib>
#include <thread>

#include "model/model_state.h"
#include "reference/boosting.h"
#include "support/checks.h"

namespace {

thread_local size_t allocations = 0;

}  // namespace

// The sanitizers bring their own allocator, which must not be half replaced.
#ifndef __SANITIZE_ADDRESS__
[[gnu::noinline]] void* operator new(size_t bytes) {
  ++allocations;
  if (void* memory = std::malloc(bytes)) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, size_t /*bytes*/) noexcept {
  std::free(memory);
}
#endif

namespace gradfold {
namespace {

using namespace testing;

// (rows, features), as the model reads them.
std::vector<double> row_major(const Model& model, const Table& table) {
  const std::vector<FieldReader> readers = feature_readers(table, state_of(model).schema);
  std::vector<double> rows(table.rows() * readers.size());
  for (size_t at = 0; at < rows.size(); ++at) {
    readers[at % readers.size()].read(RowSet(table.rows()), at / readers.size(), {&rows[at], 1});
  }
  return rows;
}

void expect_plain_walk(Recipe recipe, const Options& options) {
  const Model model = train(Context(2), make_table(recipe), options_for(recipe, options));
  recipe.rows = 520;  // two blocks that are swept, and a remainder that is walked
  recipe.missing = 0.1;
  const Table table = make_table(recipe);
  const std::vector<double> expected =
      reference_predict(state_of(model).forest, state_of(model).schema, table);
  for_each_target([&] { EXPECT_EQ(model.predict(Context(2), table, Output::kRaw), expected); });
  std::vector<double> walked(expected.size());
  model.predict(row_major(model, table), walked, Output::kRaw);
  EXPECT_EQ(walked, expected);
}

TEST(Prediction, EqualsAPlainWalk) {
  expect_plain_walk({}, {{"n_estimators", 11}});
  expect_plain_walk({.rows = 9000, .classes = 3, .missing = 0.3, .categories = true},
                    {{"n_estimators", 3},
                     {"num_leaves", 256},
                     {"min_child_samples", 2},
                     {"min_data_per_group", 5}});
  // More thresholds in a feature than a byte can rank, then more leaves than one can number.
  expect_plain_walk(
      {.rows = 5000, .features = 1, .missing = 0.1},
      {{"n_estimators", 20}, {"num_leaves", 200}, {"max_bin", 4000}, {"min_child_samples", 1}});
  expect_plain_walk({.rows = 5000, .categories = true},
                    {{"n_estimators", 3}, {"num_leaves", 400}, {"min_child_samples", 1}});
}

TEST(Prediction, AllocatesNothingAndRunsOnManyThreads) {
  const Recipe recipe{.classes = 3, .categories = true};
  const Table table = make_table(recipe);
  const Model model = train(Context(2), table, options_for(recipe, {{"n_estimators", 5}}));
  const std::vector<double> expected = model.predict(Context(1), table);
  const std::vector<double> rows = row_major(model, table);
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      std::vector<double> out(expected.size());
      const size_t before = allocations;
      model.predict(rows, out);
      EXPECT_EQ(allocations, before);
      EXPECT_EQ(out, expected);
    });
  }
  for (std::thread& thread : threads) thread.join();
  std::vector<double> too_small(2);
  EXPECT_FAILS(model.predict(rows, too_small), "rows of 8 values and writes 3");
}

}  // namespace
}  // namespace gradfold
