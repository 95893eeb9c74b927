#pragma once

#include "gradfold/context.h"
#include "gradfold/conv.h"
#include "gradfold/dataset.h"
#include "gradfold/error.h"
#include "gradfold/model.h"
#include "gradfold/net.h"
#include "gradfold/ops.h"
#include "gradfold/options.h"
#include "gradfold/table.h"
#include "gradfold/train.h"
