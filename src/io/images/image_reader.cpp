#include "io/images/image_reader.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <utility>

#include "core/fail.h"
#include "core/file_bytes.h"
#include "core/file_kinds.h"
#include "core/parallel.h"
#include "core/text.h"
#include "io/images/array_files.h"
#include "io/images/pictures.h"
#include "io/source_files.h"
#include "table/table_access.h"

namespace gradfold {
namespace {

namespace fs = std::filesystem;

Images read_array_of_images(const Context& context, const std::string& path) {
  const ArrayFile array = parse_array(path, read_file(path, &context));
  Images images = Images::of_axes(array.axes, path);
  if (images.count == 0) fail("{} holds no images", path);  // and its header may claim any size
  images.owner = array.values.owner;
  if (array.values.storage == Storage::kUint8) {
    images.bytes = static_cast<const uint8_t*>(array.values.data);
  } else if (array.values.storage == Storage::kFloat32) {
    images.floats = static_cast<const float*>(array.values.data);
  } else {
    const auto floats = std::make_shared<std::vector<float>>();
    floats->reserve(array.values.rows);
    Chunk one = array.values;
    one.rows = images.shape.size();
    std::vector<double> values(one.rows);
    for (size_t index = 0; index < images.count; ++index) {
      Column(path, ColumnType::kNumber, {one}).read(0, values);
      for (const double value : values) floats->push_back(static_cast<float>(value));
      one.data = static_cast<const char*>(one.data) + one.rows * one.stride;
    }
    images.floats = floats->data();
    images.owner = floats;
  }
  return images;
}

// The files under a folder, by their paths within it, in byte order.
struct FolderListing {
  std::vector<std::string> pictures;
  std::vector<std::string> others;
};

// Hidden files are passed over.
FolderListing list_folder(const std::string& folder) {
  constexpr std::array kSuffixes{".png", ".jpg", ".jpeg", ".jpe", ".jfif"};
  FolderListing found;
  try {
    for (fs::recursive_directory_iterator entry(folder,
                                                fs::directory_options::follow_directory_symlink);
         entry != fs::end(entry); ++entry) {
      const std::string suffix = lower_case(entry->path().extension().string());
      if (entry.depth() > 16)
        fail("{} is nested more than 16 deep; is it a loop of links?", entry->path().string());
      if (entry->path().filename().string().starts_with('.')) {
        entry.disable_recursion_pending();
      } else if (!entry->is_directory()) {
        (std::ranges::count(kSuffixes, suffix) > 0 ? found.pictures : found.others)
            .push_back(entry->path().lexically_relative(folder).string());
      }
    }
  } catch (const fs::filesystem_error& error) {
    fail_file("cannot read {}: {}", error.path1().empty() ? folder : error.path1().string(),
              error.code().message());
  }
  std::ranges::sort(found.pictures);
  std::ranges::sort(found.others);
  return found;
}

std::vector<std::string> list_pictures(const Context& context, const std::string& folder) {
  FolderListing found = list_folder(folder);
  if (found.pictures.empty()) {
    for (const std::string& name : found.others) {
      const auto kind = identify_file(peek_file((fs::path(folder) / name).string(), 512));
      if (!kind || kind->content != Content::kPicture) continue;
      fail(
          "the folder {} holds no .png, .jpg or .jpeg file, but {} is {}; save the pictures as one "
          "of those",
          folder, name, kind->name);
    }
    fail(
        "the folder {} holds no .png, .jpg or .jpeg file; name the files of a table by a pattern, "
        "such as {}",
        folder, (fs::path(folder) / "*.csv").string());
  }
  if (!found.others.empty()) {
    note(context, fmt::format("left out {} of {} that are not named as PNG or JPEG, such as {}",
                              count_of(found.others.size(), "file"), folder, found.others.front()));
  }
  return std::move(found.pictures);
}

// Fails if the pictures differ in size, and names the first that lacks the commonest size.
void check_sizes(const std::string& folder, const std::vector<std::string>& files,
                 const std::vector<Picture>& pictures) {
  const auto size_of = [](const Picture& picture) {
    return std::pair(picture.shape.width, picture.shape.height);
  };
  std::map<std::pair<size_t, size_t>, size_t> counts;
  for (const Picture& picture : pictures) ++counts[size_of(picture)];
  const auto count = [](const auto& entry) { return entry.second; };
  const auto usual = std::ranges::max_element(counts, {}, count)->first;
  for (size_t index = 0; index < files.size(); ++index) {
    const auto size = size_of(pictures[index]);
    if (size == usual) continue;
    fail("{} is {} wide and {} high, but most are {} by {}; resize or remove it",
         (fs::path(folder) / files[index]).string(), size.first, size.second, usual.first,
         usual.second);
  }
}

Images read_folder(const Context& context, const std::string& folder, bool wants_grey) {
  Images images;
  images.files = list_pictures(context, folder);
  images.count = images.files.size();
  images.channels_last = true;
  std::vector<Picture> pictures(images.count);
  for_each_task(context, images.count, [&](size_t index, size_t) {
    const std::string path = (fs::path(folder) / images.files[index]).string();
    const std::string bytes = read_file(path);
    try {
      pictures[index] = decode_picture(bytes);
    } catch (const Error& error) {
      fail("cannot read {}: {}; replace or remove the file", path, error.what());
    }
  });
  check_sizes(folder, images.files, pictures);
  // Beside a colour picture, grey ones become colour.
  for (const Picture& picture : pictures) {
    if (picture.shape.channels > images.shape.channels) images.shape = picture.shape;
  }
  const auto all = std::make_shared<std::vector<uint8_t>>();
  all->reserve(images.count * images.shape.size());
  for (Picture& picture : pictures) {
    for (const uint8_t value : std::exchange(picture.values, {}))
      all->insert(all->end(), images.shape.channels / picture.shape.channels, value);
  }
  if (wants_grey && images.shape.channels == 3 && is_grey(*all)) {
    for (size_t pixel = 0; 3 * pixel < all->size(); ++pixel) (*all)[pixel] = (*all)[3 * pixel];
    all->resize(all->size() / 3);
    images.shape.channels = 1;
  }
  images.bytes = all->data();
  images.owner = all;
  return images;
}

// A picture's class is the subfolder that it is in. One that is in none has no label.
std::optional<Column> labels_of_folders(const std::vector<std::string>& files) {
  std::vector<std::string> names;
  for (const std::string& file : files)
    names.push_back(file.find('/') == std::string::npos ? "" : file.substr(0, file.find('/')));
  Column labels = category_column(kLabelColumn, names);
  return labels.labels().empty() ? std::nullopt : std::optional(std::move(labels));
}

Column read_labels(const Context& context, const std::string& path, size_t count) {
  ArrayFile array = parse_array(path, read_file(path, &context));
  if (array.axes.empty() || array.axes.front() != count || array.values.rows != count)
    fail("{} holds {} values, but there are {} images, which need one label each", path,
         array.values.rows, count);
  return {kLabelColumn, ColumnType::kNumber, {std::move(array.values)}};
}

}  // namespace

bool holds_images(const std::string& path) {
  std::error_code absent;
  return fs::is_directory(path, absent) || is_array_file(peek_contents(path));
}

std::vector<std::string> pictures_in(const std::string& folder) {
  std::vector<std::string> paths = list_folder(folder).pictures;
  for (std::string& path : paths) path = (fs::path(folder) / path).string();
  return paths;
}

Table read_images(const Context& context, const std::string& path, const std::string& labels) {
  return read_images_for(context, path, labels, 3);
}

Table read_images_for(const Context& context, const std::string& path, const std::string& labels,
                      size_t channels) {
  std::error_code absent;
  Images images = fs::is_directory(path, absent) ? read_folder(context, path, channels == 1)
                                                 : read_array_of_images(context, path);
  std::optional<Column> classes =
      labels.empty() ? labels_of_folders(images.files) : read_labels(context, labels, images.count);
  Table table;
  add_file(table, path, table.rows());
  if (!labels.empty()) add_side_file(table, labels);
  add_columns(table, {Column(kImageColumn, std::move(images))});
  if (classes) add_columns(table, {std::move(*classes)});
  return table;
}

}  // namespace gradfold
