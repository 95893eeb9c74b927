// Sets the held-out log loss of integer histograms beside that of the double-precision reference.
// Usage: rounding_driver ROWS. Prints both losses.

#include <iostream>

#include "reference/boosting.h"

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  const gradfold::testing::Recipe recipe{
      .rows = std::stoul(arguments.at(0)), .features = 8, .classes = 2};
  const auto [ours, reference] = gradfold::testing::held_out_losses(
      recipe, {{"n_estimators", 30}, {"num_leaves", 63}, {"learning_rate", 0.3}});
  std::cout.precision(9);
  std::cout << ours << ' ' << reference << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
