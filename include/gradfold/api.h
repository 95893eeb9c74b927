#pragma once

// Marks what the shared library exports. Everything else is hidden.
#define GRADFOLD_API __attribute__((visibility("default")))

namespace gradfold {

// The library's own access to the private parts of public classes.
struct Internals;

}  // namespace gradfold
