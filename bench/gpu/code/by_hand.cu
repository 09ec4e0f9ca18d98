// What a CUDA programmer writes for float32 arrays whose sizes and addresses suit 128-bit accesses.

// One thread for every four elements.
extern "C" __global__ void saxpy(float a, const float4* x, const float4* y, float4* out, int count) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;
    const float4 p = x[i], q = y[i];
    out[i] = make_float4(a * p.x + q.x, a * p.y + q.y, a * p.z + q.z, a * p.w + q.w);
}

template <class Merge>
__device__ float over_the_block(float value, Merge merge) {
    __shared__ float of_warp[8];
    for (int mask = 16; mask > 0; mask /= 2) value = merge(value, __shfl_xor_sync(~0u, value, mask));
    if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = value;
    __syncthreads();
    value = of_warp[threadIdx.x % 8];
    for (int mask = 4; mask > 0; mask /= 2) value = merge(value, __shfl_xor_sync(~0u, value, mask));
    return value;
}

extern "C" __global__ void total(const float4* x, float* out, int count) {
    float sum = 0;
#pragma unroll 4
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
        const float4 p = x[i];
        sum += (p.x + p.y) + (p.z + p.w);
    }
    sum = over_the_block(sum, [](float a, float b) { return a + b; });
    if (threadIdx.x == 0) atomicAdd(out, sum);
}

// Tiles of 64 x 64, in blocks of 16 x 16 threads.
extern "C" __global__ void transpose(const float* a, float* out, int rows, int columns) {
    __shared__ float tile[64][65];
    const int x = 4 * threadIdx.x, top = 64 * blockIdx.y, left = 64 * blockIdx.x;
#pragma unroll
    for (int k = 0; k < 64; k += 16) {
        const int y = threadIdx.y + k;
        const float4 p = *(const float4*)&a[size_t(top + y) * columns + left + x];
        tile[y][x] = p.x, tile[y][x + 1] = p.y, tile[y][x + 2] = p.z, tile[y][x + 3] = p.w;
    }
    __syncthreads();
#pragma unroll
    for (int k = 0; k < 64; k += 16) {
        const int y = threadIdx.y + k;
        *(float4*)&out[size_t(left + y) * rows + top + x] =
            make_float4(tile[x][y], tile[x + 1][y], tile[x + 2][y], tile[x + 3][y]);
    }
}

// Each thread makes 4 x 4 elements. The arrays have a border of one row and four columns.
extern "C" __global__ void stencil(const float* __restrict__ a, float* __restrict__ out, int rows,
                                   int columns) {
    const int x = 4 * (blockIdx.x * blockDim.x + threadIdx.x) + 4;
    const int y = 4 * (blockIdx.y * blockDim.y + threadIdx.y) + 1;
    if (x >= columns - 4 || y >= rows - 1) return;
#pragma unroll
    for (int k = 0; k < 4; ++k) {
        const size_t at = size_t(y + k) * columns + x;
        const float4 n = *(const float4*)&a[at - columns], s = *(const float4*)&a[at + columns];
        const float4 c = *(const float4*)&a[at];
        *(float4*)&out[at] =
            make_float4(n.x + s.x + a[at - 1] + c.y - 4 * c.x, n.y + s.y + c.x + c.z - 4 * c.y,
                        n.z + s.z + c.y + c.w - 4 * c.z, n.w + s.w + c.z + a[at + 4] - 4 * c.w);
    }
}

// A block of 256 threads holds a row of up to 8,192.
extern "C" __global__ void softmax(const float4* x, float4* out, int runs) {
    x += size_t(blockIdx.x) * runs, out += size_t(blockIdx.x) * runs;
    float4 v[8];
    float peak = -INFINITY, sum = 0;
#pragma unroll
    for (int k = 0; k < 8; ++k) {
        const int i = threadIdx.x + 256 * k;
        v[k] = i < runs ? x[i] : make_float4(-INFINITY, -INFINITY, -INFINITY, -INFINITY);
        peak = fmaxf(fmaxf(peak, fmaxf(v[k].x, v[k].y)), fmaxf(v[k].z, v[k].w));
    }
    peak = over_the_block(peak, [](float a, float b) { return fmaxf(a, b); });
#pragma unroll
    for (float4& p : v) {
        p = make_float4(expf(p.x - peak), expf(p.y - peak), expf(p.z - peak), expf(p.w - peak));
        sum += (p.x + p.y) + (p.z + p.w);
    }
    sum = over_the_block(sum, [](float a, float b) { return a + b; });
#pragma unroll
    for (int k = 0; k < 8; ++k) {
        const int i = threadIdx.x + 256 * k;
        if (i < runs) out[i] = make_float4(v[k].x / sum, v[k].y / sum, v[k].z / sum, v[k].w / sum);
    }
}
