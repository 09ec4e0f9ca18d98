/* Tells four sounds apart, with the kernels of prototype.py. */
#include "board.h"
#include "classify.h"
#include "features_of.h"
#include "record.h"

enum { SAMPLES = 2048, FRAMES = 15, BANDS = 16 };

static const char* const names[] = {"a steady tone", "a rising whistle", "a falling whistle", "a hiss"};
static int16_t samples[SAMPLES];
static int8_t bands[FRAMES][BANDS];

/* The macros are constant expressions, so the workspace can be static. */
static char workspace[FEATURES_OF_WORKSPACE_BYTES() + CLASSIFY_WORKSPACE_BYTES() + 1];

static void require(int status) {
    if (status != LANEFOLD_OK) stop(status);
}

static unsigned loudest(const int8_t* frame) {
    unsigned best = 0;
    for (unsigned band = 1; band < BANDS; ++band) {
        if (frame[band] > frame[best]) best = band;
    }
    return best;
}

int main(void) {
    /* Indices are checked, so a recording that is not there ends the loop. */
    for (int number = 0; record(number, samples, NULL, 0) != LANEFOLD_INDEX_ERROR; ++number) {
        int32_t kind;
        require(features_of(samples, &bands[0][0], workspace, sizeof workspace));
        require(classify(&bands[0][0], workspace, sizeof workspace, &kind));
        print("recording ");
        print_number(number);
        print(" goes from band ");
        print_number(loudest(bands[0]));
        print(" to ");
        print_number(loudest(bands[FRAMES - 1]));
        print(": ");
        print(names[kind]);
        print("\n");
    }
    return 0;
}
