// Serves a trained model from C99, and from any language that can call it. See docs/c.md.
//
// A call that fails returns -1 or NULL, and leaves the reason in gradfold_last_error(). A model
// never changes, so any number of threads may use it at once. Texts are UTF-8, and those that a
// model returns last until it is freed.
#ifndef GRADFOLD_C_API_H
#define GRADFOLD_C_API_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#ifdef __GNUC__
#pragma GCC visibility push(default)
#endif

/// A loaded model.
typedef struct GradfoldModel GradfoldModel;  // NOLINT(modernize-use-using)

/// The values of the argument `output`.
enum GradfoldOutput {
  GRADFOLD_VALUE = 0,  ///< a regression's value, or a probability for each class
  GRADFOLD_RAW = 1     ///< scores before the link function; a binary model has one
};

/// Returns the library's version, such as "0.1.0".
const char* gradfold_version(void);

/// Why this thread's last failed call failed, or "". The text lasts until its next failure.
const char* gradfold_last_error(void);

/// Reads a Gradfold model, or imports another library's. Returns NULL on failure.
GradfoldModel* gradfold_load(const char* path);
/// The same from `size` bytes of memory, which are not kept.
GradfoldModel* gradfold_load_bytes(const void* bytes, size_t size);

/// Frees a model that no other thread is using. NULL is allowed.
void gradfold_free(GradfoldModel* model);

/// Counts the features, which are the columns that a row holds. Any columns of offsets come last.
int64_t gradfold_feature_count(const GradfoldModel* model);
/// Returns the name of a feature, which counts from 0, or NULL if there is no such one.
const char* gradfold_feature_name(const GradfoldModel* model, size_t feature);
/// "number", "boolean", "timestamp", "category", "bag", "image" or "offset".
const char* gradfold_feature_type(const GradfoldModel* model, size_t feature);
/// How many numbers a row has: one for each feature, or for each value of an image.
int64_t gradfold_row_size(const GradfoldModel* model);

/// How many values are predicted for each row.
int64_t gradfold_output_count(const GradfoldModel* model, int output);
/// Counts the classes. A regression has none.
int64_t gradfold_class_count(const GradfoldModel* model);
/// Returns the class of output number `index`, or NULL if there is no such one.
const char* gradfold_class_label(const GradfoldModel* model, size_t index);

/// Predicts from text, as the command does from a file. `cells` is (row_count, feature_count) and
/// `out` is (row_count, output count), both row-major; `out_size` counts its values. NULL and ""
/// are missing. With `threads` of 1 the calling thread works alone, and 0 uses every usable core.
/// Returns 0, or -1 if a size is wrong or a cell cannot be read.
int gradfold_predict_text(const GradfoldModel* model, const char* const* cells, size_t row_count,
                          size_t feature_count, int output, int threads, double* out,
                          size_t out_size);

/// Sets `value` to the number that stands for a text in a row of numbers: a category's code, a
/// date's seconds since 1970, 1 or 0 for a boolean, or NaN for what is missing. Returns 0, or -1 if
/// the text cannot be read.
int gradfold_encode(const GradfoldModel* model, size_t feature, const char* text, double* value);

/// Predicts from numbers, which is faster. `rows` is (row_count, row_size). NaN is missing, and a
/// category is given by its code from gradfold_encode(), even if its label is a number. The other
/// arguments and the result are those of gradfold_predict_text().
int gradfold_predict(const GradfoldModel* model, const double* rows, size_t row_count,
                     size_t row_size, int output, int threads, double* out, size_t out_size);
/// The same for floats.
int gradfold_predict_float(const GradfoldModel* model, const float* rows, size_t row_count,
                           size_t row_size, int output, int threads, double* out, size_t out_size);
/// The same for one row, on the calling thread.
int gradfold_predict_row(const GradfoldModel* model, const double* row, size_t row_size, int output,
                         double* out, size_t out_size);

#ifdef __GNUC__
#pragma GCC visibility pop
#endif
#ifdef __cplusplus
}
#endif

#endif
