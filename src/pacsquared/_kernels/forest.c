/* Sums of trees. Many rows pass each split together, so nothing branches on a row. */

#define SINGLE
#include "vectors.h"

enum { VECTORS = 4, ROWS = VECTORS * LANES, LEAVES = 64 };

/* A child is a later split, or ~leaf. */
typedef struct {
    int32_t feature, left, right;
    float threshold;
} Split;

/* Adds the trees in turn to out [sums, rows], for x [features, rows]. */
EXPORT void forest(int64_t trees, const int64_t *lengths, const Split *splits, const float *values,
                   int64_t features, int64_t rows, const float *x, int64_t sums, double *out,
                   vector (*block)[VECTORS]) {
    for (int64_t start = 0; start < rows; start += ROWS) {
        const int64_t count = fewer(ROWS, rows - start);
        const Split *split = splits;
        EACH(j, features) memcpy(block[j], x + j * rows + start, count * sizeof *x);
        EACH(tree, trees) {
            mask at[VECTORS], here = {0};
            UNROLLED(v, VECTORS) at[v] = here - !lengths[tree];
            for (const Split *end = split + lengths[tree]; split < end; split++, here += 1) {
                const mask left = here ^ split->left, turn = (mask){0} + (split->left ^ split->right);
                UNROLLED(v, VECTORS) {
                    mask passed = (mask)(block[split->feature][v] > split->threshold);
                    at[v] ^= (mask)(at[v] == here) & (left ^ (passed & turn));
                }
            }
            int32_t leaf[ROWS];
            UNROLLED(v, VECTORS) ((mask *)leaf)[v] = ~at[v] & (LEAVES - 1);
            double *to = out + tree % sums * rows + start;
            EACH(r, count) to[r] += values[tree * LEAVES + leaf[r]];
        }
    }
}
