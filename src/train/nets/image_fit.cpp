#include "train/nets/image_fit.h"

#include <algorithm>
#include <cmath>

#include "core/fail.h"
#include "core/text.h"
#include "io/images/image_reader.h"
#include "loss/metrics.h"
#include "nets/graph/image_settings.h"
#include "table/table_access.h"
#include "train/nets/table_source.h"

namespace gradfold {
namespace {

constexpr int kImageEpochs = 10;

size_t first_image_column(const Table& table) {
  for (size_t column = 0; column < column_count(table); ++column) {
    if (column_at(table, column).images() != nullptr) return column;
  }
  fail_usage(
      "this net takes images, but {} has none; give IDX, .npy or a folder of pictures. An array of "
      "images or signals has three axes or more",
      describe_table(table));
}

Field field_of(const Table& table, size_t column) {
  return infer_field(column_at(table, column), RowSet());
}

}  // namespace

void flatten_images(GraphSpec& graph, const Table& table) {
  const LayerSpec* columns = graph.find_type("table");
  if (columns == nullptr || column_count(table) == 0 || column_at(table, 0).images() == nullptr)
    return;
  const auto place = graph.layers.begin() + (columns - graph.layers.data());
  *place = {place->name, "flatten"};
  graph.layers.insert(place, {place->name + "-image", "image"});
}

bool makes_images(const NetRecipe& recipe, const Table& table) {
  if (recipe.graph.find_image_input() == nullptr) return false;
  const Shape shape = field_of(table, first_image_column(table)).shape;
  if (recipe.start) return state_of(*recipe.start).schema.target.type == FieldType::kImage;
  return recipe.graph.layers.back().type != "dense" &&
         Blueprint(with_image_shape(recipe.graph, shape)).output.shape.pixels() > 1;
}

Fit fit_image_to_image(const Context& context, const NetRecipe& recipe, const Table& table,
                       const std::vector<Table>& valid, NetJournal& journal) {
  FitSpec options = recipe.options;
  options.net.epochs.set_if_unset(kImageEpochs);
  options.loss.objective.set_if_unset("regression");
  if (*options.loss.objective != "regression" || options.columns.weight.is_set())
    fail_usage("a net that makes images is a regression, with no weights");
  if (table.rows() == 0) fail("{} has no images", describe_table(table));
  const size_t input = first_image_column(table);
  const size_t target = options.columns.target.is_set()
                            ? require_name(table.names(), *options.columns.target, "target")
                            : input;
  const RowSet rows(table.rows());
  Schema schema{{}, field_of(table, target)};
  NetReading reading;
  if (recipe.start) {
    schema = state_of(*recipe.start).schema;
    reading = recipe.start_net()->reading;
  } else {
    const FeatureColumn feature{input};
    reading.table = learn_encoding(context, table, {&feature, 1}, rows, recipe.graph, "", schema);
    const PixelStatistics pixels =
        EncodedImages(context, table, target, schema.target, rows).measure(context);
    reading.offset = pixels.low;
    reading.scale = pixels.high - pixels.low;
  }
  if (!reading.table) fail_usage("the model to start from was not trained on a table");
  const TableEncoding encoding = *reading.table;
  const GraphSpec graph = with_image_shape(recipe.graph, schema.features.front().shape);
  Trainer trainer(context, graph, options);
  encoding.check(schema, trainer.layout());
  if (!trainer.layout().gives(schema.target.shape)) {
    fail(
        "layer {}: it gives {}, but the target is {}; the setting like takes another layer's shape",
        quote(graph.layers.back().name), describe(trainer.layout().output.shape),
        describe(schema.target.shape));
  }
  recipe.set_first_weights(trainer);
  TableSource source(
      context, {context, table, schema, encoding, rows, {}}, {},
      EncodedImages(context, table, target, schema.target, rows, reading.offset, 1 / reading.scale),
      reading, options);
  const std::vector<std::string> metrics = choose_metrics(*options.loss.metric, 0);
  NetRun run{trainer,
             source,
             journal,
             valid.size(),
             [&](size_t set) {
               return measure_images(context, trainer.network(), reading, schema, valid[set],
                                     fmt::format("valid_{}", set), metrics);
             },
             [&] { return make_net_model(graph, trainer, schema, reading); }};
  const Digests training = valid.empty() ? Digests() : digest_tables(context, table, {});
  for (size_t set = 0; set < valid.size(); ++set) {
    if (digest_tables(context, valid[set], {}) == training)
      run.seen_sets.push_back(fmt::format("valid_{}", set));
  }
  run.validate();  // so that a set that does not fit fails now
  Fit result = run_epochs(context, run);
  result.record.rows = table.rows();
  result.record.seen_sets = run.seen_sets;
  return result;
}

FitSpec with_image_labels(FitSpec options, const Table& table) {
  const std::optional<size_t> labels = find_name(table.names(), kLabelColumn);
  if (options.columns.target.is_set()) return options;
  if (!labels)
    fail_usage(
        "the images need labels: give --labels, or a folder with a subfolder for each class");
  const Column& column = column_at(table, *labels);
  std::vector<double> values(column.rows());
  column.read(0, values);
  const bool whole =
      std::ranges::none_of(values, [](double value) { return value > std::floor(value); });
  options.columns.target = std::string(kLabelColumn);
  options.loss.objective.set_if_unset(whole ? "classification" : "regression");
  return options;
}

}  // namespace gradfold
