/* Steps that NumPy would take in many passes, or by arithmetic that depends on a row's place. */

#include "vectors.h"

/* out [sums, cells] = matrix [sums, terms] times x [terms, cells]. */
EXPORT void products(int64_t sums, int64_t terms, int64_t cells, const double *matrix,
                     const double *x, double *out, vector (*block)[4]) {
    for (int64_t start = 0; start < cells; start += 4 * LANES) {
        const int64_t bytes = fewer(4 * LANES, cells - start) * sizeof *x;
        EACH(j, terms) memcpy(block[j], x + j * cells + start, bytes);
        EACH(i, sums) {
            vector sum[4] = {0};
            EACH(j, terms) UNROLLED(v, 4) sum[v] += matrix[i * terms + j] * block[j][v];
            memcpy(out + i * cells + start, sum, bytes);
        }
    }
}

/* Each line of x [lines, cells], between its own knots and heights [lines, count]. Knots may tie. */
EXPORT void interpolated(int64_t lines, int64_t count, int64_t cells, const double *knots,
                         const double *heights, const double *x, double *out) {
    for (; lines--; knots += count, heights += count, x += cells, out += cells)
        for (int64_t start = 0; start < cells; start += LANES) {
            const vector own = loaded(x + start, cells - start);
            vector probe, low, high, from, to;
            mask k = {0};
            for (int64_t left = count - 1; left > 1; left -= left / 2) {
                UNROLLED(i, LANES) probe[i] = knots[k[i] + left / 2];
                k += (mask)(probe <= own) & left / 2;
            }
            UNROLLED(i, LANES) {
                low[i] = knots[k[i]], high[i] = knots[k[i] + 1];
                from[i] = heights[k[i]], to[i] = heights[k[i] + 1];
            }
            vector share = (own / 2 - low / 2) / (high / 2 - low / 2);
            share = where(own >= high, all(1), where(own <= low, all(0), share));
            store(from + share * (to - from), out + start, cells - start);
        }
}

/* log(1 + exp(x)). */
EXPORT void softplus(int64_t count, const double *x, double *out) {
    for (int64_t start = 0; start < count; start += LANES) {
        const vector own = loaded(x + start, count - start);
        const vector soft = logarithm(1 + exponential(-size_of(own)));
        store(at_least(own, all(0)) + soft, out + start, count - start);
    }
}

/* x itself up to 4 in size, and beyond that a logarithm with a ceiling. NaN gives 0. */
EXPORT void tamed(int64_t count, const double *x, double *out) {
    for (int64_t start = 0; start < count; start += LANES) {
        const vector own = loaded(x + start, count - start);
        vector size = where(own == own, at_most(size_of(own), all(1e3)), all(0));
        if (any((mask)(size > 4))) size = where(size > 4, 4 + logarithm(size - 3), size);
        store(where(own < 0, -size, size), out + start, count - start);
    }
}
