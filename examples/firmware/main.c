/* Filters a signal with the kernels of filters.py. */
#include "amplitude.h"
#include "apply_filter.h"
#include "board.h"
#include "design_low_pass.h"
#include "two_tones.h"

enum { TAPS = 32, OUTPUTS = 1000, INPUTS = OUTPUTS + TAPS - 1 };

static float signal[INPUTS], taps[TAPS], out[OUTPUTS];

/* The macros are constant expressions, so the workspace can be static. */
static char workspace[TWO_TONES_WORKSPACE_BYTES(INPUTS) + DESIGN_LOW_PASS_WORKSPACE_BYTES(TAPS) +
                      APPLY_FILTER_WORKSPACE_BYTES(INPUTS, TAPS, OUTPUTS) +
                      AMPLITUDE_WORKSPACE_BYTES(OUTPUTS) + 1];
#define WORKSPACE workspace, sizeof workspace

static void require(int status) {
    if (status != LANEFOLD_OK) stop(status);
}

static void print_amplitude(const float* samples, int hertz) {
    float strength = 0;
    require(amplitude(samples, OUTPUTS, (float)hertz, WORKSPACE, &strength));
    print_number((unsigned)(1000 * strength + 0.5F));
}

static void report(int hertz) {
    print_number(hertz);
    print(" Hz: amplitude ");
    print_amplitude(signal, hertz);
    print(" before, ");
    print_amplitude(out, hertz);
    print(" after, in thousandths\n");
}

int main(void) {
    require(two_tones(signal, INPUTS, WORKSPACE));
    require(design_low_pass(1000, taps, TAPS, WORKSPACE));
    require(apply_filter(signal, INPUTS, taps, TAPS, out, OUTPUTS, WORKSPACE));
    report(200);
    report(3000);

    if (apply_filter(signal, INPUTS - 1, taps, TAPS, out, OUTPUTS, WORKSPACE) == LANEFOLD_INDEX_ERROR)
        print("a signal that is one sample short is refused\n");
    return 0;
}
