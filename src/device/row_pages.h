#pragma once

#include <functional>
#include <vector>

#include "device/job.h"

namespace gradfold {

// Arrays with an entry for each row. If they all fit they stay on the device. Otherwise they stay
// on the host, and each pass streams those that it uses.
class RowPages {
 public:
  enum Access { kRead = 1, kWrite = 2, kUpdate = 3 };

  struct Use {
    size_t array = 0;
    Access access = kRead;
    size_t first_plane = 0;
    size_t planes = 1;
  };

  // The rows on the device during a pass. An array's planes are `rows` apart; an empty one is null.
  struct Page {
    size_t rows = 0;
    void* const* where = nullptr;

    template <class T>
    T* at(size_t use) const {
      return static_cast<T*>(where[use]);
    }
  };

  RowPages(DeviceJob& job, size_t rows)
      : job_(job), rows_(rows), page_rows_(std::max<size_t>(rows, 1)) {}

  ~RowPages() { job_.unpin_all(); }  // before its own arrays are freed
  RowPages(const RowPages&) = delete;
  RowPages& operator=(const RowPages&) = delete;

  // Declares an array of (planes, rows, row_bytes), and returns its number. With a null `host` it
  // is only ever used by kernels.
  size_t add(const void* host, size_t row_bytes, size_t planes = 1);
  // Declares an array of (rows, row_bytes) that is on the device already, and stays there.
  size_t add_resident(const void* device, size_t row_bytes);
  // Declares `bytes` that kernels keep for each page, whatever its rows.
  size_t add_for_each_page(size_t bytes);
  // Says that the host will change or fetch the array often.
  void pin(size_t array);

  // Takes the rest of the job's memory as needed, and uploads the arrays if they fit.
  void place();
  size_t page_rows() const { return page_rows_; }

  void host_changed(size_t array);
  void fetch(size_t array);  // brings the host's copy up to date

  void pass(const std::vector<Use>& uses, const std::function<void(Page)>& launch);

 private:
  struct Array {
    char* host = nullptr;
    size_t row_bytes = 0;
    size_t planes = 1;
    char* device = nullptr;  // null if it is streamed
    size_t page_bytes = 0;
    std::vector<char> own = {};
  };

  size_t pages() const { return (rows_ + page_rows_ - 1) / page_rows_; }
  size_t bytes_of(const Array& array) const {
    return array.planes * rows_ * array.row_bytes + pages() * array.page_bytes;
  }

  DeviceJob& job_;
  size_t rows_;
  size_t page_rows_;
  bool resident_ = false;
  std::vector<Array> arrays_;
};

}  // namespace gradfold
