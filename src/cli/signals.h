#pragma once

namespace gradfold::cli {

// From now on, Ctrl-C, SIGTERM and SIGHUP ask the job to save what it can and unwind. Ctrl-C or
// SIGTERM a second or more later kills.
void catch_interrupts();

bool is_interrupted();

}  // namespace gradfold::cli
