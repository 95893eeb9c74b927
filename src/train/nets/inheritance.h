// The weights that a net takes from the one that its training starts from.
#pragma once

#include "nets/optim/trainer.h"

namespace gradfold {

// Sets each of the trainer's tensors so that it does what its namesake in `start` did. A chess net
// may split its king buckets and output buckets more finely, and each new bucket is then a copy of
// the one that held its positions. Throws if no values would do.
void inherit_weights(Trainer& trainer, const Network& start);

}  // namespace gradfold
