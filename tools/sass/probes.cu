// Kernels for on_card.py. Those of this file have no branch, so no damage to their control words
// can keep them from ending. Every result depends on every step before it.
#include <cuda_fp16.h>

#include "pipelines.cu"

#define PROBE(name, Type) extern "C" __global__ void name(const Type* in, Type* out, int)

namespace {

__device__ int place() { return blockIdx.x * 128 + threadIdx.x; }

}  // namespace

PROBE(loads_and_stores, float) {
    const int i = place();
    float sum = 0;
#pragma unroll
    for (int k = 0; k < 4; ++k) {
        sum = sum * in[i + 65536 * k] + in[i + 65536 * k + 4097];
        out[4 * i + k] = sum;
    }
}

PROBE(wide_accesses, float4) {
    const float4 a = in[place()], b = in[place() + 40000], c = in[place() + 80000];
    out[place()] = {a.x * b.y + c.z, a.y * b.z + c.w, a.z * b.w + c.x, a.w * b.x + c.y};
}

PROBE(integers, unsigned) {
    unsigned a = in[place()], b = in[place() + 50000];
#pragma unroll
    for (int k = 0; k < 4; ++k) {
        a = a * b + (a >> 7);
        b = __byte_perm(a, b, 0x5140) ^ __umulhi(a, b);
        a = (a > b ? a - b : a + 3 * b) + __popc(b) + __brev(a);
    }
    out[place()] = a ^ b;
}

PROBE(floats, float) {
    float a = in[place()], b = in[place() + 50000];
#pragma unroll
    for (int k = 0; k < 5; ++k) {
        a = a * b + 0.3f;
        b = (a > 1.0f ? 0.4f * a : b + a) - 0.1f * fminf(a, b);
        a = 0.3f * a + __uint_as_float(__float_as_uint(b) & 0x3f7fffff);
    }
    out[place()] = a + b;
}

PROBE(halves, __half2) {
    __half2 a = in[place()], b = in[place() + 50000];
#pragma unroll
    for (int k = 0; k < 4; ++k) {
        a = __hfma2(a, __float2half2_rn(0.4f), b);
        b = __floats2half2_rn(0.3f * __low2float(a), __high2float(a) - __low2float(b));
    }
    out[place()] = __hadd2(a, b);
}

PROBE(special_functions, float) {
    float a = in[place()], b = in[place() + 50000];
#pragma unroll
    for (int k = 0; k < 3; ++k) {
        a = __sinf(a) + __expf(-b) + 1.5f;
        b = __fdividef(__log2f(a), a) + rsqrtf(a) + 1e-3f * float(int(100 * a));
    }
    out[place()] = a + b;
}

PROBE(doubles, double) {
    double a = in[place()], b = in[place() + 50000];
#pragma unroll
    for (int k = 0; k < 4; ++k) {
        a = 0.4 * a * b + 0.7;
        b = (a > 0.8 ? a - 0.5 : b + a) + 0.1 * double(float(a) * 0.7f);
    }
    out[place()] = a + b;
}

PROBE(shared_memory, float) {
    __shared__ float tile[4][128];
    const int t = threadIdx.x;
    float a = in[place()];
#pragma unroll
    for (int k = 0; k < 4; ++k) {
        tile[k][t] = a;
        __syncthreads();
        a = 0.3f * tile[k][127 - t] + tile[k][t ^ 33] * 0.5f + 0.1f * a;
    }
    out[place()] = a;
}

PROBE(shuffles, float) {
    float a = in[place()];
#pragma unroll
    for (int k = 1; k < 32; k *= 2) a = 0.4f * a + 0.7f * __shfl_xor_sync(~0u, a, k);
    out[place()] = a + __popc(__ballot_sync(~0u, __float_as_uint(a) & 4));
}

PROBE(matrix_products, uint4) {
    __shared__ uint4 tile[128];
    tile[threadIdx.x] = in[place()];
    const uint4 b = in[place() + 40000];
    __syncthreads();
    uint4 a;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(a.x), "=r"(a.y), "=r"(a.z), "=r"(a.w)
                 : "r"(shared(&tile[127 - threadIdx.x])));
    float4 sum = {};
#pragma unroll
    for (int k = 0; k < 4; ++k) {
        asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7},"
            "{%8, %9}, {%0, %1, %2, %3};"
            : "+f"(sum.x), "+f"(sum.y), "+f"(sum.z), "+f"(sum.w)
            : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(k % 2 ? b.x : b.z),
              "r"(k % 2 ? b.y : b.w));
        if (k % 2) sum = {0.5f * sum.y, 0.5f * sum.z, 0.5f * sum.w, 0.5f * sum.x};
    }
    reinterpret_cast<float4*>(out)[place()] = sum;
}
