// Works out how a file marks its fields and its comments.
#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "gradfold/context.h"
#include "io/csv/csv_scanner.h"
#include "options/fit_spec.h"

namespace gradfold {

struct CsvRecord {
  size_t offset = 0;
  std::vector<std::string> fields;

  size_t filled() const { return fields.size() - std::count(fields.begin(), fields.end(), ""); }
  // The number of fields up to the last that is not empty.
  size_t extent() const {
    return fields.rend() - std::find_if(fields.rbegin(), fields.rend(),
                                        [](const std::string& field) { return !field.empty(); });
  }
};

struct UsualWidth {
  size_t fields = 1;
  size_t records = 0;  // how many records have that many fields; 0 if `fields` is 1
};

// Up to 100 records from `start`. It stops at a malformed one, which the full read will report.
std::vector<CsvRecord> first_records(const CsvText& csv, size_t start);

UsualWidth usual_width(std::span<const CsvRecord> records);

// The largest extent of any record, or `most` if that is less.
size_t widest_record(const CsvText& csv, size_t start, size_t most);

// Whether the field is a number or a date.
bool is_value(const std::string& field);

// Sets the dialect, and returns the offset after the lines that are to be skipped.
size_t detect_dialect(const Context& context, CsvText& csv, const ReadingSpec& options);

}  // namespace gradfold
