#include "interchange/ubjson.h"

#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>

#include "core/fail.h"
#include "core/unicode.h"

namespace gradfold {
namespace {

// A pass that stores nothing. The library's reader recurses, takes any bytes for text, and would
// build a trillion nulls from the few bytes that claim them.
class UbjsonCheck : public nlohmann::json::json_sax_t {
 public:
  explicit UbjsonCheck(size_t bytes) : items_left_(bytes) {}

  bool null() override { return true; }
  bool boolean(bool) override { return true; }
  bool number_integer(int64_t) override { return true; }
  bool number_unsigned(uint64_t) override { return true; }
  bool number_float(double, const std::string&) override { return true; }
  bool binary(binary_t&) override { return true; }
  bool key(std::string& text) override { return string(text); }
  bool string(std::string& text) override {
    if (!is_utf8(text)) fail("its UBJSON holds text that is not UTF-8");
    return true;
  }

  bool start_object(size_t items) override { return start_array(items); }
  bool end_object() override { return end_array(); }
  // The count is SIZE_MAX if the file gives none.
  bool start_array(size_t items) override {
    if (++depth_ > kMostDepth) fail("its UBJSON is nested deeper than the limit of {}", kMostDepth);
    if (items == SIZE_MAX) return true;
    if (items > items_left_)
      fail("its UBJSON is damaged or cut short: it claims more values than it has bytes");
    items_left_ -= items;
    return true;
  }
  bool end_array() override {
    --depth_;
    return true;
  }

  bool parse_error(size_t position, const std::string&, const nlohmann::json::exception&) override {
    fail("its UBJSON is damaged or cut short at byte {}", position);
  }

 private:
  static constexpr int kMostDepth = 64;

  size_t items_left_;
  int depth_ = 0;
};

}  // namespace

nlohmann::json parse_ubjson(std::string_view bytes) {
  UbjsonCheck check(bytes.size());
  if (!nlohmann::json::sax_parse(bytes, &check, nlohmann::json::input_format_t::ubjson))
    fail("its UBJSON is damaged");
  return nlohmann::json::from_ubjson(bytes);
}

}  // namespace gradfold
