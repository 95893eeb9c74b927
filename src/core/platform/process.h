// The running process: its number, machine, environment, terminal and signals.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace gradfold {

int process_id();
std::string host_name();
std::optional<std::string_view> environment_variable(const char* name);

// Call this before starting threads that will outlive the call. In any process that is forked
// later, and so lacks those threads, has_lost_threads() is then true.
void watch_for_forks();
bool has_lost_threads();

// The columns of the terminal that shows standard error, or 0 if that goes to no terminal.
size_t terminal_width();

// Makes Ctrl-C, SIGTERM and SIGHUP set is_interrupted(), so that the job can save what it has.
// Another Ctrl-C or SIGTERM, a second or more later, kills. Only the command may call this.
void catch_interrupts();
bool is_interrupted();
// Makes a write to a closed pipe fail, where it would kill the process. Only the command may call
// this.
void outlive_closed_pipes();

}  // namespace gradfold
