#include "trees/forest/predictor.h"

namespace gradfold {
namespace {

// A sweep costs the same for one row as for a full block.
constexpr size_t kFewestSweptRows = 16;

struct PredictionScratch {
  Sweeper::Scratch sweep;
  Buffer<double> values;  // (used features, rows)
  Buffer<double> scores;  // (outputs, kSweepRows), then room for one row's
};

}  // namespace

Predictor::Predictor(const Forest& forest, const std::vector<Field>& features)
    : outputs_(forest.base.size()),
      used_(forest, features.size()),
      tables_(forest, features),
      walker_(forest, tables_) {
  if (Sweeper::can_sweep(forest)) sweeper_.emplace(forest, features, tables_);
}

void Predictor::predict(const Context& context, const std::vector<FieldReader>& readers,
                        const RowSet& rows, const Consume& consume) const {
  using kernels::kSweepRows;
  std::vector<PredictionScratch> scratch(context.threads());
  for_each_slice(context, rows.size(), kSweepRows, [&](Range block, size_t thread) {
    auto& [sweep, values, scores] = scratch[thread];
    scores.reset(outputs_ * (kSweepRows + 1));
    const auto read = [&](size_t feature, std::span<double> out) {
      readers[feature].read(rows, block.begin, out);
    };
    if (sweeper_ && block.size() >= kFewestSweptRows) {
      sweeper_->predict(block.size(), std::cref(read), sweep, scores.data());
    } else {
      values.reset(std::max<size_t>(used_.features.size(), 1) * block.size());
      if (used_.features.empty())
        std::fill(values.begin(), values.end(), 0);  // a leaf reads place 0
      used_.read(readers, rows, block, values.data(), block.size());
      double* row_scores = &scores[outputs_ * kSweepRows];
      for (size_t row = 0; row < block.size(); ++row) {
        walker_.predict(Walker::BlockRow{&values[row], block.size(), used_.places.data()},
                        row_scores);
        for (size_t k = 0; k < outputs_; ++k) scores[k * kSweepRows + row] = row_scores[k];
      }
    }
    consume(block, scores.data(), kSweepRows);
  });
}

}  // namespace gradfold
