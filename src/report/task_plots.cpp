#include "report/task_plots.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/largest.h"
#include "dataset/lifetimes.h"
#include "io/images/pictures.h"
#include "loss/metrics.h"
#include "loss/objective.h"
#include "model/net_model.h"
#include "report/chart.h"
#include "report/html.h"
#include "table/table_access.h"

namespace gradfold {
namespace {

using enum Series::Style;

constexpr size_t kMostCurves = 8;
constexpr size_t kMostMatrixClasses = 26;
constexpr size_t kMostPlottedTargets = 3;
constexpr size_t kMostDots = 1500;
constexpr size_t kCalibrationBins = 10;
constexpr size_t kResidualBins = 40;
constexpr size_t kSampleImages = 12;

struct Guess {
  double value = 0;
  double truth = 0;  // from 0 to 1 where the value is a probability
  double weight = 1;
};

// Returns the finite guesses, highest first.
std::vector<Guess> sorted(std::vector<Guess> guesses) {
  std::erase_if(guesses, [](const Guess& guess) { return !std::isfinite(guess.value); });
  std::ranges::stable_sort(guesses, std::greater(), &Guess::value);
  return guesses;
}

Series roc_curve(const std::string& name, const std::vector<Guess>& guesses) {
  std::vector<Point> points{{0, 0}};
  Point sums;
  double area = 0;
  for (size_t index = 0; index < guesses.size(); ++index) {
    sums.x += guesses[index].weight * (1 - guesses[index].truth);
    sums.y += guesses[index].weight * guesses[index].truth;
    if (index + 1 < guesses.size() && guesses[index + 1].value == guesses[index].value) continue;
    area += (sums.x - points.back().x) * (sums.y + points.back().y) / 2;
    points.push_back(sums);
  }
  if (sums.x == 0 || sums.y == 0) return {{}, name + ": no curve from one class"};
  for (Point& point : points) point = {point.x / sums.x, point.y / sums.y};
  return {points, fmt::format("{}: AUC {:.3f}", name, area / (sums.x * sums.y))};
}

// Each point of the curve averages an equal number of rows.
Series calibration_curve(const std::string& name, const std::vector<Guess>& guesses) {
  Series curve{{}, name};
  for (size_t bin = 0; bin < kCalibrationBins; ++bin) {
    const Range rows = part_of(guesses.size(), kCalibrationBins, bin);
    Guess sum{0, 0, 0};
    for (const Guess& guess : std::span(guesses).subspan(rows.begin, rows.size()))
      sum = {sum.value + guess.weight * guess.value, sum.truth + guess.weight * guess.truth,
             sum.weight + guess.weight};
    if (sum.weight > 0) curve.points.push_back({sum.value / sum.weight, sum.truth / sum.weight});
  }
  return curve;
}

// The Kaplan-Meier estimate of the fraction of these rows that outlast each time.
std::vector<Point> survival_curve(const Targets& targets, std::vector<size_t> rows) {
  // Events come before the censorings at their time.
  std::ranges::sort(rows, {}, [&](size_t row) {
    const Lifetime life = lifetime_of(targets, row);
    return std::pair(life.time(), !life.has_ended());
  });
  std::vector<double> at_risk(rows.size() + 1);
  for (size_t place = rows.size(); place-- > 0;)
    at_risk[place] = at_risk[place + 1] + targets.weight(rows[place]);
  std::vector<Point> points{{0, 1}};
  for (size_t place = 0; place < rows.size(); ++place) {
    const Lifetime life = lifetime_of(targets, rows[place]);
    const double before = points.back().y;
    points.push_back({life.time(), before});
    if (life.has_ended())
      points.push_back({life.time(), before * at_risk[place + 1] / at_risk[place]});
  }
  return points;
}

class Plotter {
 public:
  Plotter(const ModelState& model, const Targets& targets, std::span<const double> raw)
      : targets_(targets),
        rows_(targets.rows()),
        width_(model.link.outputs(model.scores())),
        values_(predictions_for(Context(1), targets, model.link, raw)),
        is_weighted_(model.link.kind != Link::Kind::kSoftplus) {}

  size_t width() const { return width_; }

  // Draws the curves and the confusion matrix of the commonest classes.
  std::string classes(const std::vector<std::string>& labels) const {
    std::vector<double> counts(width_);
    for (const double code : targets_.values) ++counts[static_cast<size_t>(code)];
    const auto first = [&](size_t count) { return positions_of_largest(counts, count); };
    return probabilities(labels, width_ == 2 ? std::vector<size_t>{1} : first(kMostCurves), true) +
           confusion(labels, first(kMostMatrixClasses));
  }

  std::string probabilities(const std::vector<std::string>& names,
                            const std::vector<size_t>& outputs, bool of_classes) const {
    const Series diagonal{{{0, 0}, {1, 1}}, "", kGuide};
    Chart roc{"ROC curve", "false positive rate", "true positive rate", {diagonal}};
    Chart calibration{"Calibration", "predicted probability", "observed share", {diagonal}};
    for (const size_t output : outputs) {
      const std::vector<Guess> ranked = sorted(guesses(output, of_classes));
      roc.series.push_back(roc_curve(names[output], ranked));
      calibration.series.push_back(calibration_curve(names[output], ranked));
    }
    return roc.draw() + calibration.draw();
  }

  std::string amounts(const std::string& name, size_t output, bool has_residuals) const {
    const std::vector<Guess> all = guesses(output, false);
    Series against{{}, "", kDots};
    Series residuals{{}, "", kDots};
    Point range{INFINITY, -INFINITY};
    for (size_t row = 0; row < rows_; row += rows_ / kMostDots + 1) {
      against.points.push_back({all[row].value, all[row].truth});
      residuals.points.push_back({all[row].value, all[row].truth - all[row].value});
      range = {std::min(range.x, all[row].value), std::max(range.y, all[row].value)};
    }
    if (!has_residuals)
      return Chart{name + " against the score", "score", "actual", {against}}.draw();
    const Series diagonal{{{range.x, range.x}, {range.y, range.y}}, "", kGuide};
    const Series zero{{{range.x, 0}, {range.y, 0}}, "", kGuide};
    const std::string title = name + ", actual against predicted";
    return Chart{title, "predicted", "actual", {against, diagonal}}.draw() +
           Chart{"Residuals", "predicted", "actual − predicted", {residuals, zero}}.draw() +
           Chart{"Spread of the residuals", "actual − predicted", "rows", {spread(all)}}.draw();
  }

  std::string survival() const {
    std::vector<size_t> rows(rows_);
    std::iota(rows.begin(), rows.end(), 0);
    std::ranges::stable_sort(rows, {}, [&](size_t row) { return values_[row]; });
    Chart chart{"Survival, by thirds of the predictions", "time", "share without an event"};
    for (const char* name : {"lowest", "middle", "highest"}) {
      const Range part = part_of(rows_, 3, chart.series.size());
      const auto third = std::span(rows).subspan(part.begin, part.size());
      chart.series.push_back({survival_curve(targets_, {third.begin(), third.end()}), name});
    }
    return chart.draw();
  }

 private:
  std::vector<Guess> guesses(size_t output, bool of_classes) const {
    std::vector<Guess> all(rows_);
    for (size_t row = 0; row < rows_; ++row) {
      const double truth = targets_.column(output)[row];
      all[row] = {values_[row * width_ + output],
                  of_classes ? (truth == static_cast<double>(output) ? 1 : 0) : truth,
                  is_weighted_ ? targets_.weight(row) : 1};
    }
    return all;
  }

  static Series spread(std::vector<Guess> all) {
    for (Guess& guess : all) guess.value = guess.truth - guess.value;
    all = sorted(std::move(all));
    Series bars{std::vector<Point>(all.empty() ? 0 : kResidualBins), "", kBars};
    if (all.empty()) return bars;
    const double step = std::max((all.front().value - all.back().value) / kResidualBins, 1e-300);
    for (size_t bin = 0; bin < kResidualBins; ++bin)
      bars.points[bin].x = all.back().value + (static_cast<double>(bin) + 0.5) * step;
    for (const Guess& guess : all) {
      const double bin = std::fmin((guess.value - all.back().value) / step, kResidualBins - 1);
      ++bars.points[static_cast<size_t>(bin)].y;
    }
    return bars;
  }

  std::string confusion(const std::vector<std::string>& labels,
                        const std::vector<size_t>& shown) const {
    const size_t size = std::min(shown.size() + 1, width_);  // with one for the other classes
    std::vector<size_t> places(width_, shown.size());
    for (size_t place = 0; place < shown.size(); ++place) places[shown[place]] = place;
    std::vector<double> counts(size * size);
    for (size_t row = 0; row < rows_; ++row) {
      const auto chances = std::span(values_).subspan(row * width_, width_);
      ++counts[places[static_cast<size_t>(targets_.values[row])] * size +
               places[std::ranges::max_element(chances) - chances.begin()]];
    }
    const auto heading = [&](size_t place) {
      return "<th>" + (place < shown.size() ? html::escape(labels[shown[place]]) : "the others") +
             "</th>";
    };
    std::string text = "<table class=\"matrix\"><tr><th>actual ↓ predicted →</th>";
    for (size_t place = 0; place < size; ++place) text += heading(place);
    for (size_t actual = 0; actual < size; ++actual) {
      const auto line = std::span(counts).subspan(actual * size, size);
      const double total = std::max(std::accumulate(line.begin(), line.end(), 0.0), 1.0);
      text += "</tr>\n<tr>" + heading(actual);
      for (const double count : line)
        text += fmt::format("<td style=\"background:rgba(36,103,179,{:.2f})\">{:.0f}</td>",
                            0.55 * count / total, count);
    }
    return html::figure("Confusion matrix", text + "</tr></table>");
  }

  const Targets& targets_;
  size_t rows_;
  size_t width_;
  Buffer<double> values_;  // (rows, width)
  bool is_weighted_;       // false where the weights are exposures
};

}  // namespace

std::string plot_predictions(const ModelState& model, const Targets& targets,
                             std::span<const double> raw) {
  const Plotter plotter(model, targets, raw);
  if (!model.schema.target.labels.empty()) return plotter.classes(model.schema.target.labels);
  const std::vector<std::string> names = target_names_of(model.schema.target, model.schema.targets);
  const ObjectiveSpec& objective = objective_spec(*model.options.loss.objective);
  if (objective.is_survival()) return plotter.survival();
  const ObjectiveSpec::Target kind = objective.target;
  if (kind == ObjectiveSpec::Target::kFraction) {
    std::vector<size_t> outputs(std::min(names.size(), kMostCurves));
    std::iota(outputs.begin(), outputs.end(), 0);
    return plotter.probabilities(names, outputs, false);
  }
  std::string plots;
  for (size_t target = 0; target < std::min(names.size(), kMostPlottedTargets); ++target) {
    // A model of several quantiles is plotted by the middle one.
    plots += plotter.amounts(names[target], names.size() > 1 ? target : plotter.width() / 2,
                             kind != ObjectiveSpec::Target::kRelevance);
  }
  return plots;
}

std::string plot_reconstructions(const Context& context, const ModelState& model,
                                 const Table& table) {
  const RowSet rows(std::min(table.rows(), kSampleImages));
  const Field& field = model.schema.features.front();
  const size_t column = match_columns(model.schema, table.names(), describe_table(table)).front();
  const PixelStatistics pixels =
      EncodedImages(context, table, column, field, rows).measure(context);
  const EncodedImages inputs(context, table, column, field, rows, pixels.low,
                             1 / (pixels.high - pixels.low));
  const std::vector<float> outputs = predict_outputs(
      context, model.net->network, model.net->reading, model.schema, table, rows, {});
  const Shape shape = model.schema.target.shape;
  std::vector<float> planes(field.shape.size());
  std::string pairs;
  for (size_t row = 0; row < rows.size(); ++row) {
    inputs.read(row, planes.data());
    pairs +=
        "<figure>" + html::image(encode_png(picture_of(field.shape, planes.data())), "input") +
        "<br>" +
        html::image(encode_png(picture_of(shape, &outputs[row * shape.size()])), "reconstruction") +
        "</figure>";
  }
  return html::paragraph(
             "Sample reconstructions: each input, and below it what the net makes of it.") +
         pairs;
}

}  // namespace gradfold
