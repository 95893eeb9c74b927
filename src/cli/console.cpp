#include "cli/console.h"

#include <cerrno>
#include <cmath>
#include <cstdio>
#include <system_error>

#include "core/fail.h"
#include "core/platform/process.h"

namespace gradfold::cli {
namespace {

constexpr double kSecondsBetweenBars = 0.1;
constexpr double kSecondsBetweenLines = 2;
constexpr size_t kBarWidth = 20;

void show(const std::string& text) { std::fputs(text.c_str(), stderr); }

std::string duration(double seconds) {
  const auto whole = std::llround(seconds);
  if (whole >= 3600) return fmt::format("{}h{:02}m", whole / 3600, whole / 60 % 60);
  return whole >= 60 ? fmt::format("{}m{:02}s", whole / 60, whole % 60) : fmt::format("{}s", whole);
}

std::string status(const Progress& progress, std::string_view unit) {
  const double left = progress.seconds / progress.step * (progress.steps - progress.step);
  std::string text =
      fmt::format("{} {}/{}  {} left", unit, progress.step, progress.steps, duration(left));
  std::string_view set;
  for (const Score& score : progress.scores) {
    if (score.set != set) text += fmt::format("  {}:", set = score.set);
    text += fmt::format(" {} {:.5g}", score.metric, score.value);
  }
  return text;
}

}  // namespace

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    fail_file("cannot write to standard output: {}", std::generic_category().message(errno));
  }
}

void print_json(Json result, const Stopwatch* stopwatch) {
  if (stopwatch != nullptr) result["seconds"] = stopwatch->seconds();
  print(result.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n");
}

Console::Console(std::string_view unit) : unit_(unit), terminal_(terminal_width() > 0) {}

void Console::note(const std::string& text) {
  clear_bar();
  show(text + "\n");
}

void Console::progress(const Progress& progress) {
  const double interval = terminal_ ? kSecondsBetweenBars : kSecondsBetweenLines;
  const bool last = progress.step == progress.steps;
  if (progress.step > 1 && !last && progress.seconds - shown_at_ < interval) return;
  shown_at_ = progress.seconds;
  // A slow step's scores are worth keeping on the screen.
  const bool slow = progress.seconds > kSecondsBetweenLines * progress.step;
  if (!terminal_ || slow) return note(status(progress, unit_));
  const std::string filled(kBarWidth * progress.step / progress.steps, '#');
  const std::string line = fmt::format("[{:.<{}}] {}", filled, kBarWidth, status(progress, unit_));
  show(fmt::format("\r{}\x1b[K", line.substr(0, terminal_width() - 1)));
  bar_is_shown_ = true;
  if (last) clear_bar();
}

void Console::clear_bar() {
  if (bar_is_shown_) show("\r\x1b[K");
  bar_is_shown_ = false;
}

}  // namespace gradfold::cli
