// The public functions that take options and do not train. Each parses them, and calls down.
#include "interchange/foreign.h"
#include "io/text_table.h"
#include "options/declarations.h"

namespace gradfold {

Table read_table(const Context& context, const std::string& path, const Options& options) {
  return TextTable(context, {path}, {parse_options(options)}).read();
}

Table read_table(const Context& context, const std::string& path, const Model& model,
                 const Options& options) {
  const FitSpec parsed = parse_options(options);
  const bool trains_on = parsed.sources.init_model.is_set();
  return TextTable(context, {path}, {parsed, &state_of(model).schema, trains_on}).read();
}

std::vector<Score> Model::evaluate(const Context& context, const Table& table,
                                   const Options& options) const {
  return gradfold::evaluate(context, *this, table, parse_options(options)).scores;
}

std::vector<Score> Model::export_to(const std::string& path, const std::string& format,
                                    const Options& options) const {
  return export_model(*state_, path, format, parse_options(options));
}

}  // namespace gradfold
