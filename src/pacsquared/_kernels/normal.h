/* The normal distribution's tail, from one exponential. */

#include "vectors.h"

#define DENSITY 0.3989422804014327 /* At 0. */
#define FAR 1e4                    /* In standard deviations. */

/* The tail beyond z >= 0, over exp(-z² / 2), is the ratio of two polynomials (Hart, 1968). */
INLINE vector scaled_tail(vector z) {
    static const double above[] = {
        0.0352624965998911, 0.700383064443688, 6.37396220353165, 33.912866078383,
        112.079291497871,   221.213596169931,  220.206867912376,
    }, below[] = {
        0.0883883476483184, 1.75566716318264, 16.064177579207,  86.7807322029461,
        296.564248779674,   637.333633378831, 793.826512519948, 440.413735824752,
    };
    vector a = all(above[0]), b = all(below[0]);
    UNROLLED(k, 6) a = a * z + above[k + 1];
    UNROLLED(k, 7) b = b * z + below[k + 1];
    return a / b;
}

/* The cdf at z, less 1 if z > 0, given exp(-z² / 2). In this form both tails keep their digits. */
INLINE vector signed_tail(vector z, vector height) {
    vector tail = height * scaled_tail(at_most(size_of(z), all(FAR)));
    return where(z > 0, -tail, tail);
}

INLINE vector step(vector z) { return where(z > 0, all(1), all(0)); }
