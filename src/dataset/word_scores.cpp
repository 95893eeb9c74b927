#include "dataset/word_scores.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/exact_sum.h"
#include "core/float_rounding.h"
#include "core/parallel.h"
#include "core/portable_math.h"
#include "core/unicode.h"
#include "dataset/row_turns.h"

namespace gradfold {
namespace {

constexpr size_t kFewestTexts = 30;
constexpr uint32_t kFewestTextsOfABucket = 2;
constexpr size_t kWordFolds = 5;
constexpr size_t kWordPasses = 6;
// The weight of a row's loss against half of the weights' squared norm, where rows have norm 1.
constexpr double kClassCost = 2;
constexpr double kAmountCost = 0.7;

// Counts the runs between spaces, and a word for each two characters of a script that has none.
double words_in(std::string_view text) {
  constexpr int32_t kFirstUnspaced = 0x2e80;
  double words = 0;
  bool in_word = false;
  for (size_t at = 0; at < text.size();) {
    const int32_t c = next_character(text, at);
    const bool is_space = c <= ' ' || c == 0xa0;
    words += c >= kFirstUnspaced ? 0.5 : !is_space && !in_word ? 1 : 0;
    in_word = !is_space;
  }
  return words;
}

// Every worker's rows as sparse vectors: each entry's count, times its inverse document frequency,
// over the root of the text's length. Entry 0 is the constant.
class WordRows {
 public:
  struct Term {
    uint32_t entry;
    float value;
  };

  WordRows(const LabelledRows& set, const Column& column, const Vocabulary& vocabulary)
      : factors(vocabulary.buckets().size() + 1) {
    const Workers& workers = set.targets.workers;
    std::vector<double> codes(set.rows.size());
    set.rows.read(column, 0, codes);
    std::vector<uint64_t> sizes;
    std::vector<uint32_t> buckets;
    for (const double code : codes) {
      buckets.clear();
      if (!std::isnan(code)) add_word_buckets(column.text_of(code), buckets);
      sizes.push_back(add_terms(vocabulary, buckets));
    }
    terms_ = workers.pool(std::move(terms_));
    std::vector<uint64_t> places(set.targets.all_rows());
    std::iota(places.begin(), places.end(), 0);
    places = workers.pool(workers.keep_own(places));
    rows_.resize(places.size());
    for (size_t index = 0, first = 0; const size_t size : workers.pool(std::move(sizes)))
      rows_[places[index++]] = std::span(terms_).subspan(std::exchange(first, first + size), size);
    weigh();
  }

  std::span<const Term> operator[](size_t row) const { return rows_[row]; }

  double score(size_t row, const std::vector<double>& weights) const {
    double sum = weights[0];
    for (const Term term : rows_[row]) sum += weights[term.entry] * term.value;
    return sum;
  }

  std::vector<double> factors;  // by entry: what its counts were multiplied by

 private:
  size_t add_terms(const Vocabulary& vocabulary, std::vector<uint32_t>& buckets) {
    const size_t first = terms_.size();
    const auto unit = static_cast<float>(1 / std::sqrt(std::max<double>(buckets.size(), 1)));
    std::ranges::sort(buckets);
    for (const uint32_t bucket : buckets) {
      const auto entry = static_cast<uint32_t>(vocabulary.entry_of(bucket));
      if (entry == 0) continue;
      if (terms_.size() == first || terms_.back().entry != entry) terms_.push_back({entry, 0});
      terms_.back().value += unit;
    }
    return terms_.size() - first;
  }

  // Scales the terms so that rare words count more, and the mean squared norm of a row is 1.
  void weigh() {
    const auto rows = static_cast<double>(rows_.size());
    for (const Term term : terms_) ++factors[term.entry];
    for (double& factor : factors) factor = 1 + portable_log((1 + rows) / (1 + factor));
    double squares = 0;
    for (const std::span<const Term> row : rows_) {
      for (const Term term : row)
        squares += factors[term.entry] * term.value * (factors[term.entry] * term.value);
    }
    for (double& factor : factors) factor /= squares > 0 ? std::sqrt(squares / rows) : 1;
    factors[0] = 1;
    for (Term& term : terms_) term.value *= static_cast<float>(factors[term.entry]);
  }

  std::vector<Term> terms_;
  std::vector<std::span<const Term>> rows_;
};

// Coordinate descent on the dual of ridge regression. For classes, whose targets are ±1, a score
// beyond its target costs nothing, which makes the loss a squared hinge.
std::vector<double> fit_weights(const WordRows& rows, std::vector<uint32_t> chosen,
                                std::span<const double> targets, std::span<const double> costs,
                                bool are_classes) {
  std::vector<double> weights(rows.factors.size());
  std::vector<double> duals(targets.size());
  for (size_t pass = 0; pass < kWordPasses; ++pass) {
    shuffle(std::span(chosen), Random(0, Purpose::kWordOrder, pass));
    for (const uint32_t row : chosen) {
      double curvature = 1 + 1 / costs[row];
      for (const WordRows::Term term : rows[row]) curvature += term.value * term.value;
      const double error = targets[row] - rows.score(row, weights) - duals[row] / costs[row];
      double step = error / curvature;
      if (are_classes && (duals[row] + step) * targets[row] < 0) step = -duals[row];
      if (step == 0) continue;
      duals[row] += step;
      weights[0] += step;
      for (const WordRows::Term term : rows[row]) weights[term.entry] += step * term.value;
    }
  }
  return weights;
}

// Deals the rows into folds of neighbouring turns. Rows that tell together stay together.
std::vector<size_t> word_folds(const Targets& targets) {
  std::vector<uint32_t> units;
  const RowTurns turns(targets, Random(0, Purpose::kWordOrder), units);
  std::vector<size_t> folds(targets.rows());
  for (size_t place = 0, first = 0; place < folds.size(); ++place) {
    if (turns.tells[turns.telling[place]] != turns.tells[turns.telling[first]]) first = place;
    folds[turns.telling[place]] = first * kWordFolds / folds.size();
  }
  return folds;
}

}  // namespace

bool holds_text(const LabelCounts& counts) {
  if (counts.size() < kFewestTexts) return false;
  double rows = 0;
  double words = 0;
  double unrepeated = 0;
  for (const auto& [label, count] : counts) {
    rows += static_cast<double>(count);
    words += words_in(label);
    unrepeated += count == 1 ? 1 : 0;
  }
  const auto distinct = static_cast<double>(counts.size());
  return (words >= 2 * distinct && 2 * distinct >= rows) ||
         (words >= 4 * distinct && (10 * distinct >= rows || 2 * unrepeated >= distinct));
}

std::shared_ptr<const Vocabulary> choose_vocabulary(const LabelCounts& counts) {
  std::vector<uint32_t> texts(kWordBuckets);
  std::vector<uint32_t> buckets;
  for (const auto& [label, count] : counts) {
    buckets.clear();
    add_word_buckets(label, buckets);
    std::ranges::sort(buckets);
    buckets.erase(std::unique(buckets.begin(), buckets.end()), buckets.end());
    for (const uint32_t bucket : buckets) ++texts[bucket];
  }
  buckets.clear();
  for (uint32_t bucket = 0; bucket < kWordBuckets; ++bucket) {
    if (texts[bucket] >= kFewestTextsOfABucket) buckets.push_back(bucket);
  }
  std::ranges::stable_sort(buckets, std::greater(), [&](uint32_t bucket) { return texts[bucket]; });
  buckets.resize(std::min(buckets.size(), Vocabulary::kMostBuckets));
  std::ranges::sort(buckets);
  return buckets.empty() ? nullptr : std::make_shared<const Vocabulary>(std::move(buckets));
}

std::vector<WordScores> fit_word_scores(const LabelledRows& set, const Column& column,
                                        const Vocabulary& vocabulary, size_t count,
                                        const std::function<double(size_t, size_t)>& target_of,
                                        bool are_classes) {
  const Targets& all = set.targets.whole();
  const WordRows rows(set, column, vocabulary);
  const std::vector<size_t> folds = word_folds(all);
  const double unit_cost = (are_classes ? kClassCost : kAmountCost) / all.mean_weight();
  std::vector<double> costs(all.rows());
  for (size_t row = 0; row < costs.size(); ++row)
    costs[row] = std::max(unit_cost * all.weight(row), 1e-100);

  std::vector<WordScores> models(count);
  std::vector<double> targets(all.rows());
  for (size_t index = 0; index < count; ++index) {
    for (size_t row = 0; row < targets.size(); ++row) targets[row] = target_of(index, row);
    const auto [mean, deviation] = moments_of(targets);
    for (double& target : targets)
      target = are_classes ? 2 * target - 1 : deviation > 0 ? (target - mean) / deviation : 0;

    // The mean of the folds' weights scores new rows on the scale of the rows' own scores.
    WordScores& model = models[index] = {std::vector<double>(rows.factors.size()), targets};
    for (size_t fold = 0; fold < kWordFolds; ++fold) {
      std::vector<uint32_t> others;
      for (uint32_t row = 0; row < folds.size(); ++row) {
        if (folds[row] != fold) others.push_back(row);
      }
      const std::vector<double> weights = fit_weights(rows, others, targets, costs, are_classes);
      for (size_t row = 0; row < folds.size(); ++row) {
        if (folds[row] == fold) model.own[row] = rows.score(row, weights);
      }
      for (size_t entry = 0; entry < weights.size(); ++entry)
        model.weights[entry] += weights[entry] * rows.factors[entry] / kWordFolds;
    }
    for (double& weight : model.weights) weight = as_float(weight);
  }
  return models;
}

}  // namespace gradfold
