// The Newton-Schulz iteration of the Muon optimiser. `orthogonalise` in training/optimizers.py is its definition.
#pragma once
#include "matrices.h"

struct NewtonSchulz {
    int steps;
    float linear, cubic, quintic;
};

// Works in place, on a matrix whose norm is at most 1.
template <int ROWS, int COLUMNS>
void orthogonalise(View matrix, const NewtonSchulz& rule) {
    constexpr int SIDE = ROWS < COLUMNS ? ROWS : COLUMNS;
    alignas(64) float gram[SIDE][SIDE], factor[SIDE][SIDE];
    for (int step = 0; step < rule.steps; step++) {
        RowPairs<ROWS, COLUMNS> rows(matrix);
        ColumnPairs<ROWS, COLUMNS> columns(matrix);
        if constexpr (ROWS <= COLUMNS) product<SET>(rows, ColumnPairs<COLUMNS, ROWS>(rows), gram);
        else transposed_product<SET>(columns, columns, gram);

        product<SET>(RowPairs<SIDE, SIDE>(gram), ColumnPairs<SIDE, SIDE>(gram), factor);
        for (int row = 0; row < SIDE; row++) {
            for (int c = 0; c < SIDE; c += LANES)
                store(factor[row] + c, rule.cubic * load(gram[row] + c) + rule.quintic * load(factor[row] + c));
            factor[row][row] += rule.linear;
        }
        if constexpr (ROWS <= COLUMNS) product<SET>(RowPairs<SIDE, SIDE>(factor), columns, matrix);
        else product<SET>(rows, ColumnPairs<SIDE, SIDE>(factor), matrix);
    }
}

// Orthogonalises `count` matrices if their shape is the template's, and returns whether it was.
template <int ROWS, int COLUMNS>
bool orthogonalise_if(int rows, int columns, int count, float* matrices, const NewtonSchulz& rule) {
    if (rows != ROWS || columns != COLUMNS) return false;
    for (int i = 0; i < count; i++) orthogonalise<ROWS, COLUMNS>({matrices + i * ROWS * COLUMNS, COLUMNS}, rule);
    return true;
}
