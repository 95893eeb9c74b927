// What is particular to nets whose first layer is an image.
#pragma once

#include "train/nets/net_run.h"

namespace gradfold {

// If the table starts with images, turns the graph's table layer into their pixels as a vector.
void flatten_images(GraphSpec& graph, const Table& table);

// Whether the net's output is an image, as an autoencoder's is, for the images of this table.
bool makes_images(const NetRecipe& recipe, const Table& table);

// The target is the column of images that the option `target` names, or else the input itself.
Fit fit_image_to_image(const Context& context, const NetRecipe& recipe, const Table& table,
                       const std::vector<Table>& valid, NetJournal& journal);

// Unless a target is set, makes it the labels from read_images(), as classes if they are whole.
FitSpec with_image_labels(FitSpec options, const Table& table);

}  // namespace gradfold
