#include "model/file/net_tensors.h"

#include "core/fail.h"
#include "model/net_model.h"

namespace gradfold {
namespace {

std::string blend_prefix(size_t net) { return fmt::format("net.{}:", net); }

// Calls visit(tensor name, stored type, member) for each field of an input.
template <class Visit>
void for_each_input_field(const Visit& visit) {
  visit("inputs.feature", uint32_t{}, &NetInput::feature);
  visit("inputs.kind", uint8_t{}, &NetInput::kind);
  visit("inputs.centre", double{}, &NetInput::centre);
  visit("inputs.scale", double{}, &NetInput::scale);
  visit("inputs.usual", float{}, &NetInput::usual);
}

}  // namespace

void put_net(TensorFile& file, const NetModel& net, const std::string& prefix) {
  file.set_metadata(prefix + "graph", print_graph(net.graph));
  file.put(prefix + "outputs.scale_and_offset", std::vector{net.reading.scale, net.reading.offset});
  for (const Parameter& parameter : net.network.parameters)
    file.put(prefix + parameter.name, parameter.get(), parameter.shape);
  if (!net.reading.table) return;
  file.put(prefix + "table.means", net.reading.table->means);
  file.put(prefix + "table.scales", net.reading.table->scales);
  file.put(prefix + "table.flags_missing", net.reading.table->flags_missing);
}

std::shared_ptr<const NetModel> get_net(const TensorFile& file, const std::string& prefix) {
  const auto net =
      std::make_shared<NetModel>(parse_graph(file.metadata(prefix + "graph"), "its graph"));
  for (Parameter& parameter : net->network.parameters)
    parameter.set(file.get<float>(prefix + parameter.name));
  net->network.repack();
  const std::vector<double> line = file.get<double>(prefix + "outputs.scale_and_offset");
  if (line.size() != 2) fail("its outputs' scale and offset are not two numbers");
  net->reading.scale = line[0];
  net->reading.offset = line[1];
  if (file.has(prefix + "table.means")) {
    net->reading.table = {file.get<double>(prefix + "table.means"),
                          file.get<double>(prefix + "table.scales"),
                          file.get<uint8_t>(prefix + "table.flags_missing")};
  }
  return net;
}

void put_blend_nets(TensorFile& file, const std::vector<BlendNet>& nets) {
  for (size_t index = 0; index < nets.size(); ++index) {
    const BlendNet& net = nets[index];
    const std::string prefix = blend_prefix(index);
    put_net(file, *net.net, prefix);
    file.put(prefix + "low_high_share", std::vector{net.low, net.high, net.share});
    for_each_input_field([&]<class Stored>(const char* name, Stored, auto member) {
      std::vector<Stored> values;
      values.reserve(net.inputs.size());
      for (const NetInput& input : net.inputs) values.push_back(static_cast<Stored>(input.*member));
      file.put(prefix + name, values);
    });
  }
}

std::vector<BlendNet> get_blend_nets(const TensorFile& file) {
  std::vector<BlendNet> nets;
  for (std::string prefix; file.has((prefix = blend_prefix(nets.size())) + "low_high_share");) {
    const std::vector<double> use = file.get<double>(prefix + "low_high_share");
    if (use.size() != 3) fail("its tensor {}low_high_share is not three numbers", prefix);
    BlendNet& net = nets.emplace_back(BlendNet{{}, get_net(file, prefix), use[0], use[1], use[2]});
    net.inputs.resize(file.get<uint8_t>(prefix + "inputs.kind").size());
    for_each_input_field(
        [&]<class Stored, class Held>(const char* name, Stored, Held NetInput::*member) {
          const std::vector<Stored> values = file.get<Stored>(prefix + name);
          if (values.size() != net.inputs.size())
            fail("its tensor {}{} does not fit the net's inputs", prefix, name);
          for (size_t index = 0; index < values.size(); ++index)
            net.inputs[index].*member = static_cast<Held>(values[index]);
        });
  }
  return nets;
}

}  // namespace gradfold
