// Squareformer's layers and their gradients, for the 64 squares of one position.
//
// `d_x` is the gradient of the loss with respect to `x`. Gradients of weights are always added to what is there.
#pragma once
#include <cmath>
#include <cstring>

#include "matrices.h"

constexpr int SQUARES = 64;

// A linear layer without a bias. It packs its weight [OUT, IN] once, for all the positions of a batch.
template <int IN, int OUT>
struct Linear {
    ColumnPairs<IN, OUT> transposed;
    ColumnPairs<OUT, IN> weight;

    explicit Linear(View matrix) : transposed(RowPairs<OUT, IN>(matrix)), weight(matrix) {}

    template <Result RESULT>
    void forward(View input, View output) const {
        product<RESULT>(RowPairs<SQUARES, IN>(input), transposed, output);
    }

    // `d_input` may be the same memory as `input`.
    template <Result RESULT>
    void backward(View input, View d_output, View d_weight, View d_input) const {
        transposed_product<ADD>(ColumnPairs<SQUARES, OUT>(d_output), ColumnPairs<SQUARES, IN>(input), d_weight);
        product<RESULT>(RowPairs<SQUARES, OUT>(d_output), weight, d_input);
    }
};

template <int COLUMNS>
struct NormWeights {
    float gain[COLUMNS], bias[COLUMNS];
};

// torch's LayerNorm. Constructing it is the forward pass.
template <int COLUMNS>
struct Norm {
    static constexpr float EPSILON = 1e-5f;
    alignas(64) float standard[SQUARES][COLUMNS], output[SQUARES][COLUMNS], scale[SQUARES];
    const NormWeights<COLUMNS>& weights;

    // Each step is a loop of its own, so that the processor overlaps the work on several squares.
    Norm(View input, const NormWeights<COLUMNS>& weights) : weights(weights) {
        for (int square = 0; square < SQUARES; square++) {
            Vector total = {};
            for (int c = 0; c < COLUMNS; c += LANES) total += load(input[square] + c);
            float mean = sum(total) * (1.0f / COLUMNS);
            for (int c = 0; c < COLUMNS; c += LANES) store(standard[square] + c, load(input[square] + c) - mean);
        }
        for (int square = 0; square < SQUARES; square++) {
            Vector total = {};
            for (int c = 0; c < COLUMNS; c += LANES) total += load(standard[square] + c) * load(standard[square] + c);
            scale[square] = sum(total) * (1.0f / COLUMNS) + EPSILON;
        }
        for (int square = 0; square < SQUARES; square += LANES)
            store(scale + square, 1.0f / _mm512_sqrt_ps(load(scale + square)));
        for (int square = 0; square < SQUARES; square++)
            for (int c = 0; c < COLUMNS; c += LANES) {
                Vector values = load(standard[square] + c) * scale[square];
                store(standard[square] + c, values);
                store(output[square] + c, values * load(weights.gain + c) + load(weights.bias + c));
            }
    }

    // Adds to `d_input`, which already holds the gradient of the residual connection.
    void backward(View d_output, NormWeights<COLUMNS>& d_weights, View d_input) const {
        float mean[SQUARES], slope[SQUARES];
        for (int square = 0; square < SQUARES; square++) {
            Vector total = {}, moment = {};
            for (int c = 0; c < COLUMNS; c += LANES) {
                Vector d_standard = load(d_output[square] + c) * load(weights.gain + c);
                total += d_standard;
                moment += d_standard * load(standard[square] + c);
            }
            mean[square] = sum(total) * (1.0f / COLUMNS);
            slope[square] = sum(moment) * (1.0f / COLUMNS);
        }
        for (int c = 0; c < COLUMNS; c += LANES) {
            Vector gain = load(weights.gain + c), d_gain = {}, d_bias = {};
            for (int square = 0; square < SQUARES; square++) {
                Vector gradient = load(d_output[square] + c), values = load(standard[square] + c);
                d_gain += gradient * values;
                d_bias += gradient;
                add_to(d_input[square] + c, (gradient * gain - mean[square] - values * slope[square]) * scale[square]);
            }
            add_to(d_weights.gain + c, d_gain);
            add_to(d_weights.bias + c, d_bias);
        }
    }
};

// e to the power of values that are at most 0, with a relative error under 1e-4.
inline Vector exponential(Vector values) {
    Vector twos = values * float(M_LOG2E);
    Vector whole = _mm512_roundscale_ps(twos, _MM_FROUND_TO_NEAREST_INT);
    Vector x = (twos - whole) * float(M_LN2);
    Vector series = 1.0f + x * (1.0f + x * (1.0f / 2 + x * (1.0f / 6 + x * (1.0f / 24))));
    return _mm512_scalef_ps(series, whole);
}

// One attention head. `inputs` starts at its queries, and its keys and values are each GAP columns further on.
template <int SIZE, int GAP>
struct AttentionHead {
    using Rows = RowPairs<SQUARES, SIZE>;
    using Columns = ColumnPairs<SQUARES, SIZE>;
    using Transposed = ColumnPairs<SIZE, SQUARES>;
    static float scale() { return 1 / std::sqrt(float(SIZE)); }

    static void softmax(View weights) {
        for (int square = 0; square < SQUARES; square++) {
            Vector most = load(weights[square]);
            for (int c = LANES; c < SQUARES; c += LANES) most = _mm512_max_ps(most, load(weights[square] + c));
            float largest = _mm512_reduce_max_ps(most);
            for (int c = 0; c < SQUARES; c += LANES) store(weights[square] + c, load(weights[square] + c) - largest);
        }
        for (int square = 0; square < SQUARES; square++)
            for (int c = 0; c < SQUARES; c += LANES)
                store(weights[square] + c, exponential(load(weights[square] + c) * scale()));
        for (int square = 0; square < SQUARES; square++) {
            Vector total = {};
            for (int c = 0; c < SQUARES; c += LANES) total += load(weights[square] + c);
            float share = 1 / sum(total);
            for (int c = 0; c < SQUARES; c += LANES) store(weights[square] + c, load(weights[square] + c) * share);
        }
    }

    static void forward(View inputs, View weights, View output) {
        product<SET>(Rows(inputs), Transposed(Rows(inputs.from_column(GAP))), weights);
        softmax(weights);
        product<SET>(RowPairs<SQUARES, SQUARES>(weights), Columns(inputs.from_column(2 * GAP)), output);
    }

    // Replaces the queries, keys and values with their gradients.
    static void backward(View inputs, View weights, View d_output) {
        View keys = inputs.from_column(GAP), values = inputs.from_column(2 * GAP);
        alignas(64) float d_logits[SQUARES][SQUARES];
        product<SET>(Rows(d_output), Transposed(Rows(values)), d_logits);
        transposed_product<SET>(ColumnPairs<SQUARES, SQUARES>(weights), Columns(d_output), values);
        for (int square = 0; square < SQUARES; square++) {
            Vector total = {};
            for (int c = 0; c < SQUARES; c += LANES) total += load(d_logits[square] + c) * load(weights[square] + c);
            float mean = sum(total);
            for (int c = 0; c < SQUARES; c += LANES)
                store(d_logits[square] + c, (load(d_logits[square] + c) - mean) * load(weights[square] + c) * scale());
        }
        Columns packed_queries(inputs);
        product<SET>(RowPairs<SQUARES, SQUARES>(d_logits), Columns(keys), inputs);
        transposed_product<SET>(ColumnPairs<SQUARES, SQUARES>(d_logits), packed_queries, keys);
    }
};

// Activations wait for the backward pass as bfloat16, which halves the traffic to memory.
template <class Floats>
struct Saved {
    static constexpr int COUNT = sizeof(Floats) / sizeof(float);
    uint16_t values[COUNT];

    void save(const Floats& from) {
        const float* floats = reinterpret_cast<const float*>(&from);
        for (int i = 0; i < COUNT; i += 2 * LANES)
            _mm512_storeu_si512(values + i, to_bfloat16(load(floats + i), load(floats + i + LANES)));
    }

    void restore(Floats& to) const {
        float* floats = reinterpret_cast<float*>(&to);
        for (int i = 0; i < COUNT; i += LANES) {
            __m512i wide = _mm512_cvtepu16_epi32(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(values + i)));
            store(floats + i, _mm512_castsi512_ps(_mm512_slli_epi32(wide, 16)));
        }
    }
};
