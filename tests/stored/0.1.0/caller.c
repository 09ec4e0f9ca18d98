#include <stdio.h>

#include "energy.h"
#include "gather.h"
#include "smooth.h"

int main(void) {
    const double x[] = {10, 20, 30};
    const int64_t inside[] = {2, -3}, outside[] = {0, 3};
    double out[2];
    int status = gather(x, 3, inside, 2, out, 2, NULL, 0);
    printf("%d %g %g\n", status == LANEFOLD_OK, out[0], out[1]);
    printf("%d\n", gather(x, 3, outside, 2, out, 2, NULL, 0) == LANEFOLD_INDEX_ERROR);

    const float image[3][2] = {{1, 2}, {3, 4}, {5, 6}};
    static char workspace[SMOOTH_WORKSPACE_BYTES(3, 2)];
    float *rows, total;
    size_t height, width;
    ptrdiff_t down, across;
    int64_t length;
    for (float weight = -0.5f; weight < 1; ++weight) {
        status = smooth(image[0], 3, 2, 2, 1, weight, workspace, sizeof workspace, &rows, &height,
                        &width, &down, &across, &length);
        printf("%d\n", status == (weight < 0 ? LANEFOLD_VALUE_ERROR : LANEFOLD_OK));
    }
    printf("%zu %zu %g %g %d\n", height, width, rows[across], rows[down], (int)length);

    status = energy(image[0], 6, NULL, 0, &total);
    printf("%d %g\n", status == LANEFOLD_OK, total);
}
