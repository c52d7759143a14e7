/* A Gaussian process's mean, in either precision. `learners/process/kernel.py` has the kernel. */

#include "vectors.h"

enum { VECTORS = 4, ROWS = VECTORS * LANES };

/* x [2, inputs, rows] and points [count, inputs, 2] are in units of the two parts' lengths.
 * Writes [targets + 1, rows]: the means, and the greatest covariance with any point. */
EXPORT void PROCESS(int64_t count, int64_t inputs, const real *points, const real *variances,
                    int64_t targets, const real *coefficients, int64_t rows, const real *x,
                    real *out, vector (*block)[VECTORS]) {
    vector(*found)[VECTORS] = block + 2 * inputs;
    for (int64_t start = 0; start < rows; start += ROWS) {
        const int64_t bytes = fewer(ROWS, rows - start) * sizeof *x;
        EACH(j, 2 * inputs) memcpy(block[j], x + j * rows + start, bytes);
        memset(found, 0, (targets + 1) * sizeof *found);
        EACH(p, count) {
            vector squares[2][VECTORS] = {0};
            EACH(j, inputs) UNROLLED(part, 2) UNROLLED(v, VECTORS) {
                vector gap = block[part * inputs + j][v] - points[(p * inputs + j) * 2 + part];
                squares[part][v] += gap * gap;
            }
            vector near[VECTORS];
            UNROLLED(v, VECTORS) {
                vector smooth = root(squares[0][v]), rough = root(squares[1][v]);
                vector matern = (1 + smooth + squares[0][v] * (real)(1. / 3)) * exponential(-smooth);
                near[v] = variances[0] * matern + variances[1] * exponential(-rough);
                found[targets][v] = at_least(near[v], found[targets][v]);
            }
            EACH(t, targets) UNROLLED(v, VECTORS)
                found[t][v] += coefficients[p * targets + t] * near[v];
        }
        EACH(t, targets + 1) memcpy(out + t * rows + start, found[t], bytes);
    }
}
