/* Mixtures' cdfs and densities at many points, and sums over their counts. */

#include "mixture.h"

enum { MOST_COUNTS = 4000 };

/* Points and `out` are [count, cells]. A gamma's points and density are those of its logarithm. */
EXPORT void pooled(const Layout *layout, const double *firsts, const double *scales,
                   const double *shares, int64_t count, const double *points, int64_t cumulative,
                   double *out, Members *kept) {
    const int gamma = layout->gamma;
    EACH(cell, layout->cells) {
        const int64_t vectors = gathered(layout, cell, firsts, scales, shares, kept);
        EACH(k, vectors) prepare(kept + k, gamma);
        for (int64_t at = cell; at < count * layout->cells; at += layout->cells)
            out[at] = cumulative ? local(kept, vectors, gamma, points[at], 1, 1).tail
                                 : local(kept, vectors, gamma, points[at], 1, 0).density;
    }
}

/* Each one's cdf alone, at `ratios` times its mean. */
EXPORT void gammas(int64_t count, const double *shapes, const double *ratios, double *out) {
    for (int64_t start = 0; start < count; start += LANES) {
        const vector shape = loaded(shapes + start, count - start);
        const vector ratio = at_most(loaded(ratios + start, count - start), all(1e100));
        const vector v = logarithm(ratio);
        const vector height = exponential(peak(shape) - shape * deviance(v, ratio));
        const vector found = gamma_cdf(shape, v, ratio, height);
        store(where(ratio <= 0, all(0), found), out + start, count - start);
    }
}

/* Members' masses go from k to k + 1 by the factor (slope k + start) / (k + 1). Writes the first
 * count whose cdf reaches each rising level, as [count, cells], unless that lies too far. */
EXPORT void counts(const Layout *layout, const double *slopes, const double *starts,
                   const double *zeros, int64_t count, const double *levels, double *out,
                   Members *kept) {
    const int64_t end = count * layout->cells;
    EACH(cell, layout->cells) {
        const int64_t vectors = gathered(layout, cell, slopes, starts, zeros, kept);
        int64_t at = cell;
        double cdf = 0;
        for (double k = 0; k < MOST_COUNTS && at < end; k++) {
            vector masses = all(0);
            for (Members *m = kept; m < kept + vectors; m++) {
                masses += m->share;
                m->share *= (m->loc * k + m->inverse) * (1 / (k + 1));
                m->share = where(m->share < 1e-290, all(0), m->share);
            }
            for (cdf += total(masses); at < end && cdf >= levels[at]; at += layout->cells) out[at] = k;
        }
    }
}
