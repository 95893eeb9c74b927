#pragma once

#include <memory>
#include <string>

#include "chess/formats.h"
#include "core/platform/files.h"

namespace gradfold::chess {

// The file appears only on commit().
class PositionWriter {
 public:
  // Counts of the records that the format could not hold whole.
  struct Losses {
    size_t unscored = 0;  // this and the next two are left out
    size_t unfinished = 0;
    size_t moveless = 0;
    size_t chess960 = 0;  // these lose their Chess960 rights, and any move that uses one
  };

  // Throws if the format cannot be written.
  PositionWriter(const std::string& path, Format format);

  void add(const Record& record);
  void commit();
  size_t records() const { return records_; }
  Losses losses() const { return losses_; }

 private:
  void encode(const Record& record);

  Format format_;
  const FormatSpec& spec_ = spec_of(format_);
  OutputFile file_;
  std::unique_ptr<Encoder> encoder_;  // null for a format that writes each record by itself
  std::string pending_;
  size_t records_ = 0;
  Losses losses_;
};

}  // namespace gradfold::chess
