// Predicts one row, whose features are given by name. Those that are not given are missing.
// Usage: serve penguins.gf island=Biscoe bill_length_mm=48 flipper_length_mm=220

#include <gradfold/c_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// The text after "name=" in one of the arguments, or NULL.
static const char* find_value(const char* name, char** arguments) {
  const size_t length = strlen(name);
  for (; *arguments != NULL; ++arguments) {
    if (strncmp(*arguments, name, length) == 0 && (*arguments)[length] == '=')
      return *arguments + length + 1;
  }
  return NULL;
}

static int print_prediction(const GradfoldModel* model, char** arguments) {
  const size_t features = (size_t)gradfold_feature_count(model);
  const size_t outputs = (size_t)gradfold_output_count(model, GRADFOLD_VALUE);
  const char** cells = malloc(features * sizeof *cells);
  double* out = malloc(outputs * sizeof *out);
  for (size_t feature = 0; cells != NULL && feature < features; ++feature)
    cells[feature] = find_value(gradfold_feature_name(model, feature), arguments);

  const int status =
      gradfold_predict_text(model, cells, 1, features, GRADFOLD_VALUE, 1, out, outputs);
  for (size_t k = 0; status == 0 && k < outputs; ++k) {
    const int has_classes = gradfold_class_count(model) > 0;
    printf("%s %.17g\n", has_classes ? gradfold_class_label(model, k) : "prediction", out[k]);
  }
  free(cells);
  free(out);
  return status;
}

int main(int argc, char** argv) {
  if (argc < 2) {
    fputs("usage: serve MODEL [FEATURE=VALUE]...\n", stderr);
    return 2;
  }
  GradfoldModel* model = gradfold_load(argv[1]);
  const int failed = model == NULL || print_prediction(model, argv + 2) != 0;
  if (failed) fprintf(stderr, "%s\n", gradfold_last_error());
  gradfold_free(model);
  return failed;
}
