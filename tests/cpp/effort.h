#pragma once

namespace lanefold {

// How many cases a test tries: its usual number times LANEFOLD_SWEEP, which may be a fraction.
int effort(int usual);

}  // namespace lanefold
