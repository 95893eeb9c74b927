#include "interchange/lightgbm_objective.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <string_view>

#include "core/fail.h"
#include "core/text.h"
#include "interchange/interchange.h"

namespace gradfold {
namespace {

struct KnownObjective {
  std::string_view name;
  Link::Kind link;
  std::string_view other_names = {};  // Gradfold's and XGBoost's, between spaces
  bool takes_sqrt = false;
};

// The first of each link stands for the objectives that LightGBM lacks.
constexpr auto kLightgbmObjectives = std::to_array<KnownObjective>({
    {"regression", Link::Kind::kIdentity, "", true},
    {"regression_l1", Link::Kind::kIdentity, "absolute reg:absoluteerror", true},
    {"fair", Link::Kind::kIdentity, "", true},
    {"quantile", Link::Kind::kIdentity, "reg:quantileerror", true},
    {"mape", Link::Kind::kIdentity, "", true},
    {"huber", Link::Kind::kIdentity},
    {"lambdarank", Link::Kind::kIdentity, "rank:ndcg rank:map rank:pairwise"},
    {"rank_xendcg", Link::Kind::kIdentity},
    {"custom", Link::Kind::kIdentity},
    {"poisson", Link::Kind::kExp},
    {"gamma", Link::Kind::kExp, "reg:gamma"},
    {"tweedie", Link::Kind::kExp, "reg:tweedie"},
    {"binary", Link::Kind::kBinary},
    {"multiclass", Link::Kind::kSoftmax},
    {"cross_entropy", Link::Kind::kSigmoid},
    {"multiclassova", Link::Kind::kSigmoid},
    {"cross_entropy_lambda", Link::Kind::kSoftplus},
});

std::optional<double> sigmoid_among(const std::vector<std::string>& words) {
  for (const std::string& word : words) {
    if (word.starts_with("sigmoid:")) return parse_number(word.substr(8)).value_or(NAN);
  }
  return std::nullopt;
}

// Returns LightGBM's name for the objective `name`, or for another with the same link.
std::string_view nearest_objective(const std::string& name, Link::Kind link) {
  std::string_view nearest;
  for (const KnownObjective& known : kLightgbmObjectives) {
    if (link == Link::Kind::kSignedSquare ? !known.takes_sqrt : known.link != link) continue;
    if (nearest.empty() || known.name == name ||
        std::ranges::count(split(known.other_names, ' '), name) > 0)
      nearest = known.name;
  }
  return nearest;
}

}  // namespace

void read_lightgbm_objective(const std::vector<std::string>& words, size_t outputs,
                             ModelParts& model) {
  const std::string name = words.empty() ? "custom" : words.front();
  const auto known = std::ranges::find(kLightgbmObjectives, name, &KnownObjective::name);
  if (known == kLightgbmObjectives.end())
    fail("its objective {} cannot be represented", quote(name));
  const bool squares = known->takes_sqrt && std::ranges::count(words, "sqrt") > 0;
  const std::optional<double> factor = sigmoid_among(words);
  model.link = {squares ? Link::Kind::kSignedSquare : known->link, factor.value_or(1)};
  model.foreign_objective = factor ? fmt::format("{} sigmoid:{}", name, *factor) : name;
  model.schema.target = imported_target(name == "binary"                 ? 2
                                        : name.starts_with("multiclass") ? outputs
                                                                         : 0);
}

LightgbmObjective lightgbm_objective_of(const ModelParts& model) {
  using enum Link::Kind;
  const size_t outputs = model.scores();
  const auto [kind, scale] = model.link;
  if (outputs > 1 && kind == kSorted)
    fail("LightGBM's format cannot represent several quantiles; train a model for each");
  if (outputs > 1 && kind != kIdentity && kind != kSigmoid && kind != kSoftmax) {
    fail("LightGBM's format cannot represent several targets with the link {}; export to onnx",
         Link::kNames[static_cast<size_t>(kind)]);
  }
  const std::vector<std::string> words = split(model.foreign_objective, ' ');
  const std::string name = words.empty() ? *model.options.loss.objective : words.front();
  const bool is_one_against_all =
      kind == kSigmoid && (outputs > 1 || !model.schema.target.labels.empty());
  const bool has_factor = (kind == kBinary || is_one_against_all) && scale > 0;
  double factor =
      has_factor ? sigmoid_among(words).value_or(model.options.loss.sigmoid.value_or(1)) : 1;

  LightgbmObjective objective;
  const size_t rounds = model.forest.trees.size() / outputs;
  objective.averages = rounds > 1 && scale == factor / static_cast<double>(rounds);
  if (!objective.averages) (has_factor ? factor : objective.leaf_factor) = scale;
  if (kind == kBinary) {
    objective.line = fmt::format("binary sigmoid:{}", factor);
  } else if (is_one_against_all) {
    objective.line = fmt::format("multiclassova num_class:{} sigmoid:{}", outputs, factor);
  } else if (kind == kSoftmax) {
    objective.line = fmt::format("multiclass num_class:{}", outputs);
  } else if (outputs == 1 && (kind != kIdentity || name != "custom")) {
    objective.line =
        fmt::format("{}{}", nearest_objective(name, kind == kSorted ? kIdentity : kind),
                    kind == kSignedSquare ? " sqrt" : "");
  }
  return objective;
}

}  // namespace gradfold
