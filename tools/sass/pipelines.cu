// Correct pipelines of 2 to 5 stages, in the styles that people write. Every wait in them is as
// loose as it may be, so `sass_sweep loosen` must catch each one that it loosens further.
#include <cstdint>

namespace {

__device__ uint32_t shared(const void* pointer) { return __cvta_generic_to_shared(pointer); }

template <class T>
__device__ void copy(T* to, const T* from) {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(shared(to)), "l"(from),
                 "n"(sizeof(T))
                 : "memory");
}

__device__ void commit() { asm volatile("cp.async.commit_group;" ::: "memory"); }

template <int Left>
__device__ void wait() {
    asm volatile("cp.async.wait_group %0;" ::"n"(Left) : "memory");
}

template <int Left, class Use>
__device__ void drain(int tile, Use use) {
    wait<Left>();
    __syncthreads();
    use(tile);
    if constexpr (Left > 0) drain<Left - 1>(tile + 1, use);
}

}  // namespace

// Waits, refills the stage that was read last, and reads.
template <int Stages>
__global__ void waits_first(const float4* in, float* out, int tiles) {
    __shared__ float4 ring[Stages][128];
    const int t = threadIdx.x;
    auto fetch = [&](int tile) {
        copy(&ring[tile % Stages][t], in + tile * 128 + t);
        commit();
    };
    for (int tile = 0; tile < Stages - 1; ++tile) fetch(tile);
    float sum = 0;
#pragma unroll 1
    for (int tile = 0; tile < tiles; ++tile) {
        wait<Stages - 2>();
        __syncthreads();
        fetch(tile + Stages - 1);
        sum += ring[tile % Stages][t ^ 1].x;
    }
    out[t] = sum;
}

// Refills first, stops at the last tile, and reads what the far end of the block has copied.
template <int Stages>
__global__ void fetches_first(const float* in, float* out, int tiles) {
    __shared__ float ring[Stages][256];
    const int t = threadIdx.x;
    auto fetch = [&](int tile) {
        if (tile < tiles) copy(&ring[tile % Stages][t], in + tile * 256 + t);
        commit();
    };
    for (int tile = 0; tile < Stages - 1; ++tile) fetch(tile);
    float sum = 0;
    for (int tile = 0; tile < tiles; ++tile) {
        fetch(tile + Stages - 1);
        wait<Stages - 1>();
        __syncthreads();
        sum += ring[tile % Stages][255 - t];
        __syncthreads();
    }
    out[t] = sum;
}

// Keeps a fragment of the next stage in registers, and wraps its pointers around.
template <int Stages>
__global__ void prefetches(const float4* a, const float4* b, float* out, int tiles) {
    extern __shared__ float4 memory[];
    const int t = threadIdx.x;
    int filling = 0, reading = 0;
    auto advance = [](int& stage) { stage = stage == (Stages - 1) * 256 ? 0 : stage + 256; };
    auto fetch = [&](int tile) {
        copy(memory + filling + t, a + tile * 128 + t);
        copy(memory + filling + 128 + (t ^ t >> 3), b + tile * 128 + t);
        commit();
        advance(filling);
    };
#pragma unroll 1
    for (int tile = 0; tile < Stages - 1; ++tile) fetch(tile);
    wait<Stages - 2>();
    __syncthreads();
    float sum = 0, fragment = memory[t / 2].x;
#pragma unroll 1
    for (int tile = 0; tile < tiles; ++tile) {
        sum += fragment * memory[reading + 128 + t % 64].y;
        fetch(tile + Stages - 1);
        wait<Stages - 2>();
        __syncthreads();
        advance(reading);
        fragment = memory[reading + t / 2].x;
    }
    out[t] = sum + fragment;
}

// Commits no empty groups, so each of the last tiles has a wait of its own.
template <int Stages>
__global__ void drains(const float2* in, float* out, int tiles) {
    __shared__ float2 ring[64][Stages];
    const int t = threadIdx.x;
    float sum = 0;
    auto fetch = [&](int tile) {
        copy(&ring[t][tile % Stages], in + tile * 64 + t);
        commit();
    };
    auto use = [&](int tile) { sum += ring[63 - t][tile % Stages].y; };
    for (int tile = 0; tile < Stages - 1; ++tile) fetch(tile);
    int tile = 0;
#pragma unroll 1
    for (; tile + Stages - 1 < tiles; ++tile) {
        fetch(tile + Stages - 1);
        wait<Stages - 1>();
        __syncthreads();
        use(tile);
        __syncthreads();
    }
    drain<Stages - 2>(tile, use);
    out[t] = sum;
}

// A block of 16 by 16 threads, of which some copy a second array.
template <int Stages>
__global__ void square(const float* a, const float* b, float* out, int tiles) {
    __shared__ float left[Stages][16][16], right[Stages][16];
    const int x = threadIdx.x, y = threadIdx.y;
    auto fetch = [&](int tile) {
        copy(&left[tile % Stages][y][x], a + tile * 256 + y * 16 + x);
        if (y == 0) copy(&right[tile % Stages][x], b + tile * 16 + x);
        commit();
    };
    for (int tile = 0; tile < Stages - 1; ++tile) fetch(tile);
    float sum = 0;
#pragma unroll 1
    for (int tile = 0; tile < tiles; ++tile) {
        wait<Stages - 2>();
        __syncthreads();
        fetch(tile + Stages - 1);
        for (int k = 0; k < 16; ++k) sum += left[tile % Stages][y][k] * right[tile % Stages][k];
    }
    out[y * 16 + x] = sum;
}

#define INSTANTIATE(kernel, ...)                     \
    template __global__ void kernel<2>(__VA_ARGS__); \
    template __global__ void kernel<3>(__VA_ARGS__); \
    template __global__ void kernel<4>(__VA_ARGS__); \
    template __global__ void kernel<5>(__VA_ARGS__);

INSTANTIATE(waits_first, const float4*, float*, int)
INSTANTIATE(fetches_first, const float*, float*, int)
INSTANTIATE(prefetches, const float4*, const float4*, float*, int)
INSTANTIATE(drains, const float2*, float*, int)
INSTANTIATE(square, const float*, const float*, float*, int)

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
namespace {

struct alignas(128) Tile {
    float4 a[128], b[128];
};

__device__ void multiply(float4& sum, const Tile& tile) {
    auto descriptor = [](const void* factor) {
        return uint64_t{0x80008} << 16 | (shared(factor) & 0x3ffff) >> 4;
    };
    asm volatile("wgmma.fence.sync.aligned;");
    asm volatile(
        "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %5, 1, 1, 1, 0, 0;"
        : "+f"(sum.x), "+f"(sum.y), "+f"(sum.z), "+f"(sum.w)
        : "l"(descriptor(tile.a)), "l"(descriptor(tile.b)));
    asm volatile("wgmma.commit_group.sync.aligned;");
}

template <int Left>
__device__ void wait_for_products() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Left) : "memory");
}

__device__ void initialize(uint64_t& barrier, int count) {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared(&barrier)), "r"(count));
}

__device__ void await(uint64_t& barrier, int phase) {
    asm volatile(
        "{ .reg .pred done; again: mbarrier.try_wait.parity.shared.b64 done, [%0], %1;"
        "@!done bra again; }" ::"r"(shared(&barrier)),
        "r"(phase & 1)
        : "memory");
}

__device__ void load(Tile& to, const Tile& from, uint64_t& full) {
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(shared(&full)),
                 "n"(sizeof(Tile)));
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
            "r"(shared(&to)),
        "l"(&from), "n"(sizeof(Tile)), "r"(shared(&full))
        : "memory");
}

}  // namespace

// cp.async feeds warpgroup products, one of which stays in flight if there is a stage to spare.
template <int Stages>
__global__ void copies_and_multiplies(const Tile* in, float4* out, int tiles) {
    constexpr int busy = Stages > 2 ? 1 : 0, ahead = Stages - 1 - busy;
    __shared__ Tile ring[Stages];
    const int t = threadIdx.x;
    auto fetch = [&](int tile) {
        copy(&ring[tile % Stages].a[t], &in[tile].a[t]);
        copy(&ring[tile % Stages].b[t], &in[tile].b[t]);
        commit();
    };
    for (int tile = 0; tile < ahead; ++tile) fetch(tile);
    float4 sum = {};
    int tile = 0;
#pragma unroll 1
    do {
        wait<ahead - 1>();
        asm volatile("fence.proxy.async;" ::: "memory");
        __syncthreads();
        fetch(tile + ahead);
        multiply(sum, ring[tile % Stages]);
        wait_for_products<busy>();
    } while (++tile < tiles);
    if (busy > 0) wait_for_products<0>();
    out[t] = sum;
}

// The first thread has TMA refill the stage before the one that is being multiplied.
template <int Stages>
__global__ void refills(const Tile* in, float4* out, int tiles) {
    __shared__ Tile ring[Stages];
    __shared__ uint64_t full[Stages];
    const int t = threadIdx.x;
    for (int stage = 0; t == 0 && stage < Stages; ++stage) {
        initialize(full[stage], 1);
        load(ring[stage], in[stage], full[stage]);
    }
    __syncthreads();
    float4 sum = {};
    int tile = 0;
#pragma unroll 1
    do {
        await(full[tile % Stages], tile / Stages);
        multiply(sum, ring[tile % Stages]);
        wait_for_products<1>();
        __syncthreads();
        const int freed = (tile + Stages - 1) % Stages;
        if (t == 0 && tile > 0) load(ring[freed], in[tile + Stages - 1], full[freed]);
    } while (++tile < tiles);
    wait_for_products<0>();
    out[t] = sum;
}

// One warpgroup loads. The other multiplies, and hands each stage back through an mbarrier.
template <int Stages>
__global__ void specializes(const Tile* in, float4* out, int tiles) {
    __shared__ Tile ring[Stages];
    __shared__ uint64_t full[Stages], empty[Stages];
    const int t = threadIdx.x;
    for (int stage = 0; t == 0 && stage < Stages; ++stage) {
        initialize(full[stage], 1);
        initialize(empty[stage], 128);
    }
    __syncthreads();
    if (__shfl_sync(~0u, t / 128, 0) == 0) {
        for (int tile = 0; t == 0 && tile < tiles; ++tile) {
            await(empty[tile % Stages], tile / Stages + 1);
            load(ring[tile % Stages], in[tile], full[tile % Stages]);
        }
        return;
    }
    float4 sum = {};
    int tile = 0;
#pragma unroll 1
    do {
        await(full[tile % Stages], tile / Stages);
        multiply(sum, ring[tile % Stages]);
        wait_for_products<1>();
        if (tile > 0) {
            asm volatile(
                "mbarrier.arrive.shared.b64 _, [%0];" ::"r"(shared(&empty[(tile - 1) % Stages]))
                : "memory");
        }
    } while (++tile < tiles);
    wait_for_products<0>();
    out[t] = sum;
}

// Each stage has its own accumulators, which are stored as their products finish.
template <int Stages>
__global__ void staggers(const Tile* in, float4* out, int) {
    __shared__ Tile ring[Stages];
    const int t = threadIdx.x;
    for (int stage = 0; stage < Stages; ++stage)
        ring[stage].a[t] = ring[stage].b[t] = in[stage].a[t];
    asm volatile("fence.proxy.async;" ::: "memory");
    __syncthreads();
    float4 sums[Stages] = {};
#pragma unroll
    for (int stage = 0; stage < Stages; ++stage) {
        multiply(sums[stage], ring[stage]);
        if (stage == 0) continue;
        wait_for_products<1>();
        out[(stage - 1) * 128 + t] = sums[stage - 1];
    }
    wait_for_products<0>();
    out[(Stages - 1) * 128 + t] = sums[Stages - 1];
}

INSTANTIATE(copies_and_multiplies, const Tile*, float4*, int)
INSTANTIATE(refills, const Tile*, float4*, int)
INSTANTIATE(specializes, const Tile*, float4*, int)
INSTANTIATE(staggers, const Tile*, float4*, int)
#endif
