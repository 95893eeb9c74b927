#include "train/auto/net_rows.h"

#include <algorithm>
#include <cmath>

#include "core/largest.h"
#include "kernels/matrix.h"

namespace gradfold {
namespace {

constexpr size_t kMostNetInputs = 256;
constexpr size_t kMostNetValues = size_t{1} << 25;
constexpr size_t kMostWatchedRows = 4000;
constexpr size_t kMostMeasuredRows = 16384;  // for the inputs' scales and covariances
constexpr size_t kFewestCodeRows = 4;
constexpr size_t kMostCodeInputs = 32;
// Added to the inputs' variances, whose mean is 1, so that whitening does not blow up noise.
constexpr double kWhiteningFloor = 0.02;

// About `most` of the marked rows, or of all if there are no marks.
LabelledRows sample_of(const LabelledRows& all, std::vector<bool> marks, size_t most,
                       Random random) {
  const Workers& workers = all.targets.workers;
  marks.resize(all.rows.size(), true);
  const double fraction =
      static_cast<double>(most) / static_cast<double>(workers.sum(std::ranges::count(marks, true)));
  workers.for_each_part({0, marks.size()}, [&](Range run, size_t shift) {
    for (size_t row = run.begin; row < run.end; ++row)
      marks[row] = marks[row] && random.uniform(row + shift) < fraction;
  });
  return all.part(all.name, marks, true);
}

std::vector<double> values_of(const FieldReader& reader, const LabelledRows& set) {
  std::vector<double> values(set.rows.size());
  reader.read(set.rows, 0, values);
  return set.targets.workers.gather(values);
}

// The distance between the quartiles as a standard deviation. Where most values are alike that is
// too small, and half the deviation of all but the outliers stands in.
double spread_of(std::span<const double> sorted) {
  const size_t count = sorted.size();
  const double middle = sorted[count / 2];
  const auto deviation = [&](size_t cut) {
    double squares = 0;
    for (const double value : sorted) {
      const double distance = std::clamp(value, sorted[cut], sorted[count - 1 - cut]) - middle;
      squares += distance * distance;
    }
    return std::sqrt(squares / static_cast<double>(count));
  };
  const double quartiles = (sorted[count * 3 / 4] - sorted[count / 4]) / 1.35;
  const double inner = deviation(count / 200);
  return quartiles > 0 ? std::max(quartiles, inner / 2) : inner > 0 ? inner : deviation(0);
}

std::vector<NetInput> inputs_for(uint32_t feature, const Field& field, std::vector<double> values) {
  using enum NetInput::Kind;
  std::vector<NetInput> inputs;
  const size_t missing = std::ranges::count_if(values, [](double v) { return std::isnan(v); });
  std::erase_if(values, [](double value) { return !std::isfinite(value); });
  if (values.empty()) return inputs;
  kernels::sort_values(values);
  if (field.is_categorical()) {
    std::vector<double> counts(code_count(field));
    for (const double code : values) ++counts[static_cast<size_t>(code)];
    for (const size_t code : positions_of_largest(counts, kMostCodeInputs)) {
      if (counts[code] >= kFewestCodeRows)
        inputs.push_back({feature, kCode, static_cast<double>(code)});
    }
  } else if (field.ordered) {
    for (size_t step = 0; step < kMostCodeInputs; ++step) {
      const double level = values[values.size() * step / kMostCodeInputs];
      if (level < values.back() && (inputs.empty() || level > inputs.back().centre))
        inputs.push_back({feature, kAbove, level + 0.5});
    }
  } else {
    if (const double scale = 1 / spread_of(values); std::isnormal(scale))
      inputs.push_back({feature, kNumber, values[values.size() / 2], scale});
    if (missing >= kFewestCodeRows) inputs.push_back({feature, kMissing});
  }
  return inputs;
}

std::vector<float> encoded(const std::vector<NetInput>& inputs,
                           const std::vector<FieldReader>& readers, const LabelledRows& set) {
  std::vector<float> rows(set.targets.all_rows() * inputs.size());
  std::vector<double> values;
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (index == 0 || inputs[index].feature != inputs[index - 1].feature)
      values = values_of(readers[inputs[index].feature], set);
    inputs[index].encode(values, rows.data() + index, inputs.size());
  }
  return rows;
}

void subtract_usual(const std::vector<NetInput>& inputs, std::vector<float>& rows) {
  for (size_t first = 0; first < rows.size(); first += inputs.size()) {
    for (size_t index = 0; index < inputs.size(); ++index)
      rows[first + index] -= inputs[index].usual;
  }
}

// The inverse of the Cholesky factor of a positive definite matrix. Both are (size, size).
std::vector<double> inverse_root(std::vector<double> matrix, size_t size) {
  std::vector<double> inverse(matrix.size());
  for (size_t i = 0; i < size; ++i) {
    double* row = &matrix[i * size];
    double* out = &inverse[i * size];
    out[i] = 1;
    for (size_t j = 0; j <= i; ++j) {
      const double* earlier = &matrix[j * size];
      for (size_t k = 0; k < j; ++k) row[j] -= row[k] * earlier[k];
      row[j] = j < i ? row[j] / earlier[j] : std::sqrt(row[j]);
      for (size_t k = 0; j < i && k <= j; ++k) out[k] -= row[j] * inverse[j * size + k];
    }
    for (size_t k = 0; k <= i; ++k) out[k] /= row[i];
  }
  return inverse;
}

// The matrix that makes centred rows nearly uncorrelated, with a mean variance of 1.
std::vector<float> whitening_for(const std::vector<float>& centred, size_t width) {
  const size_t rows = centred.size() / width;
  std::vector<float> products(width * width);
  kernels::multiply_transposed_a({width,
                                  width,
                                  rows,
                                  {centred.data(), width},
                                  {centred.data(), width},
                                  {},
                                  {products.data(), width}});
  double trace = 1e-30;
  for (size_t i = 0; i < width; ++i) trace += products[i * width + i];
  const double floor = kWhiteningFloor * trace / static_cast<double>(width);
  std::vector<double> matrix(products.begin(), products.end());
  for (size_t i = 0; i < width; ++i) matrix[i * width + i] += floor;
  const std::vector<double> inverse = inverse_root(std::move(matrix), width);
  auto squares = static_cast<double>(width);  // of all the whitened values
  for (const double entry : inverse) squares -= floor * entry * entry;
  const double gain = std::sqrt(static_cast<double>(rows * width) / std::max(squares, 1.0));
  for (size_t i = 0; i < products.size(); ++i)
    products[i] = static_cast<float>(gain * inverse[i % width * width + i / width]);
  return products;
}

void whiten(const std::vector<float>& whitening, size_t width, std::vector<float>& rows) {
  constexpr size_t kBlockRows = 96;
  std::vector<float> block;
  for (size_t first = 0; first < rows.size(); first += block.size()) {
    block.assign(&rows[first], rows.data() + std::min(first + kBlockRows * width, rows.size()));
    kernels::multiply({block.size() / width,
                       width,
                       width,
                       {block.data(), width},
                       {whitening.data(), width},
                       {},
                       {&rows[first], width}});
  }
}

}  // namespace

NetRows::NetRows(const TreeJob& job, const Fold& fold, std::span<const double> gains,
                 uint64_t seed) {
  const LabelledRows& all = job.problem.training;
  const bool holds_out = all.targets.workers.any(!fold.held.empty());
  readers = feature_readers(*all.table, job.schema, all.columns.indices());
  if (!job.schema.derived.empty()) {
    statistics.emplace(job.schema, holds_out ? all.part(all.name, fold.trains, true) : all, seed,
                       *job.word_scores);
    statistics->attach(readers, true);
  }

  const Random random(seed, Purpose::kNetSample);
  const LabelledRows measured = sample_of(all, fold.trains, kMostMeasuredRows, random);
  std::vector<size_t> features = positions_of_largest(gains, kMostNetInputs);
  std::ranges::stable_sort(features, std::greater(), [&](size_t one) { return gains[one]; });
  const Field number;
  for (const size_t feature : features) {
    if (!(gains[feature] > 0)) break;
    const std::vector<Field>& fields = job.schema.features;
    const std::vector<NetInput> more = inputs_for(
        static_cast<uint32_t>(feature), feature < fields.size() ? fields[feature] : number,
        values_of(readers[feature], measured));
    if (inputs.size() + more.size() > kMostNetInputs) break;
    inputs.insert(inputs.end(), more.begin(), more.end());
  }
  if (inputs.empty()) return;

  const size_t width = inputs.size();
  std::vector<float> rows = encoded(inputs, readers, measured);
  for (size_t index = 0; index < width; ++index) {
    double sum = 0;
    for (size_t at = index; at < rows.size(); at += width) sum += rows[at];
    inputs[index].usual =
        static_cast<float>(sum / static_cast<double>(measured.targets.all_rows()));
  }
  subtract_usual(inputs, rows);
  whitening = whitening_for(rows, width);

  const auto sample = [&](const std::vector<bool>& marks, size_t most) {
    const LabelledRows set = sample_of(all, marks, most, random);
    Sample made{set.targets.whole(), encoded(inputs, readers, set)};
    subtract_usual(inputs, made.inputs);
    whiten(whitening, width, made.inputs);
    return made;
  };
  training = sample(fold.trains, kMostNetValues / std::max<size_t>(width, 64));
  if (holds_out) watched = sample(fold.held, kMostWatchedRows);
}

void NetRows::absorb_whitening(std::vector<float>& weights, std::vector<float>& biases) const {
  const size_t width = inputs.size();
  for (size_t unit = 0; unit < biases.size(); ++unit) {
    const std::vector<float> learned(&weights[unit * width], weights.data() + (unit + 1) * width);
    double bias = biases[unit];
    for (size_t input = 0; input < width; ++input) {
      double sum = 0;
      for (size_t j = input; j < width; ++j)
        sum += double{whitening[input * width + j]} * learned[j];
      weights[unit * width + input] = static_cast<float>(sum);
      bias -= double{weights[unit * width + input]} * inputs[input].usual;
    }
    biases[unit] = static_cast<float>(bias);
  }
}

}  // namespace gradfold
