#include "core/platform/process.h"

#include <pthread.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <ctime>

namespace gradfold {
namespace {

// One request often comes as two signals: `timeout` sends to the process and then to its group.
constexpr int64_t kEchoMilliseconds = 1000;
constexpr int64_t kNever = -1;

std::atomic<int64_t> interrupted_at = kNever;  // in milliseconds
std::atomic<bool> was_forked = false;

void on_interrupt(int signal) {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  const int64_t now = int64_t{time.tv_sec} * 1000 + time.tv_nsec / 1'000'000;
  // The same signal may have ended whatever reads the progress, such as `tee`.
  std::signal(SIGPIPE, SIG_IGN);
  int64_t first = kNever;
  if (interrupted_at.compare_exchange_strong(first, now) || signal == SIGHUP ||
      now - first < kEchoMilliseconds)
    return;
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

int process_id() { return getpid(); }

void watch_for_forks() {
  [[maybe_unused]] static const int once =
      pthread_atfork(nullptr, nullptr, [] { was_forked = true; });
}

bool has_lost_threads() { return was_forked.load(std::memory_order_relaxed); }

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::optional<std::string_view> environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? std::optional<std::string_view>(value) : std::nullopt;
}

size_t terminal_width() {
  if (isatty(STDERR_FILENO) != 1) return 0;
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 1 ? size.ws_col : 80;
}

void catch_interrupts() {
  // Without SA_RESTART, a read that waits for input returns.
  struct sigaction action {};
  action.sa_handler = on_interrupt;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
  struct sigaction inherited {};
  sigaction(SIGHUP, nullptr, &inherited);
  if (inherited.sa_handler != SIG_IGN) sigaction(SIGHUP, &action, nullptr);  // nohup ignores it
  std::signal(SIGBUS, [](int) {
    constexpr std::string_view kMessage =
        "gradfold: a file was cut short while it was being read\n";
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, kMessage.data(), kMessage.size());
    _exit(1);
  });
  std::signal(SIGXFSZ, SIG_IGN);  // a file size limit then fails the write instead
}

void outlive_closed_pipes() { std::signal(SIGPIPE, SIG_IGN); }

bool is_interrupted() { return interrupted_at != kNever; }

}  // namespace gradfold
