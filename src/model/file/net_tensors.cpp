#include "model/file/net_tensors.h"

#include "core/fail.h"

namespace gradfold {

void put_net(TensorFile& file, const NetModel& net) {
  file.set_metadata("graph", print_graph(net.graph));
  file.put("outputs.scale_and_offset", std::vector{net.reading.scale, net.reading.offset});
  for (const Parameter& parameter : net.network.parameters)
    file.put(parameter.name, parameter.get(), parameter.shape);
  if (!net.reading.table) return;
  file.put("table.means", net.reading.table->means);
  file.put("table.scales", net.reading.table->scales);
  file.put("table.flags_missing", net.reading.table->flags_missing);
}

std::shared_ptr<const NetModel> get_net(const TensorFile& file) {
  const auto net = std::make_shared<NetModel>(parse_graph(file.metadata("graph"), "its graph"));
  for (Parameter& parameter : net->network.parameters)
    parameter.set(file.get<float>(parameter.name));
  net->network.repack();
  const std::vector<double> line = file.get<double>("outputs.scale_and_offset");
  if (line.size() != 2) fail("its outputs' scale and offset are not two numbers");
  net->reading.scale = line[0];
  net->reading.offset = line[1];
  if (file.has("table.means")) {
    net->reading.table = {file.get<double>("table.means"), file.get<double>("table.scales"),
                          file.get<uint8_t>("table.flags_missing")};
  }
  return net;
}

}  // namespace gradfold
