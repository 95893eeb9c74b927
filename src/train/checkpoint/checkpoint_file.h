// A fit replaces and removes only a checkpoint that it wrote or resumed from. If another fit's has
// the name that it needs, that file is set aside as STEM.N-checkpoint.gf.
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

  // Fails if the file cannot be written, or if something other than a checkpoint has its name. With
  // `resumes`, it returns the bytes of any checkpoint there, which then belongs to this fit.
  std::string open(const Context& context, bool resumes);
  void write(const Context& context, TensorFile& file);

  // Advice that ends the error when the fit cannot resume from path().
  std::string ways_out() const;

 private:
  std::string stem_;
  std::string path_;
  std::string own_header_;  // empty until the fit has a checkpoint
};

// Finds the checkpoint that the command's one fit wrote. It must be made before that fit starts.
class CheckpointWatch {
 public:
  explicit CheckpointWatch(const FitSpec& options);

  // The checkpoint's path, or "" if the fit wrote none.
  std::string written() const;
  // Removes the fit's checkpoint, and puts back any that it set aside. Save the model first.
  void clean_up() const;

 private:
  std::string stem_;
  bool resumes_;
  std::vector<std::string> earlier_headers_;  // starts with the usual path's, even if empty
};

}  // namespace gradfold
