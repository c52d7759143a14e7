/* A Gaussian process's mean, in either precision. `learners/process/kernel.py` has the kernel.
 *
 * Here a vector holds points, so that a row's zeros, such as its other levels, cost nothing.
 */

#include "vectors.h"

enum { VECTORS = 4, ROWS = 64 };
typedef vector Tile[VECTORS];

typedef struct {
    real value;
    int32_t place;
} Entry;

/* Each tile of points has two parts' squared lengths, those parts' factors for each input, and
 * coefficients for each target. `weights` [inputs, 2] are squared rates, and x is [rows, inputs].
 * Writes [rows, targets + 1]: the means, and the greatest covariance with any point. */
EXPORT void PROCESS(int64_t tiles, int64_t inputs, int64_t targets, const Tile *points,
                    const double *weights, const double *variances, int64_t rows, const double *x,
                    double *out, vector *sums, Entry *entries) {
    const real smooth_variance = variances[0], rough_variance = variances[1];
    for (int64_t start = 0; start < rows; start += ROWS) {
        const int64_t count = fewer(ROWS, rows - start);
        const Entry *ends[ROWS];
        real lengths[ROWS][2];
        Entry *last = entries;
        EACH(r, count) {
            double squares[2] = {0};
            EACH(j, inputs) {
                const real value = x[(start + r) * inputs + j];
                UNROLLED(part, 2) squares[part] += weights[2 * j + part] * value * value;
                *last = (Entry){value, 2 + 2 * j};
                last += value != 0;
            }
            ends[r] = last, lengths[r][0] = squares[0], lengths[r][1] = squares[1];
        }
        memset(sums, 0, count * (targets + 1) * sizeof *sums);
        const Tile *tile = points;
        for (int64_t k = 0; k < tiles; k++, tile += 2 + 2 * inputs + targets) {
            const Entry *entry = entries;
            EACH(r, count) {
                Tile squares[2], near;
                vector *found = sums + r * (targets + 1);
                UNROLLED(part, 2) UNROLLED(v, VECTORS)
                    squares[part][v] = tile[part][v] + lengths[r][part];
                for (; entry < ends[r]; entry++) UNROLLED(part, 2) UNROLLED(v, VECTORS)
                    squares[part][v] += entry->value * tile[entry->place + part][v];
                UNROLLED(v, VECTORS) {
                    vector smooth = root(size_of(squares[0][v])), rough = root(size_of(squares[1][v]));
                    near[v] = (1 + smooth + squares[0][v] * (real)(1. / 3)) * exponential(-smooth);
                    near[v] = smooth_variance * near[v] + rough_variance * exponential(-rough);
                    found[targets] = at_least(near[v], found[targets]);
                }
                EACH(t, targets) UNROLLED(v, VECTORS) found[t] += tile[2 + 2 * inputs + t][v] * near[v];
            }
        }
        EACH(i, count * (targets + 1)) {
            double found = 0;
            if (i % (targets + 1) < targets) UNROLLED(lane, LANES) found += sums[i][lane];
            else UNROLLED(lane, LANES) if (sums[i][lane] > found) found = sums[i][lane];
            out[start * (targets + 1) + i] = found;
        }
    }
}

EXPORT int64_t POINTS_TO_A_TILE(void) { return VECTORS * LANES; }
