// Stops the threads of a launch whose iterations come after one that has failed. A sequential
// program would not have begun them, so they may never end.
#pragma once

#include "ir/builder.h"

namespace lanefold::lower {

// Builds the test of whether an iteration before the one of this rank has failed.
using FailedEarlier = std::function<ir::Value(ir::Builder& build, ir::Value rank)>;

// Makes the test now and then, in each loop whose length the data decides. The launch's checks
// still end in their ranks. One whose threads wait for each other stays as it is.
void poll_in_long_loops(ir::Statement& launch, const FailedEarlier& failed_earlier);

}  // namespace lanefold::lower
