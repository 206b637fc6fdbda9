// CUDA twins of WGSL kernels, with the same workgroups and the same accesses, one for one.
// Each argument is one launch: a twin's name and its sizes, as in "stencil 301 403". A gather's ends with its file.

#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

using u32 = unsigned;

// Every access is inline PTX, which nvcc leaves alone. Those of shared memory are volatile too, or ptxas would merge
// neighbouring ones into vectors.
#define DEVICE static __device__ __forceinline__

DEVICE size_t in_global(const void *p) { return __cvta_generic_to_global(p); }
DEVICE u32 in_shared(const void *p) { return (u32)__cvta_generic_to_shared(p); }

DEVICE float load(const float *p) {
    float v;
    asm volatile("ld.global.f32 %0, [%1];" : "=f"(v) : "l"(in_global(p)) : "memory");
    return v;
}

DEVICE u32 load(const u32 *p) { return __float_as_uint(load((const float *)p)); }

DEVICE float4 load(const float4 *p) {
    float4 v;
    asm volatile("ld.global.v4.f32 {%0, %1, %2, %3}, [%4];"
                 : "=f"(v.x), "=f"(v.y), "=f"(v.z), "=f"(v.w) : "l"(in_global(p)) : "memory");
    return v;
}

DEVICE void store(float *p, float v) {
    asm volatile("st.global.f32 [%0], %1;" : : "l"(in_global(p)), "f"(v) : "memory");
}

DEVICE void store(float4 *p, float4 v) {
    asm volatile("st.global.v4.f32 [%0], {%1, %2, %3, %4};"
                 : : "l"(in_global(p)), "f"(v.x), "f"(v.y), "f"(v.z), "f"(v.w) : "memory");
}

DEVICE float load_shared(const float *p) {
    float v;
    asm volatile("ld.volatile.shared.f32 %0, [%1];" : "=f"(v) : "r"(in_shared(p)) : "memory");
    return v;
}

DEVICE float4 load_shared(const float4 *p) {
    float4 v;
    asm volatile("ld.volatile.shared.v4.f32 {%0, %1, %2, %3}, [%4];"
                 : "=f"(v.x), "=f"(v.y), "=f"(v.z), "=f"(v.w) : "r"(in_shared(p)) : "memory");
    return v;
}

DEVICE void store_shared(float *p, float v) {
    asm volatile("st.volatile.shared.f32 [%0], %1;" : : "r"(in_shared(p)), "f"(v) : "memory");
}

DEVICE void store_shared(float4 *p, float4 v) {
    asm volatile("st.volatile.shared.v4.f32 [%0], {%1, %2, %3, %4};"
                 : : "r"(in_shared(p)), "f"(v.x), "f"(v.y), "f"(v.z), "f"(v.w) : "memory");
}

DEVICE u32 global_x() { return blockIdx.x * blockDim.x + threadIdx.x; }
DEVICE u32 global_y() { return blockIdx.y * blockDim.y + threadIdx.y; }

__global__ void transpose_plain(const float *x, float *y, u32 rows, u32 cols) {
    u32 row = global_x() / cols, col = global_x() % cols;
    if (row < rows) store(&y[col * rows + row], load(&x[row * cols + col]));
}

constexpr u32 WY = 4;

template <u32 WIDTH> DEVICE void through_tile(const float *x, float *y, u32 rows, u32 cols) {
    __shared__ float tile[32][WIDTH];
    u32 across = (cols + 31) / 32;
    u32 top = blockIdx.x / across * 32, left = blockIdx.x % across * 32;
    uint3 t = threadIdx;
    for (u32 k = 0; k < 32; k += WY) {
        float value = load(&x[min(top + t.y + k, rows - 1) * cols + min(left + t.x, cols - 1)]);
        store_shared(&tile[t.y + k][t.x], value);
    }
    __syncthreads();
    for (u32 k = 0; k < 32; k += WY) {
        float value = load_shared(&tile[t.x][t.y + k]);
        if (left + t.y + k < cols && top + t.x < rows) store(&y[(left + t.y + k) * rows + top + t.x], value);
    }
}

__global__ void transpose_tiled(const float *x, float *y, u32 rows, u32 cols) { through_tile<32>(x, y, rows, cols); }
__global__ void transpose_padded(const float *x, float *y, u32 rows, u32 cols) { through_tile<33>(x, y, rows, cols); }

__global__ void matmul_naive(const float *a, const float *b, float *c, u32 M, u32 N, u32 K) {
    u32 col = global_x(), row = global_y();
    if (col >= N || row >= M) return;
    float total = 0;
#pragma unroll 1
    for (u32 k = 0; k < K; k++) total += load(&a[row * K + k]) * load(&b[k * N + col]);
    store(&c[row * N + col], total);
}

__global__ void matmul_tiled(const float *a, const float *b, float *c, u32 M, u32 N, u32 K) {
    __shared__ float a_tile[16][16], b_tile[16][16];
    u32 col = global_x(), row = global_y();
    uint3 t = threadIdx;
    float total = 0;
#pragma unroll 1
    for (u32 start = 0; start < K; start += 16) {
        // WGSL's `select` loads whichever it picks. A product does too, where a choice would let ptxas skip the load.
        float from_a = load(&a[min(row, M - 1) * K + min(start + t.x, K - 1)]);
        float from_b = load(&b[min(start + t.y, K - 1) * N + min(col, N - 1)]);
        store_shared(&a_tile[t.y][t.x], from_a * float(start + t.x < K));
        store_shared(&b_tile[t.y][t.x], from_b * float(start + t.y < K));
        __syncthreads();
        for (u32 k = 0; k < 16; k++) total += load_shared(&a_tile[t.y][k]) * load_shared(&b_tile[k][t.x]);
        __syncthreads();
    }
    if (col < N && row < M) store(&c[row * N + col], total);
}

__global__ void tree(const float *x, float *y, u32 n) {
    __shared__ float sums[256];
    u32 t = threadIdx.x;
    float value = 0;
    if (global_x() < n) value = load(&x[global_x()]);
    store_shared(&sums[t], value);
    __syncthreads();
#pragma unroll 1
    for (u32 stride = 1; stride < 256; stride *= 2) {
        u32 i = 2 * stride * t;
        if (i < 256) store_shared(&sums[i], load_shared(&sums[i]) + load_shared(&sums[i + stride]));
        __syncthreads();
    }
    if (t == 0) store(&y[blockIdx.x], load_shared(&sums[0]));
}

__global__ void stencil(const float *x, float *y, u32 rows, u32 cols) {
    u32 col = global_x(), row = global_y();
    if (col >= cols || row >= rows) return;
    u32 i = row * cols + col;
    float total = load(&x[i]);
    if (col > 0) total += load(&x[i - 1]);
    if (col + 1 < cols) total += load(&x[i + 1]);
    if (row > 0) total += load(&x[i - cols]);
    if (row + 1 < rows) total += load(&x[i + cols]);
    store(&y[i], total);
}

__global__ void gather(const float *x, const u32 *indices, float *y, u32 n) {
    if (global_x() < n) store(&y[global_x()], load(&x[load(&indices[global_x()])]));
}

__global__ void pixels(const float4 *x, float4 *y, u32 side) {
    __shared__ float4 tile[16][16];
    u32 left = blockIdx.x * 16, top = blockIdx.y * 16;
    uint3 t = threadIdx;
    store_shared(&tile[t.y][t.x], load(&x[(top + t.y) * side + left + t.x]));
    __syncthreads();
    store(&y[(left + t.y) * side + top + t.x], load_shared(&tile[t.x][t.y]));
}

// Of each buffer. Only the gather's indices matter to the counts, so the rest stay zero.
constexpr size_t BUFFER_BYTES = 64 << 20;

static void fail(const char *what, const char *why) {
    fprintf(stderr, "%s: %s\n", what, why);
    exit(1);
}

static void must(cudaError_t status, const char *what) {
    if (status != cudaSuccess) fail(what, cudaGetErrorString(status));
}

static float *zeros() {
    float *buffer;
    must(cudaMalloc(&buffer, BUFFER_BYTES), "cudaMalloc");
    must(cudaMemset(buffer, 0, BUFFER_BYTES), "cudaMemset");
    return buffer;
}

static void upload(const char *path, void *buffer, u32 n) {
    std::vector<u32> words(n);
    FILE *file = fopen(path, "rb");
    if (!file || fread(words.data(), 4, n, file) != n) fail(path, "cannot read the indices");
    fclose(file);
    must(cudaMemcpy(buffer, words.data(), 4 * n, cudaMemcpyHostToDevice), "cudaMemcpy");
}

static u32 ceil_div(u32 a, u32 b) { return (a + b - 1) / b; }

static void launch(const char *argument, float *a, float *b, float *out) {
    char word[32] = "";
    u32 p = 0, q = 0, r = 0;
    sscanf(argument, "%31s %u %u %u", word, &p, &q, &r);
    std::string name = word;
    u32 tiles = ceil_div(p, 32) * ceil_div(q, 32);
    dim3 square(16, 16), squares(ceil_div(q, 16), ceil_div(p, 16));
    if (name == "transpose_plain") transpose_plain<<<ceil_div(p * q, 256), 256>>>(a, out, p, q);
    else if (name == "transpose_tiled") transpose_tiled<<<tiles, dim3(32, WY)>>>(a, out, p, q);
    else if (name == "transpose_padded") transpose_padded<<<tiles, dim3(32, WY)>>>(a, out, p, q);
    else if (name == "matmul_naive") matmul_naive<<<squares, square>>>(a, b, out, p, q, r);
    else if (name == "matmul_tiled") matmul_tiled<<<squares, square>>>(a, b, out, p, q, r);
    else if (name == "tree") tree<<<ceil_div(p, 256), 256>>>(a, out, p);
    else if (name == "stencil") stencil<<<dim3(ceil_div(q, 32), ceil_div(p, 8)), dim3(32, 8)>>>(a, out, p, q);
    else if (name == "pixels") pixels<<<dim3(p / 16, p / 16), square>>>((float4 *)a, (float4 *)out, p);
    else if (name == "gather") {
        char path[256] = "";
        sscanf(argument, "%*s %*u %255s", path);
        upload(path, b, p);
        gather<<<ceil_div(p, 256), 256>>>(a, (u32 *)b, out, p);
    } else fail(argument, "no such twin");
    must(cudaGetLastError(), argument);
    must(cudaDeviceSynchronize(), argument);
}

int main(int count, char **arguments) {
    float *a = zeros(), *b = zeros(), *out = zeros();
    for (int i = 1; i < count; i++) launch(arguments[i], a, b, out);
}
