// Times a fit through the public C++ interface, to set beside the same fit from Python.
// Usage: fit_driver FEATURES.f32 TARGET.f32 THREADS [OPTION VALUE]...
// The files hold raw floats, (rows, features) and (rows). Prints the seconds.

#include <gradfold/gradfold.h>

#include <chrono>
#include <filesystem>
#include <fstream>
#include <iostream>

namespace {

std::vector<float> read_floats(const std::string& path) {
  std::vector<float> values(std::filesystem::file_size(path) / sizeof(float));
  std::ifstream(path, std::ios::binary)
      .read(reinterpret_cast<char*>(values.data()),
            static_cast<std::streamsize>(values.size() * sizeof(float)));
  return values;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  const std::vector<float> features = read_floats(arguments.at(0));
  const std::vector<float> target = read_floats(arguments.at(1));
  gradfold::Options options{{"target", "target"}};
  for (size_t i = 3; i < arguments.size(); i += 2) options.set(arguments[i], arguments.at(i + 1));
  std::vector<std::string> names(features.size() / target.size());
  for (size_t i = 0; i < names.size(); ++i) names[i] = std::to_string(i);

  const auto start = std::chrono::steady_clock::now();
  const gradfold::Context context(std::stoi(arguments.at(2)));
  gradfold::train(context, gradfold::Table().add_matrix(names, features).add("target", target),
                  options);
  std::cout << std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count()
            << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
