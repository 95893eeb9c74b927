#include "train/task.h"

#include <algorithm>
#include <set>

#include "core/fail.h"
#include "core/text.h"
#include "loss/objective.h"
#include "table/field_reader.h"
#include "table/spellings.h"
#include "table/table_access.h"
#include "train/numeric_target.h"

namespace gradfold {
namespace {

bool numbers_are_classes(const Column& column, FieldType type, const RowSet& rows,
                         const Workers& workers) {
  // Integers past 2^53 that repeat are codes, though they may all be one double.
  if (workers.any(column.has_long_integers()))
    return 2 * count_labels(column, rows, workers).size() <= workers.all_rows(rows.size());
  const std::vector<Frequency> values = count_values(column, rows, workers);
  const NumbersAre verdict = judge_numbers(values);
  if (verdict == NumbersAre::kUnclear && type != FieldType::kTimestamp) {
    fail_usage(
        "the target {} holds {} whole numbers from {} to {}, which may be amounts or the codes of "
        "classes; set --objective to regression{} or classification",
        quote(column.name()), values.size(), values.front().value, values.back().value,
        values.front().value >= 0 ? ", poisson (for counts)" : "");
  }
  return verdict == NumbersAre::kClasses;
}

std::vector<std::string> class_labels(const Column& column, const RowSet& rows, FieldType type,
                                      const Workers& workers) {
  std::vector<std::string> labels;
  for (auto& [label, count] : count_labels(column, rows, workers))
    labels.push_back(std::move(label));
  if (type != FieldType::kBoolean) return labels;
  // Booleans have one spelling, wherever they came from.
  std::set<std::string> spellings;
  for (const std::string& label : labels) spellings.insert(lower_case(label));
  return {spellings.begin(), spellings.end()};
}

bool wants_classes(const std::string& objective) {
  return objective == "classification" ||
         objective_spec(objective).target == ObjectiveSpec::Target::kClass;
}

// A stray word among numbers is left to the reading of the rows, which names its own.
void check_not_all_words(const Table& table, size_t column, const Field& target,
                         const std::string& objective) {
  if (!FieldReader(table, column, target).refuses_every_label()) return;
  fail(
      "the target {} must hold numbers for the objective {}, but has labels such as {}; to predict "
      "them, use a classifier, or the objective classification",
      quote(target.name), objective, quote(column_at(table, column).labels().front()));
}

// Columns of 0 and 1 are labels, and any others are amounts.
Task task_of_several(const Table& table, const std::vector<size_t>& columns, const RowSet& rows,
                     std::string objective, const Workers& workers) {
  if (objective.starts_with("multiclass") || is_ranking(objective))
    fail_usage("the objective {} takes one target column; got {}", objective, columns.size());
  if (objective_spec(objective).is_survival() && columns.size() > 2) {
    fail_usage("the objective {} takes one target column of times, or {}; got {}", objective,
               objective == "cox" ? "a time and an event" : "a lower and an upper bound",
               columns.size());
  }
  Task task{wants_classes(objective) ? "multilabel" : std::move(objective),
            {column_at(table, columns[0]).name()}};
  bool flags = true;
  std::vector<double> values(rows.size());
  for (const size_t column : columns) {
    task.targets.push_back(column_at(table, column).name());
    FieldReader(table, column, task.target).read(rows, 0, values);
    flags = flags &&
            std::all_of(values.begin(), values.end(), [](double y) { return y == 0 || y == 1; });
  }
  if (task.objective.empty()) task.objective = workers.any(!flags) ? "regression" : "multilabel";
  return task;
}

}  // namespace

Task choose_task(const Table& table, const std::vector<size_t>& columns, const RowSet& rows,
                 const std::string& objective, const Workers& workers) {
  if (objective == "sigmoid_mse")
    fail_usage("the objective sigmoid_mse is for a Net that is fed batches; use regression");
  if (columns.size() > 1) return task_of_several(table, columns, rows, objective, workers);
  const Column& column = column_at(table, columns.front());
  Field target = infer_field(column, rows, workers);
  const bool numeric = target.type == FieldType::kNumber || target.type == FieldType::kTimestamp;
  if (objective.empty() ? numeric && !numbers_are_classes(column, target.type, rows, workers)
                        : !wants_classes(objective)) {
    if (target.is_categorical()) {
      target.type = FieldType::kNumber;
      check_not_all_words(table, columns.front(), target, objective);
    }
    return {objective.empty() ? "regression" : objective, target};
  }
  if (target.type == FieldType::kTimestamp) {
    target.type = workers.any(column.has_labels()) ? FieldType::kCategory : FieldType::kNumber;
  }
  if (target.type == FieldType::kBoolean) {
    // Classes such as "Yes" and "No" keep their spelling.
    const auto labels = count_labels(column, rows, workers);
    if (!parse_boolean(labels.front().first)) target.type = FieldType::kCategory;
  }
  target.labels = class_labels(column, rows, target.type, workers);
  const size_t classes = target.labels.size();
  if (classes == 1) {
    fail("the target {} has only one class, {}; a classifier needs two or more", quote(target.name),
         quote(target.labels.front()));
  }
  if (classes > kMostClasses) {
    fail(
        "the target {} has {} classes, and the limit is {}; if they are amounts, use the objective "
        "regression",
        quote(target.name), classes, kMostClasses);
  }
  if (objective == "binary" && classes != 2) {
    fail("the objective binary needs two classes, but the target {} has {}; use multiclass",
         quote(target.name), classes);
  }
  if (objective.starts_with("multiclass")) return {objective, target};
  return {classes == 2 ? "binary" : "multiclass", target};
}

std::string describe_task(const Task& task) {
  const std::vector<std::string>& labels = task.target.labels;
  if (labels.empty()) {
    std::vector<std::string> names = target_names_of(task.target, task.targets);
    for (std::string& name : names) name = quote(name);
    const bool amounts = objective_spec(task.objective).target == ObjectiveSpec::Target::kAmount &&
                         task.objective != "regression";
    return fmt::format("{}{} on {}", task.objective, amounts ? " regression" : "",
                       join(names, ", "));
  }
  if (labels.size() == 2) {
    return fmt::format("binary classification of {}, {} against {}", quote(task.target.name),
                       quote(labels[1]), quote(labels[0]));
  }
  return fmt::format("classification of {} into {} classes", quote(task.target.name),
                     labels.size());
}

}  // namespace gradfold
