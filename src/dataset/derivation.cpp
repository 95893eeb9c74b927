#include "dataset/derivation.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/fail.h"
#include "core/parallel.h"
#include "core/text.h"
#include "dataset/description.h"
#include "dataset/word_scores.h"
#include "table/field_reader.h"
#include "table/table_access.h"

namespace gradfold {
namespace {

constexpr size_t kMostPlainCategories = 32;
constexpr size_t kMostLookedUp = size_t{1} << 20;
constexpr size_t kMostMeans = 8;
constexpr size_t kMostWordScores = 64;
// Where words are not scored, only a text in this many rows is kept, as a category.
constexpr size_t kFewestRowsOfAPhrase = 10;
constexpr double kDay = 86400;

std::vector<double> present_values(const FieldReader& reader, const LabelledRows& set) {
  std::vector<double> values(set.rows.size());
  reader.read(set.rows, 0, values);
  values = set.targets.workers.pool(std::move(values));
  std::erase_if(values, [](double value) { return std::isnan(value); });
  kernels::sort_values(values);
  return values;
}

bool numbers_the_rows(Field field, size_t column, const LabelledRows& set) {
  if (field.type != FieldType::kNumber || !is_identifier_name(field.name)) return false;
  field.foreign.missing.reset();  // rows may count from 0, even under zero_as_missing
  const std::vector<double> values = present_values({*set.table, column, field}, set);
  return values.size() == set.targets.all_rows() &&
         std::adjacent_find(values.begin(), values.end()) == values.end() &&
         std::all_of(values.begin(), values.end(),
                     [](double value) { return value == std::floor(value); });
}

// The calendar parts whose cycle the times span more than once; within one cycle a part adds
// nothing.
std::vector<Derived::Kind> calendar_parts(const std::vector<double>& times) {
  using enum Derived::Kind;
  std::vector<Derived::Kind> parts;
  if (times.empty()) return parts;
  for (const auto& [kind, days] :
       {std::pair(kHour, 1), {kWeekday, 7}, {kDayOfMonth, 62}, {kDayOfYear, 366}, {kMonth, 366}}) {
    const Derived part{0, kind};
    const auto differs = [&](double time) { return part.of(time) != part.of(times.front()); };
    if (times.back() - times.front() > days * kDay &&
        std::any_of(times.begin(), times.end(), differs))
      parts.push_back(kind);
  }
  return parts;
}

}  // namespace

bool is_identifier_name(const std::string& name) {
  const std::string lower = lower_case(name);
  for (const char* word :
       {"id", "index", "idx", "key", "rowname", "rownames", "row", "unnamed: 0"}) {
    if (!lower.ends_with(word)) continue;
    const size_t at = lower.size() - std::string_view(word).size();
    const auto is_lower = [](char c) { return c >= 'a' && c <= 'z'; };
    if (at == 0 || !is_lower(lower[at - 1]) || (is_lower(name[at - 1]) && !is_lower(name[at])))
      return true;
  }
  return false;
}

std::vector<bool> derive_features(const Context& context, const LabelledRows& set,
                                  const std::vector<FeatureColumn>& features,
                                  const std::vector<int8_t>& monotone, bool stays_plain,
                                  Schema& schema) {
  std::vector<bool> unused(schema.features.size());
  const size_t classes = schema.target.labels.size();
  const size_t parts = classes > 2 ? classes : set.targets.columns;
  const bool has_rows = set.targets.all_rows() >= kFewestRowsToHoldOut;
  std::vector<std::string> ignored;
  std::vector<std::string> unread;
  std::vector<std::string> dated;
  std::vector<std::string> looked_up;
  std::vector<std::string> scored;
  for (size_t feature = 0; feature < unused.size(); ++feature) {
    Field& field = schema.features[feature];
    const size_t column = features[feature].index;
    const size_t room = stays_plain ? 0 : kMostDerived - schema.derived.size();
    const auto replace = [&](std::vector<std::string>& names, std::vector<std::string> labels,
                             size_t count, Derived::Kind kind = Derived::Kind::kLookup) {
      unused[feature] = true;
      field.labels = std::move(labels);
      schema.derived.insert(schema.derived.end(), count, {feature, kind});
      names.push_back(quote(field.name));
    };

    if (field.is_categorical()) {
      LabelCounts counts =
          count_labels(column_at(*set.table, column), set.rows, set.targets.workers);
      if (!features[feature].categorical && !schema.trains_as_version_1() && holds_text(counts)) {
        if (room > 0) field.vocabulary = choose_vocabulary(counts);
        if (field.vocabulary) {
          replace(scored, {}, std::min({parts, kMostWordScores, room}), Derived::Kind::kWords);
        } else {
          field.labels = commonest_labels(std::move(counts), kFewestRowsOfAPhrase, UINT16_MAX);
          if (field.labels.empty()) replace(unread, {}, 0);
        }
        continue;
      }
      std::vector<std::string> repeated = commonest_labels(std::move(counts), 2, kMostLookedUp);
      if (repeated.empty() && (unused.size() > 1 || has_rows)) {
        replace(ignored, {}, 0);
      } else if (repeated.size() > kMostPlainCategories && room > kMostMeans) {
        replace(looked_up, std::move(repeated), 1 + std::min(parts, kMostMeans));
      }
      continue;
    }
    if (!monotone.empty() && monotone[feature] != 0) continue;
    if (field.type == FieldType::kTimestamp && room > kMostMeans) {
      const std::vector<Derived::Kind> kinds =
          calendar_parts(present_values({*set.table, column, field}, set));
      for (const Derived::Kind kind : kinds) schema.derived.push_back({feature, kind});
      if (!kinds.empty()) dated.push_back(quote(field.name));
    } else if (unused.size() > 1 && has_rows && numbers_the_rows(field, column, set)) {
      replace(ignored, {}, 0);
    }
  }

  for (const auto& [names, what] : {std::pair(&ignored, "ignoring the identifiers"),
                                    {&unread, "ignoring the text in"},
                                    {&dated, "adding calendar features for"},
                                    {&looked_up, "using target statistics for"},
                                    {&scored, "scoring the words of"}}) {
    if (!names->empty())
      note(context,
           fmt::format("{} {} (derive_features turns this off)", what, join(*names, ", ")));
  }
  return unused;
}

}  // namespace gradfold
