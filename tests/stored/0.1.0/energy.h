/*
 * energy(f32[::1]) of kernels.py, compiled by Lanefold for x86-64-v2.
 */
#ifndef LANEFOLD_KERNEL_energy_H
#define LANEFOLD_KERNEL_energy_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifndef LANEFOLD_STATUS
#define LANEFOLD_STATUS
enum {
    LANEFOLD_OK = 0,                  /* success */
    LANEFOLD_INDEX_ERROR = 1,         /* an index is out of range */
    LANEFOLD_VALUE_ERROR = 2,         /* shapes do not match, or another ValueError */
    LANEFOLD_ZERO_DIVISION_ERROR = 3, /* a Python int was divided by zero */
    LANEFOLD_OVERFLOW_ERROR = 4,      /* a Python number does not fit its type */
    LANEFOLD_ASSERTION_ERROR = 5,     /* an assert failed */
    LANEFOLD_UNBOUND_LOCAL_ERROR = 6, /* a variable was read before it was set */
    LANEFOLD_MEMORY_ERROR = 7,        /* the workspace is too small */
    LANEFOLD_RAISED_ERROR = 8         /* the kernel raised some other exception */
};
#endif

/* This kernel needs no workspace, so NULL and 0 will do. */
#define ENERGY_WORKSPACE_BYTES(x_size) ((size_t)0)

#ifdef __cplusplus
extern "C" {
#endif

/*
 * x                1-D float32 array, only read; contiguous
 * x_size           its length
 * workspace        memory for temporaries
 * workspace_bytes  its size
 * result           receives the float32 that is returned
 *
 * Returns LANEFOLD_OK or an error. After an error, the results and the elements that the
 * kernel would have written are unspecified. No length or step may exceed 2^48.
 */
int energy(
    const float *x,
    size_t x_size,
    void *workspace,
    size_t workspace_bytes,
    float *result);

#ifdef __cplusplus
}
#endif

#endif
