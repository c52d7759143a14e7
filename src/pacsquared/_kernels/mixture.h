/* One row's mixture of normals, or of the logarithms of gammas. Here a vector holds members. */

#include "gamma.h"

/* A gamma's `loc` is the logarithm of its mean, and its `rate` is 1 over its mean. */
typedef struct {
    vector loc, inverse, share, shape, rate, peak;
} Members;

/* Of normals: loc, scale and share. Of gammas: shape, scale and share. Each is [members, cells],
 * with two strides. */
typedef struct {
    int64_t gamma, members, cells, strides[3][2];
} Layout;

typedef struct {
    double tail, density, rise;
} Local;

INLINE double total(vector x) {
    double sum = x[0];
    UNROLLED(i, LANES - 1) sum += x[i + 1];
    return sum;
}

/* Lays out the members that have a share, with scales in place of `inverse`. Counts vectors. */
INLINE int64_t gathered(const Layout *layout, int64_t cell, const double *firsts,
                        const double *scales, const double *shares, Members *kept) {
    const int64_t(*strides)[2] = layout->strides;
    int64_t n = 0;
    EACH(k, layout->members) {
        Members *m = kept + n / LANES;
        m->loc[n % LANES] = firsts[k * strides[0][0] + cell * strides[0][1]];
        m->inverse[n % LANES] = scales[k * strides[1][0] + cell * strides[1][1]];
        n += (m->share[n % LANES] = shares[k * strides[2][0] + cell * strides[2][1]]) != 0;
    }
    for (; n % LANES || !n; n++) {
        Members *m = kept + n / LANES;
        m->loc[n % LANES] = kept->loc[0], m->inverse[n % LANES] = kept->inverse[0];
        m->share[n % LANES] = 0;
    }
    return n / LANES;
}

INLINE void prepare(Members *m, int gamma) {
    if (gamma) {
        const vector mean = m->loc * m->inverse;
        m->shape = m->loc, m->peak = peak(m->shape), m->rate = 1 / mean, m->loc = logarithm(mean);
        m->inverse = root(at_least(m->shape, all(1)));
    } else m->inverse = 1 / at_least(m->inverse, all(1e-300));
}

/* The cdf at t, or if `side` is -1 its complement; the density; and the density's slope. */
INLINE Local local(const Members *members, int64_t vectors, int gamma, double t, double side,
                   int with_tail) {
    vector tails = all(0), densities = all(0), rises = all(0);
    if (gamma) {
        const double y = exp(t);
        for (const Members *m = members; m < members + vectors; m++) {
            const vector v = t - m->loc, ratio = at_most(y * m->rate, all(1e100));
            const vector height = exponential(m->peak - m->shape * deviance(v, ratio));
            if (with_tail)
                tails += m->share * ((side < 0) + side * gamma_cdf(m->shape, v, ratio, height));
            densities += m->share * height;
            rises += m->share * height * m->shape * (1 - ratio);
        }
        return (Local){total(tails), total(densities), total(rises)};
    }
    for (const Members *m = members; m < members + vectors; m++) {
        vector z = side * (t - m->loc) * m->inverse, height = exponential(-0.5 * z * z);
        tails += m->share * (step(z) + signed_tail(z, height));
        height *= m->share * m->inverse;
        densities += height;
        rises -= height * z * m->inverse;
    }
    return (Local){total(tails), DENSITY * total(densities), side * DENSITY * total(rises)};
}
