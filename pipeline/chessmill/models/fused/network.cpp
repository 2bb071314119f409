// The squareformer of models/squareformer.py, forward and backward, for a number of positions.
//
// The compiler's command line defines the shape: LAYERS, WIDTH, HEADS, FEED_FORWARD, RELATION_WIDTH, ATTENTION_EVERY,
// PLANES, RELATIONS and RELATION_SCALE. kernel.py lays the weights out as the structs here expect them.
#include <optional>

#include "layers.h"
#include "muon.h"

using Squares = float[SQUARES][WIDTH];
using Planes = uint8_t[SQUARES][PLANES];
using Relations = uint8_t[SQUARES * RELATIONS][SQUARES];  // 0 or 1, by receiver, relation and sender
constexpr int HEAD_SIZE = WIDTH / HEADS;
using Head = AttentionHead<HEAD_SIZE, WIDTH>;

struct BlockWeights {
    NormWeights<WIDTH> mixing_norm, feed_forward_norm;
    float say[RELATION_WIDTH][WIDTH], hear[WIDTH][RELATIONS * RELATION_WIDTH];
    float up[FEED_FORWARD][WIDTH], down[WIDTH][FEED_FORWARD];
};
struct AttentionWeights {
    float inputs[3 * WIDTH][WIDTH], out[WIDTH][WIDTH];  // the inputs are the queries, keys and values
};
struct TrunkWeights {
    float planes[WIDTH][padded(PLANES)];
    NormWeights<WIDTH> norm;
    BlockWeights blocks[LAYERS];
    AttentionWeights attention[LAYERS / ATTENTION_EVERY];
};

// Only about one pair of squares in 25 is related, so messages are passed along a list of those pairs.
struct Links {
    int count;
    uint16_t indices[SQUARES * RELATIONS * SQUARES];  // of the ones in `Relations`

    void find(const Relations& relations) {
        int found = 0;
        for (int row = 0; row < SQUARES * RELATIONS; row++) {
            __m512i bytes = _mm512_loadu_si512(relations[row]);
            for (uint64_t senders = _mm512_test_epi8_mask(bytes, bytes); senders; senders &= senders - 1)
                indices[found++] = row * SQUARES + __builtin_ctzll(senders);
        }
        count = found;
    }

    // Forward, each sender's message is added to its receivers' sums. Backward, the gradients flow the other way.
    template <bool FORWARD>
    void pass(const float* from, float* to) const {
        std::memset(to, 0, sizeof(float) * SQUARES * RELATION_WIDTH * (FORWARD ? RELATIONS : 1));
        for (int link = 0, links = count; link < links; link++) {
            int sender = indices[link] % SQUARES * RELATION_WIDTH;
            int receiver = indices[link] / SQUARES * RELATION_WIDTH;
            for (int c = 0; c < RELATION_WIDTH; c += LANES) {
                Vector message = load(from + (FORWARD ? sender : receiver) + c);
                add_to(to + (FORWARD ? receiver : sender) + c, float(RELATION_SCALE) * message);
            }
        }
    }
};

// What the backward pass needs of one position. The norms are quick to compute again from their inputs.
struct alignas(64) BlockActivations {
    Squares input, mixed;  // the residual stream before the block, and before its feed-forward layer
    float heard[SQUARES][RELATIONS * RELATION_WIDTH], hidden[SQUARES][FEED_FORWARD];
};
struct alignas(64) AttentionActivations {
    float inputs[SQUARES][3 * WIDTH], weights[HEADS][SQUARES][SQUARES], output[SQUARES][WIDTH];
};
struct SavedLayer {
    Saved<BlockActivations> block;
    Saved<AttentionActivations> attention;  // never touched in a block without attention
};
struct alignas(64) Memory {
    Squares stream;  // the residual stream, in float32
    SavedLayer layers[LAYERS];
    Links links;
};

struct Attention {
    Linear<WIDTH, 3 * WIDTH> inputs;
    Linear<WIDTH, WIDTH> out;
    AttentionActivations now;

    explicit Attention(AttentionWeights& weights) : inputs(weights.inputs), out(weights.out) {}

    void forward(View normed, View stream, Saved<AttentionActivations>& saved) {
        inputs.forward<SET>(normed, now.inputs);
        for (int head = 0; head < HEADS; head++) {
            int first = head * HEAD_SIZE;
            Head::forward(View(now.inputs).from_column(first), now.weights[head], View(now.output).from_column(first));
        }
        out.forward<ADD>(now.output, stream);
        saved.save(now);
    }

    void backward(View normed, View d_stream, const Saved<AttentionActivations>& saved, AttentionWeights& d_weights,
                  View d_normed) {
        saved.restore(now);
        out.backward<SET>(now.output, d_stream, d_weights.out, now.output);
        for (int head = 0; head < HEADS; head++) {
            int first = head * HEAD_SIZE;
            Head::backward(View(now.inputs).from_column(first), now.weights[head], View(now.output).from_column(first));
        }
        inputs.backward<ADD>(normed, now.inputs, d_weights.inputs, d_normed);
    }
};

struct Block {
    int layer;
    BlockWeights& weights;
    Linear<WIDTH, RELATION_WIDTH> say;
    Linear<RELATIONS * RELATION_WIDTH, WIDTH> hear;
    Linear<WIDTH, FEED_FORWARD> up;
    Linear<FEED_FORWARD, WIDTH> down;
    std::optional<Attention> attention;
    BlockActivations now;
    alignas(64) float said[SQUARES][RELATION_WIDTH], d_hidden[SQUARES][FEED_FORWARD], d_normed[SQUARES][WIDTH];

    Block(TrunkWeights& trunk, int layer)
        : layer(layer), weights(trunk.blocks[layer]), say(weights.say), hear(weights.hear), up(weights.up),
          down(weights.down) {
        if ((layer + 1) % ATTENTION_EVERY == 0) attention.emplace(trunk.attention[layer / ATTENTION_EVERY]);
    }

    void prefetch(const Memory& memory) const {
        upcoming.expect(&memory.layers[layer], attention ? sizeof(SavedLayer) : sizeof(SavedLayer::block));
    }

    void forward(Memory& memory) {
        prefetch(memory);
        std::memcpy(now.input, memory.stream, sizeof(Squares));
        {
            Norm<WIDTH> norm(now.input, weights.mixing_norm);
            say.forward<SET>(norm.output, said);
            memory.links.pass<true>(said[0], now.heard[0]);
            hear.forward<ADD>(now.heard, memory.stream);
            if (attention) attention->forward(norm.output, memory.stream, memory.layers[layer].attention);
        }
        std::memcpy(now.mixed, memory.stream, sizeof(Squares));
        Norm<WIDTH> norm(now.mixed, weights.feed_forward_norm);
        up.forward<SET>(norm.output, now.hidden);
        for (auto& row : now.hidden)
            for (int c = 0; c < FEED_FORWARD; c += LANES) store(row + c, _mm512_max_ps(Vector{}, load(row + c)));
        down.forward<ADD>(now.hidden, memory.stream);
        memory.layers[layer].block.save(now);
    }

    // Turns `d_stream` from the gradient of the block's output into that of its input.
    void backward(const Memory& memory, View d_stream, TrunkWeights& d_trunk) {
        BlockWeights& d_weights = d_trunk.blocks[layer];
        memory.layers[layer].block.restore(now);
        down.backward<SET>(now.hidden, d_stream, d_weights.down, d_hidden);
        for (int square = 0; square < SQUARES; square++)
            for (int c = 0; c < FEED_FORWARD; c += LANES)
                store(d_hidden[square] + c, load(now.hidden[square] + c) > 0 ? load(d_hidden[square] + c) : Vector{});
        {
            Norm<WIDTH> norm(now.mixed, weights.feed_forward_norm);
            up.backward<SET>(norm.output, d_hidden, d_weights.up, d_normed);
            norm.backward(d_normed, d_weights.feed_forward_norm, d_stream);
        }
        hear.backward<SET>(now.heard, d_stream, d_weights.hear, now.heard);
        memory.links.pass<false>(now.heard[0], said[0]);
        Norm<WIDTH> norm(now.input, weights.mixing_norm);
        say.backward<SET>(norm.output, said, d_weights.say, d_normed);
        if (int index = layer / ATTENTION_EVERY; attention)
            attention->backward(norm.output, d_stream, memory.layers[layer].attention, d_trunk.attention[index], d_normed);
        norm.backward(d_normed, d_weights.mixing_norm, d_stream);
    }
};

struct FloatPlanes {
    alignas(64) float values[SQUARES][padded(PLANES)];

    explicit FloatPlanes(const Planes& planes) {
        for (int square = 0; square < SQUARES; square++)
            for (int c = 0; c < PLANES; c += LANES) {
                __m128i bytes = _mm_maskz_loadu_epi8(first_lanes(PLANES - c), planes[square] + c);
                store(values[square] + c, _mm512_cvtepi32_ps(_mm512_cvtepu8_epi32(bytes)));
            }
    }
};

// The policy head gives each square a row of outputs: as an origin, as a target, and for each kind of promotion.
constexpr int AS_TARGET = WIDTH, AS_PROMOTION = 2 * WIDTH, OUTPUTS = 2 * WIDTH + LANES;
struct PolicyWeights {
    float matrix[OUTPUTS][WIDTH], bias[OUTPUTS];
};

struct Move {
    int origin, target, promotion;

    explicit Move(int code) : origin(code % SQUARES), target(code / SQUARES % SQUARES), promotion(code >> 12) {}
};

struct Policy {
    Linear<WIDTH, OUTPUTS> linear;
    const float* bias;
    const float scale = 1 / std::sqrt(float(WIDTH));
    alignas(64) float outputs[SQUARES][OUTPUTS], d_outputs[SQUARES][OUTPUTS];

    explicit Policy(PolicyWeights& weights) : linear(weights.matrix), bias(weights.bias) {}

    void read(View squares) {
        for (auto& row : outputs) std::memcpy(row, bias, sizeof(row));
        linear.forward<ADD>(squares, outputs);
    }

    float logit(Move move) const {
        Vector total = {};
        for (int c = 0; c < WIDTH; c += LANES)
            total += load(outputs[move.origin] + c) * load(outputs[move.target] + AS_TARGET + c);
        return sum(total) * scale + outputs[move.target][AS_PROMOTION + move.promotion];
    }

    void add_gradient(Move move, float d_logit) {
        for (int c = 0; c < WIDTH; c += LANES) {
            add_to(d_outputs[move.origin] + c, d_logit * scale * load(outputs[move.target] + AS_TARGET + c));
            add_to(d_outputs[move.target] + AS_TARGET + c, d_logit * scale * load(outputs[move.origin] + c));
        }
        d_outputs[move.target][AS_PROMOTION + move.promotion] += d_logit;
    }
};

// Every array has one entry for each of `count` positions. One block at a time sees all the positions, so that its
// weights and their gradients stay in the cache.
extern "C" {

long memory_bytes() { return sizeof(Memory); }

// `squares` holds what is added to the planes' embedding, and is replaced with the output of the final norm.
void trunk_forward(int count, TrunkWeights& weights, Planes* planes, Relations* relations, Squares* squares,
                   Memory* memory) {
    Linear<padded(PLANES), WIDTH> embedding(weights.planes);
    for (int i = 0; i < count; i++) {
        memory[i].links.find(relations[i]);
        std::memcpy(memory[i].stream, squares[i], sizeof(Squares));
        embedding.forward<ADD>(FloatPlanes(planes[i]).values, memory[i].stream);
    }
    for (int layer = 0; layer < LAYERS; layer++) {
        Block block(weights, layer);
        for (int i = 0; i < count; i++) block.forward(memory[i]);
    }
    for (int i = 0; i < count; i++)
        std::memcpy(squares[i], Norm<WIDTH>(memory[i].stream, weights.norm).output, sizeof(Squares));
}

void trunk_backward(int count, TrunkWeights& weights, Planes* planes, Memory* memory, Squares* d_output,
                    Squares* d_squares, TrunkWeights& d_weights) {
    for (int i = 0; i < count; i++) {
        std::memset(d_squares[i], 0, sizeof(Squares));
        Norm<WIDTH>(memory[i].stream, weights.norm).backward(d_output[i], d_weights.norm, d_squares[i]);
    }
    for (int layer = LAYERS - 1; layer >= 0; layer--) {
        Block block(weights, layer);
        for (int i = 0; i < count; i++) {
            if (i + 1 < count) block.prefetch(memory[i + 1]);
            block.backward(memory[i], d_squares[i], d_weights);
        }
    }
    for (int i = 0; i < count; i++) {
        ColumnPairs<SQUARES, padded(PLANES)> inputs(FloatPlanes(planes[i]).values);
        transposed_product<ADD>(ColumnPairs<SQUARES, WIDTH>(d_squares[i]), inputs, d_weights.planes);
    }
}

// Returns whether the shape is one of the blocks' matrices. Any other is left as it is.
int orthogonalise_all(int count, int rows, int columns, float* matrices, int steps, float linear, float cubic,
                      float quintic) {
    NewtonSchulz rule{steps, linear, cubic, quintic};
    return orthogonalise_if<RELATION_WIDTH, WIDTH>(rows, columns, count, matrices, rule) ||
           orthogonalise_if<WIDTH, RELATIONS * RELATION_WIDTH>(rows, columns, count, matrices, rule) ||
           orthogonalise_if<FEED_FORWARD, WIDTH>(rows, columns, count, matrices, rule) ||
           orthogonalise_if<WIDTH, FEED_FORWARD>(rows, columns, count, matrices, rule) ||
           orthogonalise_if<WIDTH, WIDTH>(rows, columns, count, matrices, rule);
}

// Each position has `listed` move codes, and as many logits.
void policy_forward(int count, PolicyWeights& weights, int listed, Squares* squares, int16_t* moves, float* logits) {
    Policy policy(weights);
    for (int i = 0; i < count; i++) {
        policy.read(squares[i]);
        for (int at = i * listed; at < (i + 1) * listed; at++) logits[at] = policy.logit(Move(moves[at]));
    }
}

void policy_backward(int count, PolicyWeights& weights, int listed, Squares* squares, int16_t* moves, float* d_logits,
                     Squares* d_squares, PolicyWeights& d_weights) {
    Policy policy(weights);
    for (int i = 0; i < count; i++) {
        policy.read(squares[i]);
        std::memset(policy.d_outputs, 0, sizeof(policy.d_outputs));
        for (int at = i * listed; at < (i + 1) * listed; at++)
            if (d_logits[at] != 0) policy.add_gradient(Move(moves[at]), d_logits[at]);
        for (auto& row : policy.d_outputs)
            for (int c = 0; c < OUTPUTS; c += LANES) add_to(d_weights.bias + c, load(row + c));
        policy.linear.backward<SET>(squares[i], policy.d_outputs, d_weights.matrix, d_squares[i]);
    }
}
}
