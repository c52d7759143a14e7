/* The mean and variance of a function of a normal value, which is given piece by piece. */

#include "normal.h"

/* Up to `end`, the function is level + slope * (z - shift); or if curved, level + exp(z - shift). */
typedef struct {
    double end, curved, level, slope, shift;
} Piece;

typedef struct {
    double at;
    vector z, height, tail;
} Edge;

INLINE Edge edge(double at, vector loc, vector inverse) {
    if (isinf(at)) return (Edge){at, all(copysign(FAR, at)), all(0), all(0)};
    vector z = (at - loc) * inverse, height = exponential(-0.5 * z * z);
    return (Edge){at, z, height, signed_tail(z, height)};
}

/* The integral of exp(power * (z - shift)) between two edges, in a form that cannot overflow. */
INLINE vector tilted(Edge *ends, const double *rises, double power, vector loc, vector scale) {
    vector tilt = power * scale, whole = power * loc + 0.5 * tilt * tilt, sum = all(0);
    UNROLLED(k, 2) if (!isinf(ends[k].at))
        sum += (2 * k - 1) * (power == 1 ? rises[k] : rises[k] * rises[k]) *
               signed_tail(ends[k].z - tilt, ends[k].height);
    whole = exponential(at_most(whole, all(EXP_REACH)));
    return sum + (step(ends[1].z - tilt) - step(ends[0].z - tilt)) * whole;
}

/* Moments are taken about loc brought within `origins`, so that large values lose no digits. A
 * curved piece's level must be the origin. */
EXPORT void moments(int64_t count, const Piece *pieces, const double *origins, int64_t variance,
                    int64_t cells, const double *locs, const double *scales, double *out) {
    double rises[count][2];
    EACH(k, count) {
        rises[k][0] = k ? exp(pieces[k - 1].end - pieces[k].shift) : 0;
        rises[k][1] = exp(pieces[k].end - pieces[k].shift);
    }
    for (int64_t start = 0; start < cells; start += LANES) {
        vector loc, scale, first = all(0), second = all(0);
        UNROLLED(i, LANES) {
            loc[i] = locs[fewer(start + i, cells - 1)];
            scale[i] = scales[fewer(start + i, cells - 1)];
        }
        const vector origin = at_least(at_most(loc, all(origins[1])), all(origins[0]));
        const vector inverse = 1 / scale;
        Edge ends[2] = {{0}, edge(-INFINITY, loc, inverse)};
        EACH(k, count) {
            const Piece *piece = pieces + k;
            const Edge low = ends[0] = ends[1], high = ends[1] = edge(piece->end, loc, inverse);
            if (piece->curved) {
                first += tilted(ends, rises[k], 1, loc - piece->shift, scale);
                if (variance) second += tilted(ends, rises[k], 2, loc - piece->shift, scale);
                continue;
            }
            vector mass = (step(high.z) - step(low.z)) + (high.tail - low.tail);
            vector centre = (piece->level - origin) + piece->slope * (loc - piece->shift);
            vector spread = piece->slope * scale, pull = DENSITY * (low.height - high.height);
            first += centre * mass + spread * pull;
            if (!variance) continue;
            vector square = mass + DENSITY * (low.z * low.height - high.z * high.height);
            second += centre * (centre * mass + 2 * spread * pull) + spread * (spread * square);
        }
        vector found = origin + first;
        if (variance) found = at_least(second - first * first, all(0));
        EACH(i, fewer(LANES, cells - start)) out[start + i] = found[i];
    }
}
