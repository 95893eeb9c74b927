// Small networks whose scores a model adds to those of its forest. They read what its trees read.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "trees/forest/forest.h"

namespace gradfold {

struct NetModel;

struct NetInput {
  enum class Kind : uint8_t {
    kNumber,  // z / √(1 + (z / kSoftLimit)²) of z = (value − centre) × scale; 0 if it is missing
    kMissing,  // these three are 1 or 0
    kCode,     // the category is `centre`
    kAbove,    // the level of an ordered category is above `centre`
  };
  static constexpr double kSoftLimit = 3;
  static constexpr double kHardLimit = 1e6;  // on z, so that its square is finite

  uint32_t feature = 0;  // numbered as the trees number them
  Kind kind = Kind::kNumber;
  double centre = 0;
  double scale = 1;
  float usual = 0;  // its mean in training, which explanations start from

  // Writes the input for each value to out[0], out[stride] and so on.
  void encode(std::span<const double> values, float* out, size_t stride) const;
};

struct BlendNet {
  std::vector<NetInput> inputs;
  std::shared_ptr<const NetModel> net;
  double low = 0;  // the net's scores are kept from here to `high`, and then multiplied by `share`
  double high = 0;
  double share = 1;

  // Writes (rows, scores) of what the net adds, from (rows, inputs).
  void run(const float* encoded, size_t rows, double* scores) const;
};

using ReadValues = std::function<void(size_t feature, std::span<double> values)>;

// Adds to `raw`, which is (scores, rows) with a stride. A thread allocates only on its first call,
// or for larger work.
void add_net_scores(std::span<const BlendNet> nets, size_t rows, const ReadValues& read,
                    double* raw, size_t stride);
// The same for a table, where `raw` is (scores, rows).
void add_net_scores(const Context& context, std::span<const BlendNet> nets,
                    const std::vector<FieldReader>& readers, const RowSet& rows, double* raw);

// Throws unless the nets fit these features and that many scores.
void check_blend_nets(std::span<const BlendNet> nets, const std::vector<Field>& features,
                      size_t scores);

// Calls `change` while the forest has one more tree, with a node for each of the nets' inputs. What
// it does to the features and codes of nodes is then done to the inputs too.
void with_inputs_as_nodes(std::vector<BlendNet>& nets, Forest& forest,
                          const std::function<void()>& change);

}  // namespace gradfold
