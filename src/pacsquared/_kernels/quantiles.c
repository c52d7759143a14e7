/* Quantiles of mixtures of normals, or of the logarithms of gammas. */

#include "mixture.h"

#define NEAR 5e-4 /* A miss, as a share of the tail and of the sd. The step after it cubes it. */
enum { MOST_STEPS = 200 };

typedef struct {
    const Members *members;
    const double *levels, *scores;
    double *out, sd, tolerance;
    int64_t vectors, gamma;
} Row;

/* A quantile, and its first two derivatives in the normal score of its level. */
typedef struct {
    int64_t level;
    double at, slope, bend;
} Point;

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
        const Local here = local(row->members, row->vectors, row->gamma, t, side, 1);
        density = here.density, rise = here.rise;
        const double tail = here.tail, miss = log(tail / wanted);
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

INLINE double least_of(vector x) {
    UNROLLED(i, LANES) if (x[i] < x[0]) x[0] = x[i];
    return x[0];
}

static void normal_row(Row *row, Members *kept, int64_t last) {
    const double least = row->scores[0], most = row->scores[last], origin = kept->loc[0];
    vector lows = all(INFINITY), highs = -lows, sum = all(0), squares = sum, widths = sum;
    for (Members *m = kept; m < kept + row->vectors; m++) {
        const vector scale = m->inverse, gap = m->loc - origin;
        lows = at_most(m->loc + least * scale, lows);
        highs = at_least(m->loc + most * scale, highs);
        sum += m->share * gap, widths += scale;
        squares += m->share * (gap * gap + scale * scale);
        prepare(m, 0);
    }
    const double mean = total(sum), high = -least_of(-highs);
    if (isnan(mean + total(widths))) return;
    row->sd = sqrt(fabs(total(squares) - mean * mean));
    const Point a = solve(row, 0, origin + mean + least * row->sd, least_of(lows), high);
    if (!last) return;
    const Point b = solve(row, last, origin + mean + most * row->sd, a.at, high);
    row->sd = fmin(row->sd, (b.at - a.at) / (most - least));
    fill(row, a, b, 0);
}

/* Wilson and Hilferty's quantile of a gamma of mean 1, as a logarithm. */
INLINE double cube_root_guess(double score, double variation) {
    return 3 * log(fmax(1 + variation / 3 * (score - variation / 3), 0.1));
}

static void gamma_row(Row *row, Members *kept, int64_t last) {
    const double unit = 1 / (kept->loc[0] * kept->inverse[0]);
    vector lows = all(INFINITY), highs = -lows, shapes = lows, sum = all(0), squares = sum;
    for (Members *m = kept; m < kept + row->vectors; m++) {
        const vector scale = unit * m->inverse, mean = m->loc * scale;
        sum += m->share * mean, squares += m->share * mean * (mean + scale);
        prepare(m, 1);
        lows = at_most(m->loc, lows), highs = at_least(m->loc, highs);
        shapes = at_most(m->shape, shapes);
    }
    /* Chernoff's bound below, and Cantelli's above. */
    const double shape = least_of(shapes), depth = -log(row->levels[0]) / shape;
    const double low = least_of(lows) - depth - sqrt(2 * depth), top = row->levels[last];
    const double high = log1p(sqrt(top / (1 - top) / shape)) - least_of(-highs);
    const double mean = total(sum), centre = log(mean / unit);
    const double variation = sqrt(fabs(total(squares) / (mean * mean) - 1));
    if (isnan(variation + low)) return;
    row->sd = fmin(variation, 1);
    const double most = row->scores[last], least = row->scores[0];
    const Point b = solve(row, last, centre + cube_root_guess(most, variation), low, high);
    if (!last) return;
    const Point a = solve(row, 0, centre + cube_root_guess(least, variation), low, b.at);
    row->sd = fmin(row->sd, variation * exp(centre - b.at));
    fill(row, a, b, 0);
}

/* Rising levels are [count], or [cells, count] if each cell has its own. Writes [cells, count],
 * with -inf for a level of 0 or less. */
EXPORT void quantiles(const Layout *layout, const double *firsts, const double *scales,
                      const double *shares, int64_t count, const double *levels,
                      const double *scores, int64_t each_its_own, double tolerance, double *out,
                      Members *kept) {
    EACH(cell, layout->cells) {
        int64_t first = each_its_own * cell * count, left = count;
        for (; left && levels[first] <= 0; first++, left--) *out++ = -INFINITY;
        if (!left) continue;
        EACH(k, left) out[k] = NAN;
        const int64_t vectors = gathered(layout, cell, firsts, scales, shares, kept);
        Row row = {kept, levels + first, scores + first, out, 0, tolerance, vectors, layout->gamma};
        (layout->gamma ? gamma_row : normal_row)(&row, kept, left - 1);
        out += left;
    }
}
