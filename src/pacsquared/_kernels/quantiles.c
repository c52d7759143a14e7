/* Quantiles of mixtures of normals. Here a vector holds members of one row. */

#include "normal.h"

#define NEAR 5e-4 /* A miss, as a share of the tail and of the sd. The step after it cubes it. */
enum { MOST_STEPS = 200 };

typedef struct {
    vector loc, inverse, share;
} Members;

typedef struct {
    const Members *members;
    const double *levels, *scores;
    double *out, sd, tolerance;
    int64_t vectors;
} Row;

/* A quantile, and its first two derivatives in the normal score of its level. */
typedef struct {
    int64_t level;
    double at, slope, bend;
} Point;

INLINE double total(vector x) {
    double sum = x[0];
    UNROLLED(i, LANES - 1) sum += x[i + 1];
    return sum;
}

INLINE double within(double x, double low, double high) {
    return x < low ? low : x > high ? high : x == x ? x : low / 2 + high / 2;
}

/* Halley's method on the logarithm of the nearer tail. A step that leaves the bracket, or fails
 * to halve the last, gives way to bisection. */
static Point solve(const Row *row, int64_t k, double t, double low, double high) {
    const double score = row->scores[k], side = score > 0 ? -1 : 1;
    const double wanted = score > 0 ? 1 - row->levels[k] : row->levels[k];
    double last = INFINITY, density = 0, rise = 0;
    t = within(t, low, high);
    EACH(attempt, MOST_STEPS) {
        vector tails = all(0), densities = all(0), rises = all(0);
        for (const Members *m = row->members; m < row->members + row->vectors; m++) {
            vector z = side * (t - m->loc) * m->inverse, height = exponential(-0.5 * z * z);
            tails += m->share * (step(z) + signed_tail(z, height));
            height *= m->share * m->inverse;
            densities += height;
            rises -= height * z * m->inverse;
        }
        density = DENSITY * total(densities), rise = side * DENSITY * total(rises);
        const double tail = total(tails), miss = log(tail / wanted);
        const double newton = -side * miss * tail / density;
        const double curving = (newton * rise / density + miss) / 2;
        const double move = fabs(curving) < 0.5 ? newton / (1 + curving) : newton;
        if (fabs(miss) < NEAR && fabs(curving) < NEAR && fabs(move) < NEAR * row->sd) {
            density += move * rise;
            t = within(t + move, low, high);
            break;
        }
        if (side * miss < 0) low = t;
        else high = t;
        const int sound = low <= t + move && t + move <= high && fabs(move) <= last / 2;
        last = sound ? fabs(move) : high - low;
        t = sound ? t + move : low / 2 + high / 2;
        if (high - low <= 4e-16 * fabs(t)) break;
    }
    row->out[k] = t;
    const double slope = DENSITY * exp(-score * score / 2) / density;
    return (Point){k, t, slope, -slope * (score + slope * rise / density)};
}

/* The quintic through two points, at the level k; and its slope there, in units of their gap. */
INLINE double between(const Row *row, Point a, Point b, int64_t k, double *slope) {
    const double gap = row->scores[b.level] - row->scores[a.level];
    const double u = (row->scores[k] - row->scores[a.level]) / gap;
    const double c1 = a.slope * gap, c2 = a.bend * gap * gap / 2, r0 = b.at - a.at - c1 - c2;
    const double r1 = b.slope * gap - c1 - 2 * c2, r2 = b.bend * gap * gap / 2 - c2;
    const double c3 = 10 * r0 - 4 * r1 + r2, c4 = 7 * r1 - 15 * r0 - 2 * r2;
    const double c5 = 6 * r0 - 3 * r1 + r2;
    *slope = c1 + u * (2 * c2 + u * (3 * c3 + u * (4 * c4 + u * 5 * c5)));
    return a.at + u * (c1 + u * (c2 + u * (c3 + u * (c4 + u * c5))));
}

/* How far the members that are too narrow to show at a and b could move a quantile between them. */
static double hidden(const Row *row, Point a, Point b) {
    const double half = (b.at - a.at) / 2, middle = a.at + half;
    vector shares = all(0);
    for (const Members *m = row->members; m < row->members + row->vectors; m++) {
        const vector reach = half * m->inverse, distance = size_of(m->loc - middle) * m->inverse;
        shares += where((mask)(reach > 2) & (mask)(distance < reach + 4), m->share, all(0));
    }
    return total(shares) * 2 * half / (row->levels[b.level] - row->levels[a.level]);
}

/* Solve for the level midway between two. If they foretold it, and its slope, read off the rest. */
static void fill(const Row *row, Point a, Point b, int foretold) {
    if (b.level - a.level < 2) return;
    double slope;
    if (foretold) {
        for (int64_t k = a.level + 1; k < b.level; k++)
            row->out[k] = within(between(row, a, b, k, &slope), row->out[k - 1], b.at);
        return;
    }
    const double gap = row->scores[b.level] - row->scores[a.level];
    int64_t k = a.level + 1;
    while (k + 1 < b.level && row->scores[k] < row->scores[a.level] + 0.45 * gap) k++;
    const double guess = between(row, a, b, k, &slope);
    const Point middle = solve(row, k, guess, a.at, b.at);
    const double error = fabs(middle.at - guess) + fabs(middle.slope * gap - slope) / 4;
    const double allowed = row->tolerance * row->sd;
    foretold = error < allowed && hidden(row, a, b) < allowed;
    fill(row, a, middle, foretold);
    fill(row, middle, b, foretold);
}

/* Parameters are [members, cells], each with two strides. Rising levels are [count], or
 * [cells, count] if each cell has its own. Writes [cells, count]. */
EXPORT void quantiles(int64_t members, int64_t count, int64_t cells, const double *locs,
                      const double *scales, const double *shares, const int64_t *strides,
                      const double *levels, const double *scores, int64_t each_its_own,
                      double tolerance, double *out, Members *kept) {
    EACH(cell, cells) {
        const int64_t first = each_its_own * cell * count;
        Row row = {kept, levels + first, scores + first, out + cell * count, 0, tolerance, 0};
        int64_t n = 0;
        EACH(k, members) {
            Members *m = kept + n / LANES;
            m->loc[n % LANES] = locs[k * strides[0] + cell * strides[1]];
            m->inverse[n % LANES] = scales[k * strides[2] + cell * strides[3]];
            n += (m->share[n % LANES] = shares[k * strides[4] + cell * strides[5]]) != 0;
        }
        for (; n % LANES || !n; n++) {
            Members *m = kept + n / LANES;
            m->loc[n % LANES] = kept->loc[0], m->inverse[n % LANES] = kept->inverse[0];
            m->share[n % LANES] = 0;
        }
        row.vectors = n / LANES;
        const double least = row.scores[0], most = row.scores[count - 1], origin = kept->loc[0];
        vector lows = all(INFINITY), highs = -lows, sum = all(0), squares = sum, widths = sum;
        for (Members *m = kept; m < kept + row.vectors; m++) {
            const vector scale = at_least(m->inverse, all(1e-300)), gap = m->loc - origin;
            lows = at_most(m->loc + least * scale, lows);
            highs = at_least(m->loc + most * scale, highs);
            sum += m->share * gap, widths += scale;
            squares += m->share * (gap * gap + scale * scale);
            m->inverse = 1 / scale;
        }
        double low = lows[0], high = highs[0], mean = total(sum);
        UNROLLED(i, LANES) if (lows[i] < low) low = lows[i];
        UNROLLED(i, LANES) if (highs[i] > high) high = highs[i];
        if (isnan(mean + total(widths))) {
            EACH(k, count) row.out[k] = NAN;
            continue;
        }
        row.sd = sqrt(fabs(total(squares) - mean * mean));
        const Point a = solve(&row, 0, origin + mean + least * row.sd, low, high);
        if (count == 1) continue;
        const Point b = solve(&row, count - 1, origin + mean + most * row.sd, a.at, high);
        row.sd = fmin(row.sd, (b.at - a.at) / (most - least));
        fill(&row, a, b, 0);
    }
}
