// Whose a checkpoint is. A run replaces and removes only one that it wrote or resumed from. Another
// run's, if it has the name that this one needs, is set aside as STEM.N-checkpoint.gf.
#pragma once

#include <string>
#include <vector>

#include "gradfold/context.h"
#include "model/file/safetensors.h"
#include "options/fit_spec.h"

namespace gradfold {

class CheckpointFile {
 public:
  // `stem` is the option `checkpoint`.
  explicit CheckpointFile(std::string stem);

  const std::string& path() const { return path_; }

  // Fails if the file cannot be written, or if something other than a checkpoint has its name.
  // With `resumes`, returns the bytes of the one that is there, if any, and makes it this run's.
  std::string open(const Context& context, bool resumes);
  void write(const Context& context, TensorFile& file);

  // For a run that cannot resume from path(): what else it can do.
  std::string ways_out() const;

 private:
  std::string stem_;
  std::string path_;
  std::string own_header_;  // empty until the run has a checkpoint
};

// For the command, whose process makes one run. Made before that run, it finds its checkpoint
// after.
class CheckpointWatch {
 public:
  explicit CheckpointWatch(const FitSpec& options);

  // Empty if the run wrote none.
  std::string written() const;
  // Once the run's model is saved: removes its checkpoint, and puts back the one that it set aside.
  void clean_up() const;

 private:
  std::string stem_;
  bool resumes_;
  std::vector<std::string> earlier_headers_;  // the first is of the usual name, there or not
};

}  // namespace gradfold
