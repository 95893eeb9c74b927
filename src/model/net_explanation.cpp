#include "model/net_explanation.h"

#include <algorithm>
#include <map>

#include "core/random.h"
#include "model/net_model.h"

namespace gradfold {
namespace {

// Each column that the net reads, with its inputs.
using ColumnInputs = std::vector<std::pair<size_t, std::vector<size_t>>>;

// Writes (columns + 1, inputs): the usual inputs, and then one more column of `own` in each row.
void lay_out_path(const BlendNet& net, const ColumnInputs& order, const float* own, float* path) {
  const size_t width = net.inputs.size();
  std::ranges::transform(net.inputs, path, &NetInput::usual);
  for (const auto& [column, inputs] : order) {
    path = std::copy_n(path, width, path + width) - width;
    for (const size_t input : inputs) path[input] = own[input];
  }
}

}  // namespace

void explain_nets(const Context& context, std::span<const BlendNet> nets,
                  const std::vector<FieldReader>& readers, size_t rows,
                  const std::vector<uint32_t>& column_of, size_t cells, size_t step, double* out) {
  for (size_t number = 0; number < nets.size(); ++number) {
    const BlendNet& net = nets[number];
    const size_t width = net.inputs.size();
    const size_t scores = net.net->network.outputs();
    std::map<size_t, std::vector<size_t>> by_column;
    for (size_t input = 0; input < width; ++input)
      by_column[column_of[net.inputs[input].feature]].push_back(input);
    ColumnInputs forward(by_column.begin(), by_column.end());
    shuffle(std::span(forward), Random(0, Purpose::kExplanation, number));
    const std::array<ColumnInputs, 2> orders{forward, {forward.rbegin(), forward.rend()}};

    for_each_slice(context, rows, 32, [&](Range block, size_t) {
      std::vector<double> values(block.size());
      std::vector<float> encoded(block.size() * width);
      for (size_t input = 0; input < width; ++input) {
        readers[net.inputs[input].feature].read(RowSet(rows), block.begin, values);
        net.inputs[input].encode(values, &encoded[input], width);
      }
      std::vector<float> path((forward.size() + 1) * width);
      std::vector<double> along((forward.size() + 1) * scores);
      for (size_t row = block.begin; row < block.end; ++row) {
        for (const ColumnInputs& order : orders) {
          lay_out_path(net, order, &encoded[(row - block.begin) * width], path.data());
          net.run(path.data(), order.size() + 1, along.data());
          for (size_t k = 0; k < scores; ++k) {
            double* own = out + (row * scores + k) * cells;
            own[cells - 1] += along[k] / 2;
            for (size_t turn = 0; turn < order.size(); ++turn)
              own[order[turn].first * step] +=
                  (along[(turn + 1) * scores + k] - along[turn * scores + k]) / 2;
          }
        }
      }
    });
  }
}

}  // namespace gradfold
