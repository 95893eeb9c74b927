#include "report/html.h"

#include <fmt/format.h>

#include <cmath>
#include <map>

namespace gradfold::html {
namespace {

constexpr std::string_view kStyle = R"(
.gradfold{font:14px/1.5 system-ui,sans-serif;color:#1c2430;background:#fff;max-width:1160px;margin:auto;padding:8px 20px 20px;text-align:left}
.gradfold h1{font-size:24px;margin:12px 0 0;overflow-wrap:anywhere}
.gradfold h2{font-size:17px;margin:28px 0 10px;padding-bottom:4px;border-bottom:1px solid #d9dee5}
.gradfold p{margin:6px 0}
.gradfold .aside{color:#566070}
.gradfold .warning{background:#fff3dc;border-left:4px solid #d98200;padding:8px 12px;margin:12px 0}
.gradfold figure{display:inline-block;vertical-align:top;margin:0 16px 14px 0;max-width:100%;overflow-x:auto}
.gradfold figcaption{font-weight:600}
.gradfold svg{font-size:11px;max-width:100%;display:block}
.gradfold .legend{max-width:360px;font-size:12px}
.gradfold .legend span{display:inline-block;margin-right:10px;overflow-wrap:anywhere}
.gradfold table{border-collapse:collapse;font-variant-numeric:tabular-nums;margin:0}
.gradfold th,.gradfold td{padding:3px 18px 3px 0;text-align:left;max-width:380px;overflow-wrap:anywhere;background:#fff}
.gradfold th{color:#566070}
.gradfold .matrix th,.gradfold .matrix td{padding:4px 7px;text-align:center;font-size:12px;max-width:110px}
.gradfold .bar{display:inline-block;height:11px;background:#2467b3;margin-right:6px}
.gradfold img{height:84px;margin:0 4px 4px 0;image-rendering:pixelated;display:inline}
)";

std::string base64(std::string_view bytes) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (size_t at = 0; at < bytes.size(); at += 3) {
    const std::string_view group = bytes.substr(at, 3);
    uint32_t bits = 0;
    for (size_t i = 0; i < group.size(); ++i)
      bits |= uint32_t{static_cast<uint8_t>(group[i])} << (16 - 8 * i);
    for (size_t i = 0; i < 4; ++i)
      text += i <= group.size() ? kDigits[bits >> (18 - 6 * i) & 63] : '=';
  }
  return text;
}

}  // namespace

std::string escape(std::string_view text) {
  static const std::map<char, std::string_view> entities{{'&', "&amp;"},  {'<', "&lt;"},
                                                         {'>', "&gt;"},   {'"', "&quot;"},
                                                         {'\'', "&#39;"}, {'$', "&#36;"}};
  std::string safe;
  for (const char c : text) {
    if (const auto found = entities.find(c); found != entities.end()) {
      safe += found->second;
    } else {
      safe += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
    }
  }
  return safe;
}

std::string number(double value) {
  return std::fabs(value) >= 1e4 && std::fabs(value) < 1e7 ? fmt::format("{:.0f}", value)
                                                           : fmt::format("{:.4g}", value + 0.0);
}

std::string percent(double fraction) { return fmt::format("{:.1f}%", 100 * fraction); }

std::string paragraph(std::string_view text, std::string_view kind) {
  return fmt::format("<p class=\"{}\">{}</p>\n", kind, escape(text));
}

std::string section(std::string_view title, std::string_view body) {
  return body.empty() ? ""
                      : fmt::format("<section><h2>{}</h2>\n{}</section>\n", escape(title), body);
}

std::string figure(std::string_view caption, std::string_view body) {
  return fmt::format("<figure><figcaption>{}</figcaption>{}</figure>\n", escape(caption), body);
}

std::string table(const std::vector<std::vector<std::string>>& rows) {
  std::string text = "<table>";
  for (const std::vector<std::string>& row : rows) {
    text += "<tr>";
    for (const std::string& entry : row)
      text += fmt::format("<{0}>{1}</{0}>", &row == rows.data() ? "th" : "td", escape(entry));
    text += "</tr>\n";
  }
  return text + "</table>\n";
}

std::string bars(const std::vector<std::pair<std::string, double>>& fractions) {
  std::string text;
  for (const auto& [name, fraction] : fractions) {
    text += fmt::format(
        "<tr><td>{}</td><td><span class=\"bar\" style=\"width:{:.0f}px\"></span>{}</td></tr>\n",
        escape(name), 300 * fraction / std::max(fractions.front().second, 1e-9), percent(fraction));
  }
  return "<table>" + text + "</table>\n";
}

std::string image(std::string_view png, std::string_view description) {
  return fmt::format(R"(<img alt="{}" src="data:image/png;base64,{}">)", escape(description),
                     base64(png));
}

std::string fragment(std::string_view body) {
  // The second class keeps a notebook from typesetting what looks like mathematics.
  return fmt::format("<div class=\"gradfold tex2jax_ignore\"><style>{}</style>\n{}</div>\n", kStyle,
                     body);
}

std::string page(std::string_view title, std::string_view fragment) {
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<title>{}</title></head><body>
{}</body></html>
)",
                     escape(title), fragment);
}

}  // namespace gradfold::html
