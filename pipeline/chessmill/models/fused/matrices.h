// Products of small matrices with AVX-512's bfloat16 instructions. All sizes are known at compile time.
//
// The instruction multiplies pairs of bfloat16 values and adds them up in float32. So each operand is first packed
// into pairs that are neighbours along the axis that the product sums over.
#pragma once
#include <immintrin.h>

#include <cstdint>

using Vector = __m512;  // LANES floats
using Pair = uint32_t;  // two bfloat16 values
constexpr int LANES = 16;

constexpr int padded(int count) { return (count + LANES - 1) / LANES * LANES; }
constexpr __mmask16 first_lanes(int count) { return count >= LANES ? 0xffff : count > 0 ? (1 << count) - 1 : 0; }

// `count` is how many floats are left in the row. Lanes beyond it are read as 0, and are not written.
inline Vector load(const float* from, int count = LANES) { return _mm512_maskz_loadu_ps(first_lanes(count), from); }
inline void store(float* to, Vector values, int count = LANES) { _mm512_mask_storeu_ps(to, first_lanes(count), values); }
inline void add_to(float* to, Vector values) { store(to, load(to) + values); }
inline float sum(Vector values) { return _mm512_reduce_add_ps(values); }
inline __m512i to_bfloat16(Vector low, Vector high) { return (__m512i)_mm512_cvtne2ps_pbh(high, low); }

// A row-major float32 matrix, or a range of its columns. It does not own its memory.
struct View {
    float* data;
    int stride;

    View(float* data, int stride) : data(data), stride(stride) {}
    template <int COLUMNS>
    View(float (*rows)[COLUMNS]) : data(rows[0]), stride(COLUMNS) {}
    float* operator[](int row) const { return data + row * stride; }
    View from_column(int column) const { return {data + column, stride}; }
};

// A matrix packed into pairs within each row: the left operand of a product.
template <int ROWS, int COLUMNS>
struct RowPairs {
    alignas(64) Pair at[ROWS][padded(COLUMNS / 2)];

    explicit RowPairs(View matrix) {
        for (int row = 0; row < ROWS; row++)
            for (int column = 0; column < COLUMNS; column += 2 * LANES) {
                Vector low = load(matrix[row] + column, COLUMNS - column);
                Vector high = load(matrix[row] + column + LANES, COLUMNS - column - LANES);
                _mm512_store_si512(&at[row][column / 2], to_bfloat16(low, high));
            }
    }
};

// A matrix packed into pairs within each column: the right operand of a product, or a left one that is transposed.
template <int ROWS, int COLUMNS>
struct ColumnPairs {
    alignas(64) Pair at[ROWS / 2][padded(COLUMNS)];

    explicit ColumnPairs(View matrix) {
        const __m512i interleave = _mm512_set_epi16(31, 15, 30, 14, 29, 13, 28, 12, 27, 11, 26, 10, 25, 9, 24, 8,
                                                    23, 7, 22, 6, 21, 5, 20, 4, 19, 3, 18, 2, 17, 1, 16, 0);
        for (int row = 0; row < ROWS; row += 2)
            for (int column = 0; column < COLUMNS; column += LANES) {
                Vector upper = load(matrix[row] + column, COLUMNS - column);
                Vector lower = load(matrix[row + 1] + column, COLUMNS - column);
                __m512i pairs = _mm512_permutexvar_epi16(interleave, to_bfloat16(upper, lower));
                _mm512_store_si512(&at[row / 2][column], pairs);
            }
    }

    // The transpose of a packed matrix.
    explicit ColumnPairs(const RowPairs<COLUMNS, ROWS>& matrix) {
        static_assert(COLUMNS % LANES == 0);
        for (int pair = 0; pair < ROWS / 2; pair++)
            for (int column = 0; column < COLUMNS; column++) at[pair][column] = matrix.at[column][pair];
    }
};

// Memory that will be needed soon. The products fetch a little of it with each tile, which hides the wait for it.
struct Upcoming {
    static constexpr int LINE_BYTES = 64, LINES_PER_TILE = 10;
    const char *next, *end;

    void expect(const void* start, int bytes) {
        next = static_cast<const char*>(start);
        end = next + bytes;
    }
    void fetch_some() {
        for (int line = 0; line < LINES_PER_TILE && next < end; line++, next += LINE_BYTES)
            _mm_prefetch(next, _MM_HINT_T1);
    }
};
inline thread_local Upcoming upcoming;

enum Result { SET, ADD };  // whether a product replaces its output or is added to it

// The product of [M, K] and [K, N], in tiles whose sums stay in registers. `left(row, pair)` reads the left operand.
template <Result RESULT, int M, int K, int N, class Left>
inline void tiled_product(Left left, const ColumnPairs<K, N>& right, View out) {
    constexpr int VECTORS = padded(N) / LANES;
    constexpr int WIDE = VECTORS % 4 == 0 ? 4 : VECTORS % 3 == 0 ? 3 : VECTORS % 2 == 0 ? 2 : 1;
    constexpr int HIGH = WIDE > 2 ? 4 : 8;
    static_assert(M % HIGH == 0 && K % 2 == 0);
    Upcoming& memory = upcoming;
    for (int column = 0; column < N; column += WIDE * LANES)
        for (int row = 0; row < M; row += HIGH) {
            memory.fetch_some();
            Vector sums[HIGH * WIDE] = {};
            for (int pair = 0; pair < K / 2; pair++)
#pragma GCC unroll 16
                for (int i = 0; i < HIGH * WIDE; i++) {
                    __m512i a = _mm512_set1_epi32(left(row + i / WIDE, pair));
                    __m512i b = _mm512_load_si512(&right.at[pair][column + i % WIDE * LANES]);
                    sums[i] = _mm512_dpbf16_ps(sums[i], (__m512bh)a, (__m512bh)b);
                }
#pragma GCC unroll 16
            for (int i = 0; i < HIGH * WIDE; i++) {
                int first = column + i % WIDE * LANES;
                int count = N % LANES ? N - first : LANES;
                float* to = out[row + i / WIDE] + first;
                store(to, RESULT == ADD ? sums[i] + load(to, count) : sums[i], count);
            }
        }
}

// out = left @ right
template <Result RESULT, int M, int K, int N>
[[gnu::noinline]] void product(const RowPairs<M, K>& left, const ColumnPairs<K, N>& right, View out) {
    tiled_product<RESULT, M>([&](int row, int pair) { return left.at[row][pair]; }, right, out);
}

// out = left.T @ right
template <Result RESULT, int M, int K, int N>
[[gnu::noinline]] void transposed_product(const ColumnPairs<K, M>& left, const ColumnPairs<K, N>& right, View out) {
    tiled_product<RESULT, M>([&](int row, int pair) { return left.at[pair][row]; }, right, out);
}
