#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "core/stopwatch.h"
#include "gradfold/context.h"

namespace gradfold::cli {

// Writes to standard output, and throws if that fails.
void print(std::string_view text);

using Json = nlohmann::ordered_json;

// Prints the result of --json on one line. A stopwatch adds its "seconds" as the last key.
void print_json(Json result, const Stopwatch* stopwatch = nullptr);

// Shows notes and progress on standard error: a bar on a terminal, and plain lines elsewhere.
class Console {
 public:
  // `unit` names a step of training: "round" or "epoch".
  explicit Console(std::string_view unit);
  ~Console() { clear_bar(); }
  Console(const Console&) = delete;
  Console& operator=(const Console&) = delete;

  void note(const std::string& text);
  void progress(const Progress& progress);

 private:
  void clear_bar();

  std::string_view unit_;
  bool terminal_;
  bool bar_is_shown_ = false;
  double shown_at_ = 0;
};

}  // namespace gradfold::cli
