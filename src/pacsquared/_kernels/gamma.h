/* The gamma distribution, in the logarithm of an outcome over its mean. */

#include "normal.h"

#define LARGE_SHAPE 400.0

/* The log density at the mean, a log a - a - log Γ(a), by Stirling's series from 10 upward. */
INLINE vector peak(vector shape) {
    const mask small = (mask)(shape < 10);
    const vector raised = where(small, shape + 10, shape), u = 1 / raised, v = u * u;
    vector product = shape, logs = logarithm(raised);
    UNROLLED(k, 9) product *= shape + (k + 1);
    vector series = 1. / 1260 - v * (1. / 1680 - v * (1. / 1188 - v * (691. / 360360)));
    series = u * (1. / 12 - v * (1. / 360 - v * series));
    vector lowered = shape * (logarithm(shape) - logs) + 10 * (1 - logs) + logarithm(product);
    return 0.5 * logs - 0.9189385332046727 - series + where(small, lowered, all(0));
}

/* exp(v) - 1 - v, given exp(v). */
INLINE vector deviance(vector v, vector ratio) {
    vector series = 1. / 24 + v * (1. / 120 + v * (1. / 720 + v * (1. / 5040)));
    series = v * v * (0.5 + v * (1. / 6 + v * series));
    return where(size_of(v) < 0.02, series, ratio - 1 - v);
}

/* Temme's expansion of the cdf (DLMF 8.12), for a large shape. */
static vector nearly_normal(vector shape, vector v, vector ratio) {
    vector eta = root(2 * deviance(v, ratio));
    eta = where(v < 0, -eta, eta);
    const vector z = eta * root(shape), height = exponential(-0.5 * z * z);
    const vector e = at_least(at_most(eta, all(1)), all(-1));
    vector c0 = 1. / 2835 + e * (-139. / 777600 + e * (1. / 25515 - e * (571. / 261273600)));
    c0 = -1. / 3 + e * (1. / 12 + e * (-2. / 135 + e * (1. / 864 + e * c0)));
    vector c1 = -1. / 540 + e * (-1. / 288 + e * (1. / 378 + e * (-77. / 77760 + e / 4860)));
    vector c2 = 25. / 6048 + e * (-139. / 51840 + e / 1296);
    vector rest = DENSITY * height / root(shape) * (c0 + (c1 + c2 / shape) / shape);
    return step(z) + (signed_tail(z, height) - rest);
}

/* The cdf at exp(v) = ratio times the mean, where the density of v is `height`. */
INLINE vector gamma_cdf(vector shape, vector v, vector ratio, vector height) {
    const mask large = (mask)(shape > LARGE_SHAPE), past = (mask)(v > 0) & (mask)(height < 1e-17);
    const vector z = where(large | past, all(0), ratio * shape);
    vector term = all(1), sum = term, next = shape + 1;
    /* A lane that is done adds nothing more, so it owes nothing to the others. */
    for (mask going = (mask)(z > 0); any(going); going = (mask)(term > 1e-16 * sum)) {
        term = where(going, term, all(0));
        UNROLLED(k, 3) {
            const vector part = term * (z / (next * (next + 1)));
            term = part * z;
            sum += part * (next + 1) + term;
            next += 2;
        }
    }
    const vector found = where(past, all(1), at_most(height / shape * sum, all(1)));
    return any(large) ? where(large, nearly_normal(shape, v, ratio), found) : found;
}
