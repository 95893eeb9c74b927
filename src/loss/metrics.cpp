#include "loss/metrics.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "core/exact_sum.h"
#include "core/fail.h"
#include "core/text.h"
#include "loss/ranking.h"
#include "loss/survival.h"

namespace gradfold {
namespace {

using Target = ObjectiveSpec::Target;

constexpr size_t kMetricSliceRows = 4096;

double safe_log(double x) { return portable_log(std::clamp(x, 1e-300, 1e300)); }
double log_fraction(double p) { return portable_log(std::max(p, 1e-15)); }
double power(double x, double exponent) { return portable_exp(exponent * safe_log(x)); }

struct Scored {
  const Context& context;
  const Targets& targets;
  const double* predictions;  // (rows, width)
  size_t width;
  bool classes;  // the outputs are the classes of one target
  const LossSpec& options;
  bool is_weighted;  // false where the weights are exposures, which are in the predictions
  size_t top = 0;    // for a ranking metric

  double weight(size_t row) const { return is_weighted ? targets.weight(row) : 1; }

  template <class OfRow>
  double mean_of_rows(const OfRow& of_row) const {
    const auto of_slice = [&](Range rows) {
      ExactMean part;
      for (size_t row = rows.begin; row < rows.end; ++row) part.add(of_row(row), weight(row));
      return part;
    };
    return targets.workers
        .merged(fold_slices<ExactMean>(context, targets.rows(), kMetricSliceRows, of_slice))
        .value();
  }

  // The mean of term(prediction, target, k) over the rows.
  template <class Term>
  double mean_of_output(size_t k, const Term& term) const {
    const double* values = targets.column(k);
    return mean_of_rows(
        [&](size_t row) { return term(predictions[row * width + k], values[row], k); });
  }

  template <class OfOutput>
  double over_outputs(const OfOutput& of_output) const {
    double sum = 0;
    for (size_t k = 0; k < width; ++k) sum += of_output(k);
    return sum / static_cast<double>(width);
  }

  template <class Term>
  double mean(const Term& term) const {
    return over_outputs([&](size_t k) { return mean_of_output(k, term); });
  }
};

constexpr auto kSquaredError = [](double p, double y, size_t) { return (p - y) * (p - y); };

double mse(const Scored& s) { return s.mean(kSquaredError); }
double rmse(const Scored& s) { return std::sqrt(mse(s)); }
double mae(const Scored& s) {
  return s.mean([](double p, double y, size_t) { return std::fabs(p - y); });
}

double mape(const Scored& s) {
  return s.mean(
      [](double p, double y, size_t) { return std::fabs(p - y) / RelativeLoss::size(y); });
}

double r2(const Scored& s) {
  return s.over_outputs([&](size_t k) {
    const double centre = s.mean_of_output(k, [](double, double y, size_t) { return y; });
    const double spread =
        s.mean_of_output(k, [&](double, double y, size_t) { return kSquaredError(centre, y, k); });
    const double error = s.mean_of_output(k, kSquaredError);
    return spread > 0 ? 1 - error / spread : error == 0 ? 1.0 : 0.0;
  });
}

double huber(const Scored& s) {
  return s.mean([reach = alpha_values(s.options).front()](double p, double y, size_t) {
    const double error = std::fabs(p - y);
    return error <= reach ? error * error / 2 : reach * (error - reach / 2);
  });
}

double fair(const Scored& s) {
  return s.mean([reach = s.options.fair_c.value_or(1)](double p, double y, size_t) {
    const double error = std::fabs(p - y);
    const double ratio = error / reach;
    return ratio < 1e-4 ? error * error * (0.5 - ratio / 3)
                        : reach * (error - reach * safe_log(1 + ratio));
  });
}

double pinball(const Scored& s) {
  const std::vector<double> levels = alpha_values(s.options);
  return s.mean([&](double p, double y, size_t k) {
    return (levels[k % levels.size()] - (y < p ? 1 : 0)) * (y - p);
  });
}

// These three are mean deviances.
double poisson(const Scored& s) {
  return s.mean(
      [](double p, double y, size_t) { return 2 * (y * (safe_log(y) - safe_log(p)) - y + p); });
}

double gamma(const Scored& s) {
  return s.mean([](double p, double y, size_t) {
    return 2 * (safe_log(p) - safe_log(y) + y / std::max(p, 1e-280) - 1);
  });
}

double tweedie(const Scored& s) {
  const double r = s.options.tweedie_variance_power;
  if (r == 1 || r == 2) return r == 1 ? poisson(s) : gamma(s);
  return s.mean([r](double p, double y, size_t) {
    const double own = y > 0 ? power(y, 2 - r) / ((1 - r) * (2 - r)) : 0;
    return 2 * (own - y * power(p, 1 - r) / (1 - r) + power(p, 2 - r) / (2 - r));
  });
}

double log_loss(const Scored& s) {
  if (!s.classes)
    return s.mean([](double p, double y, size_t) {
      return -y * log_fraction(p) - (1 - y) * log_fraction(1 - p);
    });
  return s.mean_of_rows([&](size_t row) {
    return -log_fraction(s.predictions[row * s.width + static_cast<size_t>(s.targets.values[row])]);
  });
}

double accuracy(const Scored& s) {
  if (!s.classes)
    return s.mean([](double p, double y, size_t) { return (p > 0.5) == (y > 0.5) ? 1.0 : 0.0; });
  return s.mean_of_rows([&](size_t row) {
    const double* p = s.predictions + row * s.width;
    return static_cast<double>(std::max_element(p, p + s.width) - p) == s.targets.values[row] ? 1.0
                                                                                              : 0.0;
  });
}

double error_rate(const Scored& s) { return 1 - accuracy(s); }

// The area under the ROC curve, where ties count half, or under the precision-recall curve.
template <bool kRoc>
double area_of_output(const Scored& s, size_t k) {
  Buffer<kernels::Keyed> rows(s.targets.rows());
  const double* values = s.targets.column(k);
  for (size_t row = 0; row < rows.size(); ++row) {
    const bool positive = s.classes ? values[row] == static_cast<double>(k) : values[row] > 0.5;
    rows[row] = {.value = (positive ? 1 : -1) * s.weight(row),
                 .key = -s.predictions[row * s.width + k]};
  }
  kernels::sort_keyed(rows);
  double area = 0;
  double positives = 0;
  double negatives = 0;
  for (size_t row = 0; row < rows.size();) {
    double tied_positives = 0;
    double tied_negatives = 0;
    const double key = rows[row].key;
    do {
      tied_positives += std::max(rows[row].value, 0.0);
      tied_negatives += std::max(-rows[row].value, 0.0);
    } while (++row < rows.size() && rows[row].key == key);
    positives += tied_positives;
    negatives += tied_negatives;
    area += kRoc ? tied_negatives * (positives - tied_positives / 2)
                 : tied_positives * positives / (positives + negatives);
  }
  return area / (kRoc ? positives * negatives : positives);
}

template <bool kRoc>
double area(const Scored& s) {
  if (s.classes && s.width == 2) return area_of_output<kRoc>(s, 1);
  std::vector<double> areas(s.width);
  for_each_task(s.context, s.width,
                [&](size_t k, size_t) { areas[k] = area_of_output<kRoc>(s, k); });
  std::erase_if(areas, [](double one) { return std::isnan(one); });
  double sum = 0;
  for (const double one : areas) sum += one;
  return sum / static_cast<double>(areas.size());
}

double ndcg(const Scored& s) {
  return mean_ndcg(s.context, s.targets, s.options, s.predictions, s.top);
}
double map(const Scored& s) {
  return mean_average_precision(s.context, s.targets, s.predictions, s.top);
}

double cox_nloglik(const Scored& s) { return cox_loss(s.targets, s.predictions); }
double aft_nloglik(const Scored& s) {
  return s.mean_of_rows([&, loss = AftLoss(s.options)](size_t row) {
    return loss.at(safe_log(s.predictions[row]), lifetime_of(s.targets, row)).value;
  });
}
double concordance_index(const Scored& s) {
  return concordance(s.targets, s.predictions, *s.options.objective == "cox" ? -1 : 1);
}

constexpr unsigned bit(Target target) { return 1U << static_cast<unsigned>(target); }
constexpr unsigned kAmounts = bit(Target::kAmount);
constexpr unsigned kNumbers = kAmounts | bit(Target::kFraction);
constexpr unsigned kLabels = bit(Target::kClass) | bit(Target::kFraction);
constexpr unsigned kRanks = bit(Target::kRelevance);

struct Metric {
  std::string_view name;
  unsigned targets;  // a bit for each kind of target that it suits
  double (*value)(const Scored&);
  bool higher_is_better = false;
};

constexpr auto kMetrics = std::to_array<Metric>({
    {"rmse", kNumbers, rmse},
    {"mse", kNumbers, mse},
    {"mae", kNumbers, mae},
    {"mape", kAmounts, mape},
    {"r2", kNumbers, r2, true},
    {"huber", kAmounts, huber},
    {"fair", kAmounts, fair},
    {"quantile", kAmounts, pinball},
    {"poisson", kAmounts, poisson},
    {"gamma", kAmounts, gamma},
    {"tweedie", kAmounts, tweedie},
    {"logloss", kLabels, log_loss},
    {"auc", kLabels, area<true>, true},
    {"average_precision", kLabels, area<false>, true},
    {"accuracy", kLabels, accuracy, true},
    {"error", kLabels, error_rate},
    {"ndcg", kRanks, ndcg, true},
    {"map", kRanks, map, true},
    {"cox_nloglik", bit(Target::kHazard), cox_nloglik},
    {"aft_nloglik", bit(Target::kLifetime), aft_nloglik},
    {"concordance", bit(Target::kHazard) | bit(Target::kLifetime), concordance_index, true},
});

const Metric& find_metric(std::string_view name) {
  for (const Metric& metric : kMetrics) {
    if (metric.name == name) return metric;
  }
  fail_usage("unknown metric {}", name);
}

std::vector<size_t> cut_offs(const LossSpec& options) {
  std::vector<size_t> tops;
  for (const std::string& item : *options.eval_at) {
    const int64_t top = parse_integer(trim(item)).value_or(0);
    if (top < 1) fail_usage("eval_at must hold whole numbers from 1; got {}", quote(item));
    tops.push_back(top);
  }
  return tops.empty() ? std::vector<size_t>{10} : tops;
}

// A deviance is defined only for the targets that its objective takes.
void check_range(const std::string& name, const std::string& set, const Targets& targets) {
  const ObjectiveSpec& spec = objective_spec(name);
  if (spec.link != Link::Kind::kExp || targets.rows() == 0) return;
  const double lowest = *std::min_element(targets.values.begin(), targets.values.end());
  if (lowest < spec.range.low)
    fail("the metric {} needs each target to be {}, but {} holds {}", name, spec.range.description,
         set, lowest);
}

}  // namespace

std::vector<std::string> choose_metrics(std::vector<std::string> asked, size_t classes,
                                        std::string_view objective) {
  const ObjectiveSpec& spec = objective_spec(classes > 0 ? "binary" : objective);
  for (const std::string& name : asked) {
    if ((find_metric(name).targets & bit(spec.target)) != 0) continue;
    std::vector<std::string> suited;
    for (const Metric& metric : kMetrics) {
      if ((metric.targets & bit(spec.target)) != 0) suited.emplace_back(metric.name);
    }
    constexpr std::array kModels{"regression", "classifier",       "model of probabilities",
                                 "ranker",     "model of hazards", "model of lifetimes"};
    fail_usage("the metric {} does not suit a {}; use {}", name,
               kModels[static_cast<size_t>(spec.target)], join(suited, ", "));
  }
  if (!asked.empty()) return asked;
  return split(classes == 2 ? "logloss auc accuracy" : spec.metrics, ' ');
}

Buffer<double> apply_link(const Context& context, Link link, std::span<const double> raw,
                          size_t rows) {
  const size_t scores = raw.size() / std::max<size_t>(rows, 1);
  const size_t width = link.outputs(scores);
  Buffer<double> predictions(rows * width);
  for_each_slice(context, rows, kMetricSliceRows, [&](Range slice, size_t) {
    for (size_t row = slice.begin; row < slice.end; ++row)
      link.apply(&raw[row], rows, scores, &predictions[row * width]);
  });
  return predictions;
}

Buffer<double> predictions_for(const Context& context, const Targets& targets, Link link,
                               std::span<const double> raw) {
  const size_t rows = targets.rows();
  Buffer<double> predictions = apply_link(context, link, raw, rows);
  const size_t width = predictions.size() / std::max<size_t>(rows, 1);
  const bool are_rates = link.kind == Link::Kind::kSoftplus;
  if (!are_rates && (link.kind != Link::Kind::kSigmoid || width <= targets.columns))
    return predictions;
  for_each_slice(context, rows, kMetricSliceRows, [&](Range slice, size_t) {
    for (size_t row = slice.begin; row < slice.end; ++row) {
      const std::span values(&predictions[row * width], width);
      const double total = std::accumulate(values.begin(), values.end(), 0.0);
      for (double& value : values)
        value = are_rates ? ExposureLoss::chance(value, targets.weight(row)) : value / total;
    }
  });
  return predictions;
}

std::vector<Score> measure(const Context& context, const std::string& set,
                           const std::vector<std::string>& metrics, const Targets& targets,
                           Link link, std::span<const double> raw, const LossSpec& options) {
  const auto sorts = [](const std::string& name) {
    return name == "auc" || name == "average_precision" || name == "cox_nloglik" ||
           name == "concordance" || find_metric(name).targets == kRanks;
  };
  if (!targets.workers.is_alone() && std::ranges::any_of(metrics, sorts))
    return measure(context, set, metrics, targets.whole(), link, targets.workers.gather(raw),
                   options);
  const Buffer<double> predictions = predictions_for(context, targets, link, raw);
  const size_t width =
      targets.workers.largest(predictions.size() / std::max<size_t>(targets.rows(), 1));
  const bool classes = width > targets.columns && link.kind != Link::Kind::kSorted;
  Scored scored{context,
                targets,
                predictions.data(),
                width,
                classes,
                options,
                link.kind != Link::Kind::kSoftplus};
  std::vector<Score> results;
  for (const std::string& name : metrics) {
    const Metric& metric = find_metric(name);
    check_range(name, set, targets);
    for (const size_t top : metric.targets == kRanks ? cut_offs(options) : std::vector<size_t>{0}) {
      scored.top = top;
      results.push_back({set, top > 0 ? fmt::format("{}@{}", name, top) : name,
                         metric.value(scored), metric.higher_is_better});
    }
  }
  return results;
}

}  // namespace gradfold
