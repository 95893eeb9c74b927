// Trains on a file, reloads the model from bytes, and predicts one row with no allocation.
// Usage: embed examples/penguins.csv

#include <gradfold/gradfold.h>

#include <algorithm>
#include <array>
#include <iostream>

int main(int argc, char** argv) try {
  const gradfold::Context context;
  const gradfold::Options options{
      {"target", "species"}, {"drop", "island,sex,year"}, {"n_estimators", 50}};
  const gradfold::Table table =
      gradfold::read_table(context, argc > 1 ? argv[1] : "penguins.csv", options);
  const std::vector<std::byte> bytes = gradfold::train(context, table, options).to_bytes();

  const gradfold::Model model = gradfold::load(bytes);
  const std::array penguin{48.0, 15.0, 220.0, 5200.0};  // in the order of model.feature_names()
  std::array<double, 3> shares{};
  model.predict(penguin, shares);
  const auto likeliest = std::max_element(shares.begin(), shares.end()) - shares.begin();
  std::cout << "predicted " << model.classes()[likeliest] << '\n';
  return 0;
} catch (const gradfold::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
