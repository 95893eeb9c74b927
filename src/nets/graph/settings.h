#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace gradfold {

// The settings of one section of a net's file, as text. A list is joined by commas.
using SettingTexts = std::map<std::string, std::string>;

// Reads settings by type, and remembers which were asked for, so that a misspelt one is noticed.
class SettingReader {
 public:
  explicit SettingReader(const SettingTexts& texts) : texts_(texts) {}

  // Without a fallback, the setting is required.
  std::string text(const std::string& key, std::optional<std::string> fallback = {});
  size_t count(const std::string& key, size_t low, size_t high,
               std::optional<size_t> fallback = {});
  double real(const std::string& key, std::optional<double> fallback = {});
  bool flag(const std::string& key, bool fallback);
  // Returns the value's position among `choices`. The first is the fallback.
  size_t choice(const std::string& key, const std::vector<std::string>& choices);
  // These lists are empty if the setting is absent.
  std::vector<double> reals(const std::string& key);
  std::vector<int64_t> integers(const std::string& key, int64_t low, int64_t high);

  bool has(const std::string& key);
  void refuse_unknown() const;

 private:
  const SettingTexts& texts_;
  std::set<std::string> asked_;
};

}  // namespace gradfold
