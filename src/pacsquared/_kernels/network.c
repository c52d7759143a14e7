/* The table network's forward pass. `learners/network/forward.py` has the one that JAX trains. */

#define SINGLE
#include "vectors.h"

/* A product's tile, of units by rows, fills twelve of the sixteen vector registers. */
enum { UNITS = 6, VECTORS = 2, ROWS = VECTORS * LANES, EMBEDDING = 4 };
typedef union {
    vector part[VECTORS];
    float row[ROWS];
} Unit;

INLINE vector wave(vector turns) {
    turns -= (turns + ROUNDING) - ROUNDING;
    vector square = turns * turns;
    return turns * (1 - 4 * square) * (6.21f - 14.2f * square);
}

INLINE vector silu(vector x) { return x / (1 + exponential(at_most(-x, all(EXP_REACH)))); }

/* Each tile's parameters are its biases, its floors and its weights. Returns the next layer's. */
static const float *layer(const float *p, const Unit *in, int64_t inputs, Unit *out, int64_t units,
                          int hidden) {
    for (int64_t first = 0; first < units; first += UNITS) {
        vector sum[UNITS][VECTORS];
        UNROLLED(u, UNITS) UNROLLED(v, VECTORS) sum[u][v] = all(p[u]);
        const float *floors = p + UNITS;
        p += 2 * UNITS;
        for (const Unit *x = in; x < in + inputs; x++, p += UNITS)
            UNROLLED(u, UNITS) UNROLLED(v, VECTORS) sum[u][v] += p[u] * x->part[v];
        UNROLLED(u, UNITS) UNROLLED(v, VECTORS)
            out[first + u].part[v] = at_least(sum[u][v], all(floors[u]));
    }
    if (hidden) EACH(u, units) UNROLLED(v, VECTORS) out[u].part[v] = silu(out[u].part[v]);
    return p;
}

static void odds(Unit *logits, int64_t heads) {
    EACH(v, VECTORS) {
        vector peak = all(-INFINITY);
        EACH(h, heads) peak = at_least(logits[h].part[v], peak);
        EACH(h, heads) logits[h].part[v] = exponential(logits[h].part[v] - peak);
    }
}

/* Writes [outputs, rows]. The last `heads` outputs become shares, which sum to 1. */
EXPORT void network(const int64_t *sizes, const float *parameters, int64_t heads, int64_t rows,
                    const float *dense, const float *ranks, const int32_t *codes, double *out,
                    Unit *scratch) {
    const int64_t numbers = sizes[0], ranked = sizes[1], coded = sizes[2], periods = sizes[3],
                  levels = sizes[4], widest = sizes[5], layers = sizes[6], *widths = sizes + 7;
    for (int64_t start = 0; start < rows; start += ROWS) {
        const int64_t count = fewer(ROWS, rows - start), width = widths[layers];
        const float *p = parameters;
        Unit *in = scratch, *next = scratch + widest, *unit = in;
        EACH(r, ROWS) {
            const int64_t row = start + fewer(r, count - 1);
            EACH(j, numbers) in[j].row[r] = dense[row * numbers + j] * p[j];
            EACH(j, ranked) next[j].row[r] = ranks[row * ranked + j];
        }
        unit += numbers, p += numbers;
        EACH(k, periods) EACH(j, ranked) {
            UNROLLED(v, VECTORS) unit->part[v] = p[2] * wave(p[0] * next[j].part[v] + p[1]);
            unit++, p += 3;
        }
        EACH(j, coded) EACH(r, ROWS) {
            const int64_t level = codes[(start + fewer(r, count - 1)) * coded + j];
            UNROLLED(e, EMBEDDING) unit[j * EMBEDDING + e].row[r] =
                0 <= level && level < levels ? p[level * EMBEDDING + e] : NAN;
        }
        p += levels * EMBEDDING;
        EACH(k, layers) {
            p = layer(p, in, widths[k], next, widths[k + 1], k + 1 < layers);
            unit = in, in = next, next = unit;
        }
        odds(in + width - heads, heads);
        double total[ROWS] = {0};
        EACH(h, heads) EACH(r, ROWS) total[r] += in[width - heads + h].row[r];
        EACH(u, width) {
            double *to = out + u * rows + start;
            if (u < width - heads) EACH(r, count) to[r] = in[u].row[r];
            else EACH(r, count) to[r] = in[u].row[r] / total[r];
        }
    }
}
